"""Masks a whole request: a value that is found in one part, or known to the session, is masked in all."""

from collections.abc import Callable, Container, Mapping, Sequence
from functools import partial
from itertools import compress
from operator import attrgetter

from handrail.api import EMBEDDINGS, MaskedTexts, Part, View
from handrail.detect.entities import INERT
from handrail.detect.known import KnownValues, is_distinctive
from handrail.detect.reading import Hit, reading_of
from handrail.detect.scanner import Scanner, Span, without_overlaps
from handrail.frozen import Frozen
from handrail.jsonio import Json, Path
from handrail.stages.privacy.parts import NO_EXTRAS, Extras, FindNames, PartMasker, Parts, Render, Result
from handrail.stages.privacy.placeholders import PlaceholderTable, Value, ValueOwner, colliding, placeholders_in

_is_elusive, _leftovers_of, _masked_of, _path_of, _values_of = map(
    attrgetter, ("needs_full_search", "unmasked_text", "masked", "path", "values")
)


class Masked(Frozen):
    edits: Mapping[Path, Json]
    found: Mapping[Path, Result]
    values: Mapping[str, Value]
    remembered: Sequence[Value]  # From the session or from earlier text, and not in this request.

    def entities_in(self, parts: Sequence[Part]) -> set[str]:
        results = filter(None, map(self.found.get, map(_path_of, parts)))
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
    ) -> Masked:
        """`earlier` has the values of text that a stage has since removed or moved."""
        parts = Parts(self._part_masker, view, owner, find_names)
        results = await parts.results()
        values = _distinct(results)
        elsewhere = {digest: value for digest, value in earlier.items() if digest not in values} if earlier else {}
        remembered = owner.open(stored, skip=values.keys() | elsewhere if elsewhere else values) if stored else []
        remembered += elsewhere.values()

        # A value once found is masked wherever it stands, even where no rule would find it.
        known = [*remembered, *values.values(), *earlier.values()]
        extras = [NO_EXTRAS] * len(results)
        is_missed_by_rules = any(map(_is_elusive, known))
        searched = await parts.results([Extras(keep_all_text=True)] * len(results)) if is_missed_by_rules else results
        if present := _known_in(list(map(_leftovers_of, searched)), known):
            extras = [Extras(each) if each else NO_EXTRAS for each in present]
            results = await parts.results(extras)
            values = _distinct(results)
            known = [*remembered, *values.values()]

        if ambiguous := colliding(known):
            results = await parts.results([extra._replace(ambiguous=ambiguous) for extra in extras])
        if parts.time_slice.is_over():
            await parts.time_slice.let_others_in()
        found = dict(compress(zip(map(_path_of, view.parts), results, strict=True), map(_values_of, results)))
        return Masked(dict(zip(found, map(_masked_of, found.values()), strict=True)), found, values, remembered)

    async def mask_texts(
        self,
        texts: Sequence[str],
        owner: ValueOwner,
        stored: Mapping[str, bytes],
        earlier: Mapping[str, Value],
        find_names: FindNames | None,
        for_model: bool,
    ) -> MaskedTexts:
        masked = await self.mask(View(EMBEDDINGS, {"input": list(texts)}), owner, stored, earlier, find_names)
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
        return [hit for hit in reading.hits(spans) if hit.entity != INERT]


def _distinct(results: Sequence[Result]) -> dict[str, Value]:
    """Of two spellings the first counts: it is where the value was read, and later turns cannot change it."""
    values: dict[str, Value] = {}
    for own in filter(None, map(_values_of, reversed(results))):
        values |= own
    return values


def _known_in(texts: Sequence[str], values: Sequence[Value]) -> list[frozenset[tuple[str, str]]]:
    """The values that each text holds; nothing at all if no text holds any."""
    joined = "\n".join(filter(None, texts))
    if not joined:
        return []
    # Most values are addresses, and most leftovers are numbers.
    values = values if "@" in joined else [value for value in values if "@" not in value.folded]
    entities = {value.folded: value.entity for value in values if value.masked_everywhere}
    if not entities or not (known := KnownValues(entities)).find(joined):
        return []
    return [frozenset((text[start:end], entity) for start, end, entity in known.find(text)) for text in texts]
