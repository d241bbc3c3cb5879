"""Two-tier scanning: RE2 finds candidates in linear time, and Python looks only at those.

A scan of unfinished text also says how much of it is settled, which is all that streaming needs.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from urllib.parse import unquote

from propcache import cached_property

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.candidates import Candidate, CandidateSearch
from handrail.detect.folding import fold
from handrail.detect.rules import CONTEXT, HARMLESS, Finder, Reader, Refine, Rule, Span, without_overlaps
from handrail.detect.source import LOOKBACK, Source, Unfinished
from handrail.frozen import Frozen

_DOUBTFUL = ("PHONE_NUMBER", "CREDIT_CARD", "US_SSN")  # Other numbers have their shapes by chance.
_MANY_CANDIDATES = 256
_REMEMBERED_CANDIDATES = 4096
_SEPARATORS = dict.fromkeys(map(ord, " -()"))


_Region = tuple[int, int, Sequence[Span]]  # Text that is settled all at once, and its spans.


class Scan(Frozen):
    spans: Sequence[Span]
    settled: int  # No text that may follow can change the spans before this offset.
    near_misses: Sequence[str] = ()  # The candidates, or parts of them, that gave no span.


class Scanner:
    def __init__(
        self,
        rules: Sequence[Rule | Reader],
        exempt: Iterable[str] = (),
        finders: Sequence[Finder] = (),
        *,
        skips_colours: bool = False,
    ) -> None:
        """A match that equals one of `exempt`, apart from letter case and separators, is ignored.

        Of equal spans, a finder's wins, then the first rule's, then the first reader's.
        """
        self._rules = [rule for rule in rules if isinstance(rule, Rule)]
        self._readers = [rule for rule in rules if isinstance(rule, Reader)]
        self._finders = finders
        self.skips_colours = skips_colours
        self.lookback = LOOKBACK if self._readers else CONTEXT
        self._refiners = [rule.refine or _nothing for rule in self._rules]
        self._original: Scanner | None = None  # If this is a copy with more refiners.
        self._exempt = frozenset(_comparable(fold(value)) for value in exempt)
        self._candidates = CandidateSearch([*self._rules, *self._readers])

    @cached_property
    def keeping_tokens_whole(self) -> "Scanner":
        """A scanner that settles only whole tokens, for streamed JSON, where a matched number is put in quotes."""
        if self._original:
            return self._original.keeping_tokens_whole.refined_by(self._refiners)
        rules: list[Rule | Reader] = [*self._rules, *self._readers, Rule("[A-Za-z0-9.+-]+", _nothing)]
        return Scanner(rules, self._exempt, self._finders)

    def refined_by(self, refiners: Sequence[Refine]) -> "Scanner":
        """A copy whose first rules have these refiners. It shares all that RE2 has built."""
        scanner = copy(self)
        vars(scanner).pop("keeping_tokens_whole", None)
        scanner._original, scanner._refiners = self, [*refiners, *self._refiners[len(refiners) :]]
        return scanner

    def warm_up(self) -> None:
        """Has RE2 compile its reverse programs now. It does so on first use, which is slow for many terms."""
        for scanner in (self, self.keeping_tokens_whole):
            scanner.scan("warm up", final=False)

    def scan(self, text: str, start: int = 0, *, final: bool = True) -> Scan:
        """Scan `text[start:]`; what stands before `start` is context."""
        found, settled = self._candidates(text, start, final, self._original is not None)
        if not (found or self._finders):
            return Scan((), settled)

        listed: list[_Region] = []
        for finder in self._finders:
            listed += [(span.start, span.end, (span,)) for span in finder.find(text, start)]
            settled = settled if final else min(settled, finder.settled(text, start))
        anchors = [candidate for candidate in found if candidate[2] >= len(self._rules)]
        read, settled = self._read(Source(text, final=final), anchors, settled) if anchors else ([], settled)
        if not final:
            for low, high, _ in sorted([*found, *listed, *read], key=lambda each: -each[1]):
                if low < settled < high:
                    settled = low

        spans = self._settled_spans(text, listed, settled) if listed else []
        labelled = self._settled_spans(text, read, settled) if read else ()
        harmless = labelled and {span[:2] for span in labelled if span.entity == HARMLESS}
        near_misses: list[str] = []
        refiners = [_remembering(each) for each in self._refiners] if len(found) >= _MANY_CANDIDATES else self._refiners
        for low, high, rule in found:
            if not (0 <= rule < len(refiners) and low < high <= settled):
                continue
            stop_if_cancelled()
            refined = list(refiners[rule](text, low, high))
            if self._exempt:
                refined = self._not_exempt(text, refined)
            if harmless:
                refined = [span for span in refined if span[:2] not in harmless or span.entity not in _DOUBTFUL]
            spans += refined
            if not refined:
                near_misses.append(text[low:high])
            elif refined[0].end - refined[0].start < high - low - 1:  # More is left than a full stop.
                near_misses += _between(text, low, high, refined)
        spans += [span for span in labelled if span.entity != HARMLESS] if harmless else labelled
        is_one_rule = found and found[0][2] == found[-1][2] >= 0 and not (listed or read)  # Its spans are in order.
        return Scan(spans if is_one_rule else without_overlaps(spans), settled, near_misses)

    def _read(self, source: Source, anchors: Sequence[Candidate], settled: int) -> tuple[list[_Region], int]:
        """Runs the readers on their anchors. One that needs more text leaves its anchor unsettled."""
        regions: list[_Region] = []
        first, resume = len(self._rules), [0] * len(self._readers)
        for low, high, rule in anchors:
            if high > settled or low < resume[rule - first]:
                continue
            stop_if_cancelled()
            try:
                spans, resume[rule - first] = self._readers[rule - first].read(source, low, high)
            except Unfinished:
                settled = low
            else:
                regions.append((low, max([high, resume[rule - first], *(span.end for span in spans)]), spans))
        return regions, settled

    def _settled_spans(self, text: str, regions: Sequence[_Region], settled: int) -> list[Span]:
        spans = [span for _, high, own in regions if high <= settled for span in own]
        return self._not_exempt(text, spans) if self._exempt else spans

    def _not_exempt(self, text: str, spans: Iterable[Span]) -> list[Span]:
        return [span for span in spans if _comparable(text[span.start : span.end]) not in self._exempt]


def _nothing(text: str, start: int, end: int) -> Iterable[Span]:
    return ()


def _remembering(refine: Refine) -> Refine:
    """`refine` with a cache, for one text. Hostile text that repeats a candidate is up to ten times as quick."""
    seen: dict[str, tuple[int, list[Span]]] = {}

    def remembered(text: str, start: int, end: int) -> Iterable[Span]:
        if start < CONTEXT or end == len(text):
            return refine(text, start, end)
        if earlier := seen.get(window := text[start - CONTEXT : end + 1]):
            shift, spans = start - earlier[0], earlier[1]
            return spans and [Span(low + shift, high + shift, entity) for low, high, entity in spans]
        if len(seen) == _REMEMBERED_CANDIDATES:
            seen.clear()
        seen[window] = start, (spans := list(refine(text, start, end)))
        return spans

    return remembered


def _between(text: str, start: int, end: int, spans: Sequence[Span]) -> list[str]:
    edges = [start, *(edge for span in spans for edge in span[:2]), end]
    return [text[low:high] for low, high in zip(edges[::2], edges[1::2], strict=True) if low < high]


def _comparable(value: str) -> str:
    value = unquote(value)
    return (value if "@" in value else value.translate(_SEPARATORS)).casefold()
