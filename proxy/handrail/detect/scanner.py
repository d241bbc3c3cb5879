"""Two-tier scanning: RE2 finds candidates in linear time, and Python looks only at those.

A scan of unfinished text also says how much of it is settled, which is all that streaming needs.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from handrail.detect.folding import fold
from handrail.detect.patterns import any_of, compile_regex, unfinished
from handrail.jsonio import utf8

CONTEXT = 64

_SEPARATORS = dict.fromkeys(map(ord, " -()"))


class Span(NamedTuple):
    start: int
    end: int
    entity: str


Refine = Callable[[str, int, int], Iterable[Span]]


@dataclass(frozen=True)
class Rule:
    """`refine` turns a candidate into spans inside it.

    It may read CONTEXT characters before the candidate and one after. A stream keeps no more than that.
    """

    candidates: str
    refine: Refine
    longest: bool = True


class Scan(NamedTuple):
    spans: Sequence[Span]
    settled: int  # No text that may follow can change the spans before this offset.
    candidates: Sequence[tuple[int, int]]


def labelled(entity: str) -> Refine:
    return lambda _, start, end: [Span(start, end, entity)]


def without_overlaps(spans: Iterable[Span]) -> list[Span]:
    """The earliest, then the longest, wins. What sticks out of a winner stays a span, so none of it leaks."""
    kept: list[Span] = []
    reached = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.end > reached:
            kept.append(span if span.start >= reached else span._replace(start=reached))
            reached = span.end
    return kept


class Scanner:
    def __init__(self, rules: Sequence[Rule], exempt: Iterable[str] = ()) -> None:
        """Matches that equal one of `exempt`, letter case and separators aside, are no matches."""
        self._rules = rules
        self._exempt = frozenset(_bare(fold(value)) for value in exempt)
        self._finders = [(compile_regex(rule.candidates, longest=rule.longest), rule.refine) for rule in rules]
        union = any_of(rule.candidates for rule in rules)
        self._any = compile_regex(union)
        self._unfinished = compile_regex(unfinished(union))

    @cached_property
    def keeping_numbers_whole(self) -> "Scanner":
        """For streamed JSON, where a match inside a number puts the whole number in quotes."""
        return Scanner([*self._rules, Rule(r"-?\d[\d.eE+-]*", lambda *_: ())], self._exempt)

    def warm_up(self) -> None:
        """RE2 compiles its reverse programs on first use, which is slow for a long list of terms."""
        for scanner in (self, self.keeping_numbers_whole):
            scanner.scan("warm up", final=False)

    def scan(self, text: str, start: int = 0, *, final: bool = True) -> Scan:
        """Scan `text[start:]`; what stands before `start` is context."""
        data = utf8(text)
        narrow = len(data) == len(text)
        begin = start if narrow else len(utf8(text[:start]))
        settled = len(data) if final else self._unfinished.search(data, begin).start()
        first = self._any.search(data, begin) if settled > begin else None
        if first is None:
            return Scan((), settled if narrow else len(text) - _length(data[settled:]), ())

        begin = first.start()
        found: list[tuple[int, int, Refine]] = [
            (match.start(), match.end(), refine)
            for finder, refine in self._finders
            for match in finder.finditer(data, begin)
        ]
        if not final:
            for low, high, _ in sorted(found, key=lambda candidate: -candidate[1]):
                if low < settled < high:
                    settled = low
        found = [(low, high, refine) for low, high, refine in found if low < high <= settled]
        if not narrow:
            at = _character_offsets(data, {settled, *(edge for each in found for edge in each[:2])})
            settled = at[settled]
            found = [(at[low], at[high], refine) for low, high, refine in found]
        spans = [span for low, high, refine in found for span in refine(text, low, high)]
        if self._exempt:
            spans = [span for span in spans if _bare(text[span.start : span.end]) not in self._exempt]
        return Scan(without_overlaps(spans), settled, [(low, high) for low, high, _ in found])


def _bare(value: str) -> str:
    return (value if "@" in value else value.translate(_SEPARATORS)).casefold()


def _length(data: bytes) -> int:
    return len(data.decode("utf-8", "surrogatepass"))


def _character_offsets(data: bytes, byte_offsets: Iterable[int]) -> dict[int, int]:
    offsets = {}
    previous = characters = 0
    for offset in sorted(byte_offsets):
        offsets[offset] = characters = characters + _length(data[previous:offset])
        previous = offset
    return offsets
