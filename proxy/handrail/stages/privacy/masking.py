"""Masks a whole request: a value that is found in one part, or known to the session, is masked in all.

Each part, such as a message, is masked by itself and its result is cached, so a resent history is not scanned again.
"""

from collections.abc import Awaitable, Callable, Collection, Container, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any

from handrail.api import EMBEDDINGS, MaskedTexts, Part, TimeSlice, View, scan_in_thread
from handrail.detect.entities import INERT
from handrail.detect.known import KnownValues, is_distinctive
from handrail.detect.reading import Hit, reading_of
from handrail.detect.rules import Span, without_overlaps
from handrail.detect.scanner import Scanner
from handrail.frozen import Frozen
from handrail.jsonio import Json, Path
from handrail.stages.privacy.part_masking import MaskedPart, NamesIn, PartMasker, PartOptions, Render
from handrail.stages.privacy.placeholders import PlaceholderTable, Value, ValueOwner, colliding, placeholders_in
from handrail.stages.privacy.seams import CONTINUED
from handrail.stages.privacy.sources import line_by_line
from handrail.stages.privacy.traces import Origin, Restored

_HEAVY_PART = 32_000
_DECLARATIONS = ("tools", "functions", "response_format", "text")
_USUAL = PartOptions()

FindNames = Callable[[Sequence[str]], Awaitable[NamesIn | None]]  # None if its model has failed.


class MaskedRequest(Frozen):
    edits: Mapping[Path, Json]
    found: Mapping[Path, MaskedPart]
    values: Mapping[str, Value]
    remembered: Sequence[Value]  # From the session or from earlier text, and not in this request.

    def origins(self) -> Iterator[Origin]:
        return (origin for result in self.found.values() for origin in result.origins)

    def entities_in(self, parts: Sequence[Part]) -> set[str]:
        results = (self.found[part.path] for part in parts if part.path in self.found)
        return {value.entity for result in results for value in result.values.values()}


class RequestMasker:
    def __init__(self, scanner: Scanner, roles: Container[str], render: Render) -> None:
        self._scanner = scanner
        self._part_masker = PartMasker(scanner, roles, render)

    async def mask(
        self,
        view: View,
        owner: ValueOwner,
        stored: Mapping[str, bytes],
        earlier: Mapping[str, Value],
        find_names: FindNames | None,
        restored: Collection[Restored] = (),
    ) -> MaskedRequest:
        """Masks a request. `earlier` has the values of text that a stage has since removed or moved."""
        parts = _RequestParts(self._part_masker, view, owner, find_names)
        results = await parts.results()
        values = _distinct(results)
        elsewhere = [value for digest, value in earlier.items() if digest not in values]
        remembered = [*owner.open(stored, skip=values.keys() | earlier), *elsewhere]

        # A value once found is masked wherever it stands, even where no rule would find it.
        known = [*remembered, *values.values(), *earlier.values()]
        options = [_USUAL] * len(results)
        known += [
            owner.value(Hit(0, 0, each.entity, each.spelling, each.spelling))
            for each in restored
            if each.spelling != each.text
        ]
        needs_all_text = restored or any(value.needs_full_search for value in known)
        searched = await parts.all_text(results) if needs_all_text else results
        if present := _known_in([result.unmasked_text for result in searched], known):
            present = [_not_everyday(*each) for each in zip(present, view.parts, searched, strict=True)]
            options = [PartOptions(each) if each else _USUAL for each in present]
        if restored:
            options = [_with_restored(*each, restored) for each in zip(options, view.parts, searched, strict=True)]
        if present or restored:
            results = await parts.results(options)
            values = _distinct(results)
            known = [*remembered, *values.values()]

        if ambiguous := colliding(known):
            results = await parts.results([own._replace(ambiguous=ambiguous) for own in options])
        if parts.time_slice.is_over():
            await parts.time_slice.let_others_in()
        found = {part.path: result for part, result in zip(view.parts, results, strict=True) if result.values}
        edits = {path: result.masked for path, result in found.items()}
        return MaskedRequest(edits, found, values, [*remembered, CONTINUED])

    async def mask_texts(
        self,
        texts: Sequence[str],
        owner: ValueOwner,
        stored: Mapping[str, bytes],
        earlier: Mapping[str, Value],
        find_names: FindNames | None,
        restored: Collection[Restored],
        for_model: bool,
    ) -> MaskedTexts:
        owner = owner._replace(is_searching=False)  # What comes back is restored.
        masked = await self.mask(View(EMBEDDINGS, {"input": list(texts)}), owner, stored, earlier, find_names, restored)
        new = [masked.edits.get(("input", at), text) for at, text in enumerate(texts)]
        table = PlaceholderTable(
            [value for value in masked.values.values() if value.masked_everywhere or not for_model]
        )
        # A placeholder that was there already, as one that `restore_in_tools` kept, stays one.
        return MaskedTexts(new, partial(table.restored, but_for=placeholders_in(texts)))

    def hits(self, text: str, names_in: Callable[[str], Sequence[Span]]) -> list[Hit]:
        """What would be masked in a text that stands alone."""
        reading = reading_of(text)
        spans = without_overlaps([*self._scanner.scan(reading.plain).spans, *names_in(reading.plain)])
        found = {reading.plain[start:end]: entity for start, end, entity in spans if entity != INERT}
        found = {value: entity for value, entity in found.items() if is_distinctive(entity, value)}
        spans = without_overlaps([*spans, *KnownValues(found).find(reading.plain)])
        return [hit for hit in reading.hits(line_by_line(reading.plain, spans)) if hit.entity != INERT]


def _distinct(results: Sequence[MaskedPart]) -> dict[str, Value]:
    """The values by digest. Of two spellings the first counts, since later turns cannot change it."""
    values: dict[str, Value] = {}
    for result in reversed(results):
        values |= result.values
    return values


def _known_in(texts: Sequence[str], values: Sequence[Value]) -> list[frozenset[tuple[str, str]]]:
    """The values that each text holds; nothing at all if no text holds any."""
    joined = "\n".join(filter(None, texts))
    if not joined:
        return []
    # Most values are addresses, and most unmasked candidates are numbers.
    values = values if "@" in joined else [value for value in values if "@" not in value.folded]
    entities = {value.folded: value.entity for value in values if value.masked_everywhere and _is_whole(value)}
    if not entities or not (known := KnownValues(entities)).find(joined):
        return []
    return [frozenset((text[start:end], entity) for start, end, entity in known.find(text)) for text in texts]


def _has_secret(result: MaskedPart) -> bool:
    return any(value.entity == "SECRET" for value in result.values.values())


def _with_restored(options: PartOptions, part: Part, rest: MaskedPart, restored: Collection[Restored]) -> PartOptions:
    """The options with the traces that may concern the part. A rule may already have taken an escaped value."""
    own = frozenset(
        each
        for each in restored
        if (each.text in rest.unmasked_text if each.spelling == each.text else part.role == "assistant")
    )
    return options._replace(restored=own) if own else options


def _not_everyday(known: frozenset[tuple[str, str]], part: Part, result: MaskedPart) -> frozenset[tuple[str, str]]:
    """The values, without names that instructions use as words. A customer called Read must not rewrite them."""
    if not known or part.role not in ("system", "other"):
        return known
    if part.path[0] in _DECLARATIONS:
        return frozenset(each for each in known if each[1] != "PERSON" or not (each[0].isascii() and each[0].isalpha()))
    words = set(result.unmasked_text.split())
    return frozenset(each for each in known if each[1] != "PERSON" or not _is_word_of(each[0], words))


def _is_word_of(name: str, words: Container[str]) -> bool:
    return name.istitle() and name.lower() in words


def _is_whole(value: Value) -> bool:
    """Whether a value is more than what a seam cut off an address, which may be an everyday word."""
    return "@" in value.folded or "%" in value.folded if value.entity == "EMAIL_ADDRESS" else bool(value.folded)


class _RequestParts:
    """One request's parts, with the key under which each one's result is cached."""

    def __init__(self, masker: PartMasker, view: View, owner: ValueOwner, find_names: FindNames | None) -> None:
        self.time_slice = TimeSlice()
        self._masker = masker
        self._parts = view.parts
        self._view = view
        self._owner = owner
        self._find_names = find_names
        scope = owner.scope + view.dialect.route  # It keeps callers apart.
        measured = view.fingerprints
        self._sizes = [size for size, _ in measured]
        self._keys = [(scope, part.role, key) for part, (_, key) in zip(view.parts, measured, strict=True)]

    async def all_text(self, results: Sequence[MaskedPart]) -> list[MaskedPart]:
        """For each part, all the text that its result leaves unmasked."""
        masked = copy(self)
        masked._find_names = None
        pairs = zip(self._parts, results, strict=True)
        # A rule may have taken only a piece of a known secret, so a part that has one is searched as it came.
        masked._parts = [
            part if not result.values or _has_secret(result) else part._replace(value=result.masked)
            for part, result in pairs
        ]
        return await masked.results([PartOptions(keep_all_text=True)] * len(results))

    async def results(self, options: Sequence[PartOptions] = ()) -> list[MaskedPart]:
        """Each part's result, from the cache if it is there. `options` has one for each part, or none."""
        masker, cache, parts = self._masker, self._masker.cache, self._parts
        keys: Sequence[Any] = self._keys
        if options:
            keys = [key if own is _USUAL else (key, own) for key, own in zip(keys, options, strict=True)]
        results: list[Any] = [cache.get(key) for key in keys]
        missing = [index for index, result in enumerate(results) if result is None]
        names: NamesIn | None = {}
        if self._find_names:
            read = partial(masker.texts, self._view, [parts[index] for index in missing])
            is_heavy = sum(self._sizes[index] for index in missing) > _HEAVY_PART
            names = await self._find_names(await scan_in_thread(read) if is_heavy else read())
        time_slice = self.time_slice
        for index in missing:
            if time_slice.is_over():
                await time_slice.let_others_in()
            if (result := cache.get(key := keys[index])) is None:  # An earlier part may be the same.
                job = index, options[index] if options else _USUAL, names
                is_heavy = self._sizes[index] > _HEAVY_PART
                result = await scan_in_thread(self._work, *job) if is_heavy else self._work(*job)
                if names is not None:
                    cache.set(key, result)
            results[index] = result
        return results

    def _work(self, index: int, options: PartOptions, names: NamesIn | None) -> MaskedPart:
        part = self._parts[index]
        return self._masker.work(self._view, part, self._sizes[index], self._owner, options, names)
