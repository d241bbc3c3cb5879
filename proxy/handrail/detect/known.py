"""Finds values that were detected once, wherever else they stand."""

import re
from collections.abc import Mapping

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from handrail.detect import names
from handrail.detect.rules import Span
from handrail.detect.surroundings import is_word_character, starts_word
from handrail.jsonio import utf8

_LONG_WORD = 7
_LONG_NUMBER = 11
_LONG_PHRASE = 12
_DIGITS_BEFORE = re.compile(r"\d\.?\Z")
_IN_CODE = re.compile(r"^[.<@]X|X[(\[]|X\.[a-z_]")  # A customer called Field does not make `Field()` a name.
_DECIMALS = re.compile(r"\.\d")
_NOT_A_WORD = re.compile(r"[^A-Za-z_-]|[a-z][A-Z]")


def is_distinctive(entity: str, value: str) -> bool:
    """Whether a value is worth finding everywhere. The password `postgres` is not: elsewhere it is a plain word."""
    if entity == "SECRET":
        is_unusual = len(value) >= _LONG_PHRASE or (len(value) >= 6 and _NOT_A_WORD.search(value) is not None)
        return is_unusual and not value.startswith("-----")  # A key's first and last lines are every key's.
    if entity in names.ENTITIES:  # Nor is `max` or 李 a name everywhere.
        return len(value) > 1 and len(utf8(value)) >= 3 and not (value.isalpha() and value.islower())
    return len(utf8(value)) >= (6 if entity == "PHONE_NUMBER" else 3)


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
            if _counts_here(text, start, end, self._values[index][1])
        ]


def _counts_here(text: str, start: int, end: int, entity: str) -> bool:
    """Whether a match counts. A short value must stand by itself, as it would turn up inside others by chance."""
    value = text[start:end]
    if entity in names.ENTITIES:
        if (
            value.isascii()
            and " " not in value
            and _IN_CODE.search(f"{text[max(0, start - 1) : start]}X{text[end : end + 2]}")
        ):
            return False
        opens = starts_word(text, start) or not value[0].isascii()
        return opens and not (is_word_character(text[end : end + 1]) and value[-1].isascii())
    if value.isdigit() and _DECIMALS.match(text, end):
        return False
    if value.isdigit() and len(value) < _LONG_NUMBER:
        return not (_DIGITS_BEFORE.search(text, max(0, start - 2), start) or text[end : end + 1].isdigit())
    if len(value) < _LONG_WORD and value.isascii():
        return starts_word(text, start) and not is_word_character(text[end : end + 1])
    return True


def _without_surrogates(text: str) -> str:
    return text if text.isascii() else utf8(text, "replace").decode()
