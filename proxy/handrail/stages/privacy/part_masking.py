"""Masks one part of a request, such as a message: its texts, its text parts read together, and its attachments."""

from collections.abc import Callable, Collection, Container, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from handrail import jsonio
from handrail.api import Part, Slot, TextFile, View
from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.entities import INERT
from handrail.detect.known import KnownValues
from handrail.detect.reading import Edit, Hit, Reading, apply_edits, edits_for, reading_of
from handrail.detect.rules import Span, without_overlaps
from handrail.detect.scanner import Scanner
from handrail.jsonio import REMOVE, Json, Path
from handrail.recent import RecentCache
from handrail.stages.privacy import masked_schemas, sources
from handrail.stages.privacy.checked_fields import as_name, is_signed_media_link
from handrail.stages.privacy.placeholders import Value, ValueOwner
from handrail.stages.privacy.seams import Run, runs_in
from handrail.stages.privacy.traces import Origin, Restored

_CACHE_BYTES = 8 << 20

Render = Callable[[Value, Container[str]], str]
NamesIn = Mapping[str, Sequence[Span]]


class PartOptions(NamedTuple):
    """What a part's result depends on, besides the part. Most requests need none of it."""

    known: frozenset[tuple[str, str]] = frozenset()  # Values to mask even where no rule finds them.
    ambiguous: frozenset[str] = frozenset()
    restored: frozenset[Restored] = frozenset()
    keep_all_text: bool = False  # Collect the text, and mask nothing.


class MaskedPart(Struct, frozen=True, gc=False):
    masked: Json
    values: Mapping[str, Value]  # By digest.
    unmasked_text: str  # The unmasked text in which a value found elsewhere could stand.
    weight: int  # Bytes, roughly.
    origins: Collection[Origin] = ()


_CLEAN = MaskedPart(None, {}, "", 150)


class PartMasker:
    def __init__(self, scanner: Scanner, roles: Container[str], render: Render) -> None:
        self.scanner = scanner
        self.roles = roles
        self.render = render
        self.cache: RecentCache[MaskedPart] = RecentCache(_CACHE_BYTES, attrgetter("weight"))

    def texts(self, view: View, parts: Sequence[Part]) -> list[str]:
        """The texts for which `work` needs the names."""
        slots: list[Slot] = []
        for part in parts:
            own, files = _contents(view, part)
            slots += (*own, *(slot for slot, _ in files.values()))
        return [_reading(slot).plain for slot in slots if slot.role in self.roles]

    def work(
        self, view: View, part: Part, size: int, owner: ValueOwner, options: PartOptions, names: NamesIn | None
    ) -> MaskedPart:
        job = _Job(self, owner, options, names)
        slots, files = _contents(view, part)
        edits = job.edits(slots, part.value)
        masked = jsonio.patch(part.value, edits) if edits else part.value
        if files and (written := {at: new for at, file in files.items() if (new := job.masked_file(*file))}):
            # They are looked up again, as masking can rename a key or drop a block on the way to one.
            moved = view.dialect.attachments(part._replace(value=masked))
            masked = jsonio.patch(masked, {moved[at].path: new for at, new in written.items()})
        if not (job.values or job.unmasked_text):
            return _CLEAN
        rest = "\n".join(job.unmasked_text)
        weight = 300 + 2 * len(rest) + (size + 800 + 500 * len(job.values) if job.values else 0)
        by_digest = {value.digest: value for value in job.values.values()}
        return MaskedPart(masked if job.values else None, by_digest, rest, weight, job.origins())


class _Job:
    """The masking of one part. It collects the values that it replaces, and the text that it leaves."""

    def __init__(self, masker: PartMasker, owner: ValueOwner, options: PartOptions, names: NamesIn | None) -> None:
        self.values: dict[tuple[str, str], Value] = {}
        self.unmasked_text: list[str] = []
        self._facts: dict[str, sources.Facts] = {}  # By a value's text.
        self._masker = masker
        self._owner = owner
        self._options = options
        self._names = names
        self._known = KnownValues(dict(options.known)) if options.known else None

    def origins(self) -> Collection[Origin]:
        if not self._facts:
            return ()
        values = self.values.values()
        return {Origin(value.digest, *fact) for value in values for fact in self._facts.get(value.text, ())}

    def edits(self, slots: Sequence[Slot], value: Json) -> dict[Path, Json]:
        edits: dict[Path, Json] = {}
        found = [self._hits(slot, self._names) for slot in slots]
        if len(slots) == 1 and not found[0] and slots[0].role != "other":
            return edits
        for indexes in runs_in(slots) if len(slots) > 1 else ():
            edits |= self._run_edits([slots[at] for at in indexes], [found[at] for at in indexes])
            for at in indexes:
                found[at] = ()
        for at, hits in enumerate(found):
            slot = slots[at]
            if slot.role == "other" and slot.form == "tree":
                edits |= self._declaration_edits(slot, hits)
            elif not hits or is_signed_media_link(slot, value, hits) or not (replacements := self._replacements(hits)):
                continue
            elif slot.signed_block:
                edits[slot.signed_block] = REMOVE
            elif slot.path == ("name",) and slot.form == "text":
                edits[slot.path] = as_name(slot.text, replacements) or self._owner.for_name(slot.text)
            else:
                text = apply_edits(slot.text, replacements)
                edits[slot.path] = _tree(text) if slot.form == "tree" else text
        return edits

    def _declaration_edits(self, slot: Slot, hits: Sequence[Hit]) -> dict[Path, Json]:
        """Masks what may hold schemas, which must stay valid. In a pattern, a value hides behind escapes."""
        replacements = self._replacements(hits)
        if not (replacements or '"pattern":"' in slot.text):
            return {}

        def in_literal(text: str) -> list[Edit]:
            return self._replacements(self._joined_hits(Slot((), slot.role, ""), text))

        old = _tree(slot.text)
        new = masked_schemas.mended(old, _tree(apply_edits(slot.text, replacements)), in_literal)
        return {} if new == old else {slot.path: new}

    def masked_file(self, slot: Slot, file: TextFile) -> str | None:
        """The attachment's new data, if it has anything to mask."""
        hits = [hit if hit.written.isascii() else _well_formed(hit) for hit in self._hits(slot, self._names)]
        replacements = self._replacements(hits)
        return file.written(apply_edits(slot.text, replacements)) if replacements else None

    def _run_edits(self, slots: Sequence[Slot], own: Sequence[Sequence[Hit]]) -> dict[Path, Json]:
        run, role = Run([slot.text for slot in slots]), slots[0].role
        if self._options.keep_all_text:
            self.unmasked_text.append(reading_of(run.around_seams()).plain)
        elif replacements := self._replacements(run.hits(own, partial(self._joined_hits, Slot((), role, "")))):
            pairs = zip(slots, run.edited(replacements), strict=True)
            return {slot.path: new for slot, new in pairs if new != slot.text}
        return {}

    def _joined_hits(self, slot: Slot, text: str) -> Sequence[Hit]:
        return self._hits(slot._replace(text=text), None)

    def _hits(self, slot: Slot, names: NamesIn | None) -> Sequence[Hit]:
        stop_if_cancelled()
        reading = _reading(slot)
        if slot.role in self._masker.roles and not self._options.keep_all_text:
            scan = self._masker.scanner.scan(reading.plain)
            spans = without_overlaps([*scan.spans, *names[reading.plain]]) if names else scan.spans
            self.unmasked_text += scan.near_misses
        else:
            spans = ()
            self.unmasked_text.append(reading.plain)
        if self._known:
            spans = without_overlaps([*spans, *self._known.find(reading.plain)])
        if self._options.restored:
            return self._with_restored(slot, reading, spans)
        return self._as_hits(slot, reading, spans) if spans else ()

    def _with_restored(self, slot: Slot, reading: Reading, spans: Sequence[Span]) -> list[Hit]:
        """The hits, with what we wrote into replies. An escaped value gets the placeholder that the model wrote."""
        self._note_hosts(reading, spans)
        by_model, traces = slot.role == "assistant", self._options.restored
        ours = without_overlaps(span for each in traces for span in each.spans(reading.plain, by_model=by_model))
        covered = {at for start, end, _ in ours for at in (start, end - 1)}
        plain = {each.spelling: each.text for each in traces if by_model and each.spelling != each.text}
        others = [span for span in spans if not (plain and (span.start in covered or span.end - 1 in covered))]
        hits = reading.hits(without_overlaps([*ours, *sources.line_by_line(reading.plain, others)]))
        return [
            hit._replace(value=plain[hit.value], written=plain[hit.value])
            if hit.value in plain
            else self._read(hit, slot)
            for hit in hits
        ]

    def _as_hits(self, slot: Slot, reading: Reading, spans: Sequence[Span]) -> list[Hit]:
        self._note_hosts(reading, spans)
        return [self._read(hit, slot) for hit in reading.hits(sources.line_by_line(reading.plain, spans))]

    def _note_hosts(self, reading: Reading, spans: Sequence[Span]) -> None:
        for value, host in sources.hosts_of(reading, spans):
            self._facts.setdefault(value, []).append(("host", host))

    def _read(self, hit: Hit, slot: Slot) -> Hit:
        if "\\" in hit.value:
            hit = sources.decoded(hit, slot.text)
        if sources.has_facts(hit):
            self._facts.setdefault(hit.value, []).extend(sources.facts_about(hit, slot.text))
        return hit

    def _replacements(self, hits: Sequence[Hit]) -> list[Edit]:
        replacements = []
        values, render, ambiguous = self.values, self._masker.render, self._options.ambiguous
        for hit in hits:
            stop_if_cancelled()
            if hit.entity != INERT:
                if (key := (hit.entity, hit.value)) not in values:
                    values[key] = self._owner.value(hit)
                new = render(values[key], ambiguous)
                if self._owner.is_searching and values[key].is_named_by(new):
                    new = self._owner.for_search(values[key])
                replacements.append((hit, new))
        return edits_for(replacements)


def _contents(view: View, part: Part) -> tuple[Sequence[Slot], dict[int, tuple[Slot, TextFile]]]:
    """A part's slots, and its text files by their place among its attachments."""
    slots, attachments = view.dialect.slots(part), view.dialect.attachments(part)
    if not attachments:
        return slots, {}
    opened = ((at, each, each.opened()) for at, each in enumerate(attachments))
    files = {at: (Slot(each.path, each.role, file.text), file) for at, each, file in opened if file}
    paths = {attachments[at].path for at in files if attachments[at].is_url}  # Any other may be no base64 at all.
    return [slot for slot in slots if slot.path not in paths], files


def _reading(slot: Slot) -> Reading:
    return reading_of(slot.text, is_json=slot.form != "text")


def _well_formed(hit: Hit) -> Hit:
    """The hit without the surrogates that stand for unreadable bytes, which a client could not print."""
    return hit._replace(value=jsonio.well_formed(hit.value), written=jsonio.well_formed(hit.written))


def _tree(text: str) -> Json:
    return jsonio.with_raw_numbers(jsonio.utf8(text), _with_every_key)


def _with_every_key(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    """An object in which a repeated key gets a number. Two keys can be redacted alike."""
    fields: dict[str, Json] = {}
    for place, (key, value) in enumerate(pairs, 1):
        fields[f"{key}#{place}" if key in fields else key] = value
    return fields
