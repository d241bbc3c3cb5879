"""RE2 patterns for labels. They decide only where to look, so they may match more than `kind_of` then accepts."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from handrail.detect.patterns import literal, searcher
from handrail.detect.structure.vocabulary import LISTS, Kind, unaccented

_BETWEEN_WORDS = "[ _.'’()-]{0,2}"


def labels_for(kinds: Collection[Kind]) -> str:
    """A pattern for the labels of these kinds, but for `name`. That is too common to stop at each time."""
    about_names = ("people", Kind.DETAIL, Kind.TRAIT) if Kind.NAME in kinds else ()
    return _label_pattern(_phrases_of([*kinds, *about_names]) - {"name", "names"})


@lru_cache(4096)
def is_frequent(label: bytes) -> bool:
    """Whether a match has only labels that code is full of."""
    return _RARER_LABELS(label, 0, len(label))[0][0] < 0


@lru_cache(4096)
def may_head_column(label: bytes) -> bool:
    """Whether a match is reason to look for a table. A column `key` is one only beside another label."""
    return label.strip(b"_").lower() != b"key"


def _phrases_of(lists: Iterable[str]) -> set[str]:
    return {phrase for name in lists for phrase in LISTS[name]}


def _label_pattern(phrases: Collection[str]) -> str:
    """A pattern for the phrases in any spelling, to the end of their identifier. It may start at their last word."""
    free = {phrase for phrase in phrases if _starts_anywhere(phrase)}
    needed = {phrase for phrase in phrases if not any(phrase[cut:] in free for cut in range(1, len(phrase)))}
    # RE2 knows word boundaries only beside ASCII.
    unbounded = {phrase for phrase in needed if not phrase[-1].isascii()}
    rest = rf"(?i:{_tree(['', *LISTS['endings']])})(?:(?:[0-9_]|[A-Z][A-Z]?[a-z0-9])\w*)?\b"
    return "|".join(_starts(own) + end for own, end in ((needed - unbounded, rest), (unbounded, "")) if own)


def _starts(phrases: Collection[str]) -> str:
    free = [phrase for phrase in phrases if _starts_anywhere(phrase)]
    branches = [f"(?i:{_tree(free)})"] if free else []
    # The others must start a word, which in camelCase a capital does.
    for first, own in groupby(sorted(set(phrases).difference(free)), itemgetter(0)):
        branches.append(rf"(?:(?:\b|_){first}|{first.upper()})(?i:{_tree([phrase[1:] for phrase in own])})")
    return f"(?:{'|'.join(branches)})"


def _starts_anywhere(phrase: str) -> bool:
    return not phrase[0].isascii() or phrase in LISTS["joined"]


def _tree(phrases: Collection[str]) -> str:
    """The phrases with their common starts written once, which keeps RE2's states small."""
    rests = groupby(sorted(filter(None, phrases)), itemgetter(0))
    branches = [_any_spelling(first) + _tree([phrase[1:] for phrase in own]) for first, own in rests]
    if "" in phrases:
        return f"(?:{'|'.join(branches)})?" if branches else ""
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


def _any_spelling(char: str) -> str:
    if char in " '":
        return _BETWEEN_WORDS
    plain = unaccented(char)
    return literal(char) if plain == char else f"(?:{char}|{plain})"


_FREQUENT = _phrases_of(["frequent", "people", Kind.KEY, Kind.NAME, Kind.ADDRESS, Kind.DETAIL, Kind.TRAIT, Kind.GOODS])
_RARER_LABELS = searcher(_label_pattern(_phrases_of(Kind) - _FREQUENT))
