"""Masks a request, scanning each message once however often the client sends it again."""

import asyncio
import json
import marshal
import secrets
from collections.abc import Awaitable, Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from time import perf_counter
from typing import NamedTuple

from xxhash import xxh3_128_digest

from handrail import jsonio
from handrail.detect.entities import INERT
from handrail.detect.known import KnownValues, is_distinctive
from handrail.detect.reading import Hit, Reading, apply_edits, edits_for, reading_of
from handrail.detect.scanner import Scanner, Span, without_overlaps
from handrail.dialects.registry import EMBEDDINGS
from handrail.dialects.view import Part, Slot
from handrail.frozen import Frozen
from handrail.jsonio import REMOVE, Json, Path
from handrail.pipeline.vault import Owner, Value, Vault, colliding, placeholders_in
from handrail.pipeline.veil import Concealed
from handrail.pipeline.view import View
from handrail.recent import Recent

_CACHE_BYTES = 8 << 20
_HEAVY_PART = 32_000
_TIME_SLICE = 0.005
# The cache is per caller and the hash is seeded, so nobody can aim a collision at another's message.
_SEED = secrets.randbits(64)

Render = Callable[[Value, Container[str]], str]
NamesIn = Mapping[str, Sequence[Span]]
FindNames = Callable[[Sequence[str]], Awaitable[NamesIn | None]]  # None if its model has failed.


class _Extras(NamedTuple):
    """What a part's result depends on, besides the part. Most requests need none of it."""

    known: frozenset[tuple[str, str]] = frozenset()  # Values to mask even where no rule finds them.
    ambiguous: frozenset[str] = frozenset()
    keep_all_text: bool = False


class _Result(Frozen):
    masked: Json
    values: Mapping[str, Value]  # By digest.
    leftovers: str  # The unmasked text in which a value found elsewhere could stand.
    weight: int  # Bytes, roughly.


_NO_EXTRAS = _Extras()
_CLEAN = _Result(None, {}, "", 150)


class Masked(Frozen):
    edits: Mapping[Path, Json]
    found: Mapping[Path, Mapping[str, Value]]
    values: Mapping[str, Value]
    remembered: Sequence[Value]  # From the session or from earlier text, and not in this request.


class Masker:
    def __init__(self, scanner: Scanner, roles: Container[str], render: Render) -> None:
        self._scanner = scanner
        self._roles = roles
        self._render = render
        self._cache: Recent[_Result] = Recent(_CACHE_BYTES, attrgetter("weight"))

    async def mask(
        self,
        view: View,
        owner: Owner,
        stored: Mapping[str, bytes],
        earlier: Mapping[str, Value],
        find_names: FindNames | None,
    ) -> Masked:
        """`earlier` has the values of text that a stage has since removed or moved."""
        parts = view.parts
        prefix = f"{owner.scope}{view.dialect.route}"
        sizes, keys = [], []
        for part in parts:
            data = marshal.dumps((prefix, part.role, part.value), 2)  # Only to hash it, and quicker than JSON.
            sizes.append(len(data))
            keys.append(xxh3_128_digest(data, _SEED))

        async def results_of(extras: Sequence[_Extras]) -> list[_Result]:
            own_keys = [key if extra is _NO_EXTRAS else (key, extra) for key, extra in zip(keys, extras, strict=True)]
            cached = list(map(self._cache.get, own_keys))
            names: NamesIn | None = {}
            if find_names:
                new = (part for part, result in zip(parts, cached, strict=True) if result is None)
                readings = (each for part in new for slot, each in _readings(view, part) if slot.role in self._roles)
                names = await find_names([each.plain for each in readings])
            next_break = perf_counter() + _TIME_SLICE
            results = []
            for part, size, key, extra, result in zip(parts, sizes, own_keys, extras, cached, strict=True):
                if result is None and (result := self._cache.get(key)) is None:  # It may be a repeat.
                    if size > _HEAVY_PART:
                        result = await asyncio.to_thread(self._work, view, part, size, owner, extra, names)
                    else:
                        result = self._work(view, part, size, owner, extra, names)
                    if names is not None:
                        self._cache.set(key, result)
                    if perf_counter() > next_break:  # Let other requests in.
                        await asyncio.sleep(0)
                        next_break = perf_counter() + _TIME_SLICE
                results.append(result)
            return results

        extras = [_NO_EXTRAS] * len(parts)
        results = await results_of(extras)
        values = _distinct(results)
        elsewhere = {digest: value for digest, value in earlier.items() if digest not in values}
        remembered = [*owner.open(stored, skip=values.keys() | elsewhere if elsewhere else values), *elsewhere.values()]

        # A value once found is masked wherever it stands, even where no rule would find it.
        known = [*remembered, *values.values(), *earlier.values()]
        elusive = any(map(attrgetter("elusive"), known))
        searched = await results_of([_Extras(keep_all_text=True)] * len(parts)) if elusive else results
        if present := _known_in([result.leftovers for result in searched], known):
            extras = [_Extras(each) if each else _NO_EXTRAS for each in present]
            results = await results_of(extras)
            values = _distinct(results)
            known = [*remembered, *values.values()]

        if ambiguous := colliding(known):
            results = await results_of([extra._replace(ambiguous=ambiguous) for extra in extras])
        changed = [(part.path, result) for part, result in zip(parts, results, strict=True) if result.values]
        return Masked(
            {path: result.masked for path, result in changed},
            {path: result.values for path, result in changed},
            values,
            remembered,
        )

    async def conceal(
        self,
        texts: Sequence[str],
        owner: Owner,
        stored: Mapping[str, bytes],
        earlier: Mapping[str, Value],
        find_names: FindNames | None,
        for_model: bool,
    ) -> Concealed:
        masked = await self.mask(View(EMBEDDINGS, {"input": list(texts)}), owner, stored, earlier, find_names)
        new = [masked.edits.get(("input", at), text) for at, text in enumerate(texts)]
        vault = Vault([value for value in masked.values.values() if value.spreads or not for_model])
        # A placeholder that was there already, as one that `restore_in_tools` kept, stays one.
        return Concealed(new, partial(vault.restored, but_for=placeholders_in(texts)))

    def hits(self, text: str, names_in: Callable[[str], Sequence[Span]]) -> list[Hit]:
        """What would be masked in a text that stands alone."""
        reading = reading_of(text)
        spans = without_overlaps([*self._scanner.scan(reading.plain).spans, *names_in(reading.plain)])
        found = {reading.plain[start:end]: entity for start, end, entity in spans if entity != INERT}
        found = {value: entity for value, entity in found.items() if is_distinctive(entity, value)}
        spans = without_overlaps([*spans, *KnownValues(found).find(reading.plain)])
        return [hit for hit in reading.hits(spans) if hit.entity != INERT]

    def _work(self, view: View, part: Part, size: int, owner: Owner, extras: _Extras, names: NamesIn | None) -> _Result:
        known = KnownValues(dict(extras.known)) if extras.known else None
        edits: dict[Path, Json] = {}
        values: dict[tuple[str, str], Value] = {}
        leftovers: list[str] = []
        for slot, reading in _readings(view, part):
            if slot.role in self._roles:
                scan = self._scanner.scan(reading.plain)
                spans = without_overlaps([*scan.spans, *names[reading.plain]]) if names else scan.spans
                leftovers += scan.between_spans(reading.plain) if extras.keep_all_text else scan.near_misses
            else:
                spans = ()
                leftovers.append(reading.plain)
            if known:
                spans = without_overlaps([*spans, *known.find(reading.plain)])
            if not spans or extras.keep_all_text:
                continue
            replacements = []
            for hit in reading.hits(spans):
                if hit.entity != INERT:
                    value = values.get(key := (hit.entity, hit.value)) or values.setdefault(key, owner.value(hit))
                    replacements.append((hit, self._render(value, extras.ambiguous)))
            if replacements and slot.signed_block:
                edits[slot.signed_block] = REMOVE
            elif replacements:
                text = apply_edits(slot.text, edits_for(replacements))
                edits[slot.path] = json.loads(text, object_pairs_hook=_with_every_key) if slot.form == "tree" else text
        if not (edits or leftovers):
            return _CLEAN
        rest = "\n".join(leftovers)
        weight = 300 + 2 * len(rest) + (size + 800 + 500 * len(values) if edits else 0)
        by_digest = {value.digest: value for value in values.values()}
        return _Result(jsonio.patch(part.value, edits) if edits else None, by_digest, rest, weight)


def _readings(view: View, part: Part) -> Iterator[tuple[Slot, Reading]]:
    for slot in view.dialect.slots(part):
        yield slot, reading_of(slot.text, is_json=slot.form != "text")


def _with_every_key(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    """Two keys can be redacted alike, and neither's value may be lost."""
    fields: dict[str, Json] = {}
    for place, (key, value) in enumerate(pairs, 1):
        fields[f"{key}#{place}" if key in fields else key] = value
    return fields


def _distinct(results: Sequence[_Result]) -> dict[str, Value]:
    """Of two spellings the first counts: it is where the value was read, and later turns cannot change it."""
    values: dict[str, Value] = {}
    for result in reversed(results):
        values.update(result.values)
    return values


def _known_in(texts: Sequence[str], values: Sequence[Value]) -> list[frozenset[tuple[str, str]]]:
    """The values that each text holds; nothing at all if no text holds any."""
    joined = "\n".join(filter(None, texts))
    if not joined:
        return []
    # Most values are addresses, and most leftovers are numbers.
    values = values if "@" in joined else [value for value in values if "@" not in value.folded]
    entities = {value.folded: value.entity for value in values if value.spreads}
    if not entities or not (known := KnownValues(entities)).find(joined):
        return []
    return [frozenset((text[start:end], entity) for start, end, entity in known.find(text)) for text in texts]
