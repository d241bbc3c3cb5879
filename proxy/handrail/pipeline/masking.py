"""Masks a request, scanning each message once however often the client sends it again."""

import asyncio
import hashlib
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple

from cachetools import LRUCache

from handrail import jsonio
from handrail.detect.entities import ALWAYS_CANDIDATES, INERT
from handrail.detect.folding import fold
from handrail.detect.known import KnownValues
from handrail.detect.reading import Hit, JsonReading, Reading, apply_edits, edits_for, starts_like_json
from handrail.detect.scanner import Scan, Scanner, without_overlaps
from handrail.dialects.view import Part, Slot
from handrail.jsonio import REMOVE, Json, Path
from handrail.pipeline.vault import Owner, Value, Vault
from handrail.pipeline.view import View

_CACHE_BYTES = 16 << 20
_HEAVY_PART = 32_000
_TIME_SLICE = 0.005
_SHORTEST_CANDIDATE = 6

Render = Callable[[Value, Container[str]], str]


class _Job(NamedTuple):
    """What a part's result depends on, besides the part."""

    known: frozenset[tuple[str, str]] = frozenset()  # Values to mask even where no rule finds them.
    ambiguous: frozenset[str] = frozenset()
    keep_all_text: bool = False


class _Result(NamedTuple):
    masked: Json  # None if nothing changed.
    values: Sequence[Value]
    leftovers: str  # The unmasked text in which a value found elsewhere could stand.
    weight: int


@dataclass(frozen=True)
class Masked:
    edits: Mapping[Path, Json]
    found: Mapping[Path, Sequence[Value]]
    values: Sequence[Value]
    remembered: Sequence[Value]  # From the session, and not in this request.


class Masker:
    def __init__(self, scanner: Scanner, roles: Container[str], render: Render) -> None:
        self._scanner = scanner
        self._roles = roles
        self._render = render
        self._cache: LRUCache[Hashable, _Result] = LRUCache(_CACHE_BYTES, lambda result: result.weight)

    async def mask(self, view: View, owner: Owner, stored: Mapping[str, bytes]) -> Masked:
        parts = view.parts
        serialised = (jsonio.dumps(part.value) for part in parts)
        prints = [(hashlib.sha256(data).digest(), len(data)) for data in serialised]
        next_break = perf_counter() + _TIME_SLICE

        async def results_of(jobs: Sequence[_Job]) -> list[_Result]:
            nonlocal next_break
            results = []
            for part, (digest, size), job in zip(parts, prints, jobs, strict=True):
                key = (digest, owner.scope, view.dialect.route, part.role, job)
                result = self._cache.get(key)
                if result is None:
                    if size > _HEAVY_PART:
                        result = await asyncio.to_thread(self._work, view, part, size, owner, job)
                    else:
                        result = self._work(view, part, size, owner, job)
                    if result.weight <= _CACHE_BYTES // 2:
                        self._cache[key] = result
                    if perf_counter() > next_break:  # Let other requests in.
                        await asyncio.sleep(0)
                        next_break = perf_counter() + _TIME_SLICE
                results.append(result)
            return results

        jobs = [_Job()] * len(parts)
        results = await results_of(jobs)
        values = _distinct(results)
        remembered = owner.open(stored, skip=values)

        # A value once found is masked wherever it stands, even where no rule would find it.
        entities = {fold(value.text): value.entity for value in (*remembered, *values.values())}
        everywhere = not ALWAYS_CANDIDATES.issuperset(entities.values())
        searched = await results_of([_Job(keep_all_text=True)] * len(parts)) if everywhere else results
        if entities and any(known := _known_in([result.leftovers for result in searched], entities)):
            jobs = [_Job(each) for each in known]
            results = await results_of(jobs)
            values = _distinct(results)

        if ambiguous := Vault([*remembered, *values.values()]).ambiguous:
            results = await results_of([job._replace(ambiguous=ambiguous) for job in jobs])
        changed = [(part.path, result) for part, result in zip(parts, results, strict=True) if result.values]
        return Masked(
            {path: result.masked for path, result in changed},
            {path: result.values for path, result in changed},
            list(values.values()),
            remembered,
        )

    def hits(self, text: str) -> list[Hit]:
        """What would be masked in a text that stands alone."""
        reading = _reading(Slot((), "user", text))
        spans = self._scanner.scan(reading.plain).spans
        found = {reading.plain[start:end]: entity for start, end, entity in spans if entity != INERT}
        spans = without_overlaps([*spans, *KnownValues(found).find(reading.plain)])
        return [hit for hit in reading.hits(spans) if hit.entity != INERT]

    def _work(self, view: View, part: Part, size: int, owner: Owner, job: _Job) -> _Result:
        known = KnownValues(dict(job.known)) if job.known else None
        edits: dict[Path, Json] = {}
        values: dict[tuple[str, str], Value] = {}
        leftovers: list[str] = []
        for slot in view.dialect.slots(part):
            reading = _reading(slot)
            in_scope = slot.role in self._roles
            scan = self._scanner.scan(reading.plain) if in_scope else Scan((), 0, ())
            regions = scan.candidates if in_scope and not job.keep_all_text else None
            leftovers += _unmasked(reading.plain, scan, regions)
            spans = without_overlaps([*scan.spans, *known.find(reading.plain)]) if known else scan.spans
            replacements = []
            for hit in reading.hits(spans) if spans else ():
                if hit.entity != INERT:
                    value = values.get(hit[2:4]) or values.setdefault(hit[2:4], owner.value(hit))
                    replacements.append((hit, self._render(value, job.ambiguous)))
            if replacements and slot.signed_block:
                edits[slot.signed_block] = REMOVE
            elif replacements:
                text = apply_edits(slot.text, edits_for(replacements))
                edits[slot.path] = jsonio.loads(jsonio.utf8(text, "backslashreplace")) if slot.form == "tree" else text
        rest = "\n".join(leftovers)
        if job.keep_all_text:
            return _Result(None, (), rest, 500 + 2 * len(rest))
        weight = 500 + 2 * len(rest) + (size + 600 + 500 * len(values) if edits else 0)
        return _Result(jsonio.patch(part.value, edits) if edits else None, list(values.values()), rest, weight)


def _reading(slot: Slot) -> Reading:
    text = slot.text
    is_json = slot.form != "text" or starts_like_json(text) or (text[:1] == '"' == text[-1:] and "\n" not in text)
    return JsonReading(text) if is_json else Reading(text)


def _unmasked(text: str, scan: Scan, regions: Sequence[tuple[int, int]] | None) -> Iterator[str]:
    """What lies in `regions`, or anywhere, and in no span."""
    spans = scan.spans
    next_span = 0
    for start, end in [(0, len(text))] if regions is None else sorted(regions):
        while next_span < len(spans) and spans[next_span].end <= start:
            next_span += 1
        pieces = []
        for index in range(next_span, len(spans)):
            if spans[index].start >= end:
                break
            pieces.append(text[start : spans[index].start])
            start = spans[index].end
        pieces.append(text[start:end])
        yield from (pieces if regions is None else (piece for piece in pieces if len(piece) >= _SHORTEST_CANDIDATE))


def _distinct(results: Sequence[_Result]) -> dict[str, Value]:
    return {value.digest: value for result in results for value in result.values}


def _known_in(texts: Sequence[str], entities: Mapping[str, str]) -> list[frozenset[tuple[str, str]]]:
    joined = "\n".join(filter(None, texts))
    if "@" not in joined:  # Most values are addresses, and most leftovers are numbers.
        entities = {value: entity for value, entity in entities.items() if "@" not in value}
    if not joined or not entities or not (known := KnownValues(entities)).find(joined):
        return []
    return [frozenset((text[start:end], entity) for start, end, entity in known.find(text)) for text in texts]
