"""Masks a request's parts one by one, and remembers each, so that a message that is sent again is not scanned again."""

import json
import marshal
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from itertools import compress, count, repeat
from operator import attrgetter, not_
from typing import Any, NamedTuple

from msgspec import Struct

from handrail import jsonio
from handrail.api import Part, Slot, TimeSlice, View, scan_in_thread
from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.entities import INERT
from handrail.detect.known import KnownValues
from handrail.detect.reading import Reading, apply_edits, edits_for, reading_of
from handrail.detect.scanner import Scanner, Span, without_overlaps
from handrail.fingerprint import fingerprints
from handrail.jsonio import REMOVE, Json, Path
from handrail.recent import Recent
from handrail.stages.privacy.placeholders import Value, ValueOwner

_CACHE_BYTES = 8 << 20
_HEAVY_PART = 32_000
_role_and_value = attrgetter("role", "value")

Render = Callable[[Value, Container[str]], str]
NamesIn = Mapping[str, Sequence[Span]]
FindNames = Callable[[Sequence[str]], Awaitable[NamesIn | None]]  # None if its model has failed.


class Extras(NamedTuple):
    """What a part's result depends on, besides the part. Most requests need none of it."""

    known: frozenset[tuple[str, str]] = frozenset()  # Values to mask even where no rule finds them.
    ambiguous: frozenset[str] = frozenset()
    keep_all_text: bool = False


class Result(Struct, frozen=True, gc=False):
    masked: Json
    values: Mapping[str, Value]  # By digest.
    unmasked_text: str  # The unmasked text in which a value found elsewhere could stand.
    weight: int  # Bytes, roughly.


NO_EXTRAS = Extras()
_CLEAN = Result(None, {}, "", 150)


class PartMasker:
    def __init__(self, scanner: Scanner, roles: Container[str], render: Render) -> None:
        self.scanner = scanner
        self.roles = roles
        self.cache: Recent[Result] = Recent(_CACHE_BYTES, attrgetter("weight"))
        self._render = render

    def work(
        self, slots: Sequence[Slot], part: Part, size: int, owner: ValueOwner, extras: Extras, names: NamesIn | None
    ) -> Result:
        known = KnownValues(dict(extras.known)) if extras.known else None
        edits: dict[Path, Json] = {}
        values: dict[tuple[str, str], Value] = {}
        unmasked_text: list[str] = []
        for slot in slots:
            stop_if_cancelled()
            reading = _reading(slot)
            if slot.role in self.roles:
                scan = self.scanner.scan(reading.plain)
                spans = without_overlaps([*scan.spans, *names[reading.plain]]) if names else scan.spans
                unmasked_text += scan.between_spans(reading.plain) if extras.keep_all_text else scan.near_misses
            else:
                spans = ()
                unmasked_text.append(reading.plain)
            if known:
                spans = without_overlaps([*spans, *known.find(reading.plain)])
            if spans and not extras.keep_all_text:
                edits |= self._edits(slot, reading, spans, owner, extras.ambiguous, values)
        if not (edits or unmasked_text):
            return _CLEAN
        rest = "\n".join(unmasked_text)
        weight = 300 + 2 * len(rest) + (size + 800 + 500 * len(values) if edits else 0)
        by_digest = {value.digest: value for value in values.values()}
        return Result(jsonio.patch(part.value, edits) if edits else None, by_digest, rest, weight)

    def _edits(
        self,
        slot: Slot,
        reading: Reading,
        spans: Sequence[Span],
        owner: ValueOwner,
        ambiguous: Container[str],
        values: dict[tuple[str, str], Value],
    ) -> dict[Path, Json]:
        """Adds to `values` those that it replaces."""
        replacements = []
        for hit in reading.hits(spans):
            stop_if_cancelled()
            if hit.entity != INERT:
                if (key := (hit.entity, hit.value)) not in values:
                    values[key] = owner.value(hit)
                replacements.append((hit, self._render(values[key], ambiguous)))
        if not replacements:
            return {}
        if slot.signed_block:
            return {slot.signed_block: REMOVE}
        text = apply_edits(slot.text, edits_for(replacements))
        return {slot.path: json.loads(text, object_pairs_hook=_with_every_key) if slot.form == "tree" else text}


class Parts:
    """One request's. No step loops in Python over those that are known already."""

    def __init__(self, masker: PartMasker, view: View, owner: ValueOwner, find_names: FindNames | None) -> None:
        self.time_slice = TimeSlice()
        self._masker = masker
        self._parts = view.parts
        self._slots_of = view.dialect.slots
        self._owner = owner
        self._find_names = find_names
        # Marshalled only to be hashed, as that is quicker than JSON. The scope keeps callers apart.
        identities = zip(repeat(owner.scope + view.dialect.route), map(_role_and_value, view.parts))
        marshalled = list(map(marshal.dumps, identities, repeat(2)))
        self._sizes = list(map(len, marshalled))
        self._keys = fingerprints(marshalled)

    async def results(self, extras: Sequence[Extras] = ()) -> list[Result]:
        """`extras` has one for each part, or none."""
        masker, cache, parts = self._masker, self._masker.cache, self._parts
        keys: Sequence[Any] = self._keys
        if extras:
            keys = [key if extra is NO_EXTRAS else (key, extra) for key, extra in zip(keys, extras, strict=True)]
        results: list[Any] = cache.peek_all(keys)
        missing = list(compress(count(), map(not_, results)))
        names: NamesIn | None = {}
        if self._find_names:
            for index in missing:
                results[index] = cache.get(keys[index])
            missing = [index for index in missing if not results[index]]
            slots = (slot for index in missing for slot in self._slots_of(parts[index]) if slot.role in masker.roles)
            names = await self._find_names([_reading(each).plain for each in slots])
        time_slice = self.time_slice
        for index in missing:
            if time_slice.is_over():
                await time_slice.let_others_in()
            if (result := cache.get(key := keys[index])) is None:
                job = index, extras[index] if extras else NO_EXTRAS, names
                is_heavy = self._sizes[index] > _HEAVY_PART
                result = await scan_in_thread(self._work, *job) if is_heavy else self._work(*job)
                if names is not None:
                    cache.set(key, result)
            results[index] = result
        return results

    def _work(self, index: int, extras: Extras, names: NamesIn | None) -> Result:
        part = self._parts[index]
        return self._masker.work(self._slots_of(part), part, self._sizes[index], self._owner, extras, names)


def _reading(slot: Slot) -> Reading:
    return reading_of(slot.text, is_json=slot.form != "text")


def _with_every_key(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    """Two keys can be redacted alike, and neither's value may be lost."""
    fields: dict[str, Json] = {}
    for place, (key, value) in enumerate(pairs, 1):
        fields[f"{key}#{place}" if key in fields else key] = value
    return fields
