"""Finds values that were detected once, wherever else they stand."""

from collections.abc import Mapping

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from handrail.detect.scanner import Span
from handrail.detect.surroundings import is_word_character, starts_word
from handrail.jsonio import utf8

_DISTINCTIVE = 7  # A shorter value counts only as a whole word: it would turn up inside others by chance.


class KnownValues:
    def __init__(self, entities: Mapping[str, str]) -> None:
        """`entities` maps each folded value to its entity."""
        self._values = list(entities.items())
        self._automaton = AhoCorasick(
            map(_without_surrogates, entities),
            matchkind=MatchKind.LeftmostLongest,
            store_patterns=False,
            implementation=Implementation.NoncontiguousNFA,  # The cheapest to build; it serves one request.
        )

    def find(self, text: str) -> list[Span]:
        return [
            Span(start, end, self._values[index][1])
            for index, start, end in self._automaton.find_matches_as_indexes(_without_surrogates(text))
            if end - start >= _DISTINCTIVE
            or not text[start:end].isascii()
            or (starts_word(text, start) and not is_word_character(text[end : end + 1]))
        ]


def _without_surrogates(text: str) -> str:
    return text if text.isascii() else utf8(text, "replace").decode()
