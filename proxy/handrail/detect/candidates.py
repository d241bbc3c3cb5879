"""The first tier of a scan: RE2 finds the candidates of all rules and readers, in linear time."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from weakref import ref

from propcache import cached_property

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.patterns import Search, any_of, literal, prefilter, searcher, unfinished, without_long_counts
from handrail.detect.rules import Reader, Rule
from handrail.detect.source import LOOKBACK
from handrail.jsonio import utf8

Candidate = tuple[int, int, int]  # Its start and end, and the number of its rule or reader.

NO_RULE = -1

_NONE_PRESENT = [0]
_BETWEEN_CHECKS = 256
_FEW_WORDS = 32


class _Pattern:
    """One pattern, and the numbers of the rules and readers that share it."""

    def __init__(self, source: str, longest: bool) -> None:
        self.search = searcher(source, longest=longest)
        self.numbers: list[int] = []
        self.is_optional = False
        self.followed: list[tuple[int, Reader, Search, Search]] = []  # With what must follow, whole and unfinished.

    def matches(self, data: bytes, position: int) -> list[tuple[int, int]]:
        search, size, found = self.search, len(data), []
        while position < size:
            low, high = search(data, position, size)[0]
            if low < 0:
                break
            if low < high:
                found.append((low, high))
                if not len(found) % _BETWEEN_CHECKS:
                    stop_if_cancelled()
            position = high if high > position else position + 1
        return found


class _FirstPasses:
    """Says which patterns need a pass of their own. Each group maps its patterns' places to their signs."""

    def __init__(self, groups: Sequence[dict[int, str]]) -> None:
        self._always = sorted(place for group in groups if len(group) == 1 for place in group)
        self._passes = [(prefilter(tuple(group.values())), list(group)) for group in groups if len(group) > 1]

    def present(self, data: bytes) -> list[int]:
        present = self._always
        for first_pass, places in self._passes:
            if (numbers := first_pass(data)) != _NONE_PRESENT:
                matching = [places[number - 1] for number in numbers if number] if numbers else places
                present = sorted({*present, *matching})
        return present


class CandidateSearch:
    def __init__(self, rules: Sequence[Rule | Reader]) -> None:
        self._rules = rules
        patterns: dict[tuple[str, bool], _Pattern] = {}
        for number, rule in enumerate(rules):
            key = _key_of(rule)
            pattern = patterns[key] = patterns.get(key) or _Pattern(*key)
            if isinstance(rule, Reader) and rule.follows:
                whole, begun = (
                    searcher(each, longest=True, anchored=True) for each in (rule.follows, unfinished(rule.follows))
                )
                pattern.followed.append((number, rule, whole, begun))
            else:
                pattern.numbers.append(number)
                pattern.is_optional = isinstance(rule, Rule) and rule.refine is None
        self._patterns = list(patterns.values())
        self._groups: dict[str, list[Rule | Reader]] = {}
        for rule in rules:
            self._groups.setdefault(_group_of(rule), []).append(rule)
        self._places = {key: place for place, key in enumerate(patterns)}
        self._usual = self._first_passes(with_optional=False)

    @cached_property
    def _with_optional(self) -> "_FirstPasses":
        return self._first_passes(with_optional=True)

    def _first_passes(self, *, with_optional: bool) -> "_FirstPasses":
        groups = []
        for group in self._groups.values():
            signs = {self._places[_key_of(rule)]: _sign_of(rule) for rule in group}
            groups.append({at: signs[at] for at in signs if with_optional or not self._patterns[at].is_optional})
        return _FirstPasses(groups)

    @cached_property
    def _unfinished(self) -> list[Search]:
        sources = (dict.fromkeys(map(_holdback_pattern, group)) for group in self._groups.values())
        return [searcher(unfinished(any_of(each))) for each in sources]

    @cached_property
    def _unfinished_once_opened(self) -> list[tuple[bytes, Search]]:
        opened = (rule for rule in self._rules if isinstance(rule, Rule) and rule.opening)
        return [(utf8(rule.opening), searcher(unfinished(rule.candidates))) for rule in opened]

    def __call__(
        self, text: str, start: int, final: bool, with_optional: bool = False
    ) -> tuple[Sequence[Candidate], int]:
        """The candidates from `start` on, each rule's in order, and how far more text cannot change them."""
        offset = start and start - 1  # One character of context is all that a pattern can see.
        if final or len(text) - offset > _FEW_WORDS:
            found, settled = self._search(text[offset:], start - offset, final, with_optional)
        else:
            found, settled = _in_few_words(ref(self), text[offset:], start - offset, with_optional)
        if found and offset:
            found = [(low + offset, high + offset, rule) for low, high, rule in found]
        return found, settled + offset

    def _search(self, text: str, start: int, final: bool, with_optional: bool) -> tuple[Sequence[Candidate], int]:
        data = utf8(text)
        size = settled = len(data)
        is_ascii = size == len(text)
        begin = start if is_ascii else len(utf8(text[:start]))
        if not final:
            for search in self._unfinished:
                if (low := search(data, begin, size)[0][0]) < settled:
                    settled = low
            for opening, search in self._unfinished_once_opened:
                if opening in data:
                    settled = min(settled, search(data, begin, size)[0][0])

        found: list[Candidate] = []
        for place in (self._with_optional if with_optional else self._usual).present(data) if begin < settled else ():
            pattern = self._patterns[place]
            if not (matches := pattern.matches(data, begin)):
                continue
            found += [(low, high, number) for number in pattern.numbers for low, high in matches]
            for number, reader, whole, begun in pattern.followed:
                reached = 0
                for low, high in matches:
                    if low < reached or (reader.only_if and not reader.only_if(data[low:high])):
                        continue
                    if not final and size - high < LOOKBACK and begun(data, high, size)[0][0] >= 0:
                        settled = min(settled, low)
                    if (end := whole(data, high, min(size, high + LOOKBACK))[0][1]) >= 0:
                        found.append((low, reached := end, number))
            if pattern.followed and not final:  # A stream must not go on from the middle of a label.
                found += [(low, high, NO_RULE) for low, high in matches]
        if not found:
            return (), settled if is_ascii else len(text) - _character_count(data[settled:])
        if is_ascii:
            return found, settled
        at = _character_offsets(data, {settled, *(edge for each in found for edge in each[:2])})
        return [(at[low], at[high], rule) for low, high, rule in found], at[settled]


@lru_cache(16_384)
def _in_few_words(
    search: "ref[CandidateSearch]", text: str, start: int, with_optional: bool
) -> tuple[Sequence[Candidate], int]:
    """The search of a stream's newest words, which have often come before. Saves 6 to 9% of `paced`.

    The reference is weak, so that the cache does not keep an old policy's patterns in memory.
    """
    alive = search()
    assert alive
    return alive._search(text, start, False, with_optional)


def _key_of(rule: Rule | Reader) -> tuple[str, bool]:
    return rule.candidates, isinstance(rule, Reader) or rule.longest


def _sign_of(rule: Rule | Reader) -> str:
    return (isinstance(rule, Rule) and rule.holds) or rule.candidates


def _group_of(rule: Rule | Reader) -> str:
    """The patterns of a group are searched for in one pass.

    RE2 builds a state for each mix of partial matches that it meets. With all patterns in one pass, source code keeps
    bringing new mixes: a search takes three times as long as with these four, and 100 MB more.
    """
    if isinstance(rule, Rule):
        return rule.group
    return "labels" if rule.follows else "syntax"


def _holdback_pattern(rule: Rule | Reader) -> str:
    if isinstance(rule, Reader):
        return rule.candidates
    if rule.opening:
        return literal(rule.opening)
    return without_long_counts(rule.candidates) if rule.ends_soon else rule.candidates


def _character_count(data: bytes) -> int:
    return len(data.decode("utf-8", "surrogatepass"))


def _character_offsets(data: bytes, byte_offsets: Iterable[int]) -> dict[int, int]:
    offsets = {}
    previous = characters = 0
    for offset in sorted(byte_offsets):
        offsets[offset] = characters = characters + _character_count(data[previous:offset])
        previous = offset
    return offsets
