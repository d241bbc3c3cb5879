"""Tells a random key from a name in code, by how much of it could be read aloud."""

import re

_PIECE = re.compile(r"[A-Z]?[a-z]{2,}|(?<![^_.])[A-Z]{2,}(?=\d{0,3}(?![^_.]))")
_VOWEL = re.compile("[aeiouy]")
_CONSONANT = "[b-df-hj-np-tv-xz]"
# Five consonants in a row, or a pair of letters that English all but lacks.
_UNSPEAKABLE = re.compile(
    rf"{_CONSONANT}{{5}}|[jv]{_CONSONANT}(?<!js)|q(?![ul]|$)|z(?![aeiouyz]|$)|[^aeiouyn][xz]|[^aeioubdn]j|[^aeinrs]q"
    r"|aa|ii|uu|yy|iy|uo|wu|uw|iw|ih|uh|yu|[fgkhw][cdgkpv]|^[dgkmnhlrw][bcdfgkmpstvw]"
)
_SLUG_WORD = r"(?:\d?(?:[A-Za-z][a-z]*|[A-Z]+)\d{0,3}|\d+)"
SLUG = re.compile(rf"{_SLUG_WORD}(?:[._:/-]+{_SLUG_WORD})+")
_KEY = re.compile(r"[!-~]{12,}")
_KINDS_OF_CHARACTER = [re.compile(each) for each in ("[a-z]", "[A-Z]", "[0-9]")]
_DIGITS_INSIDE = re.compile(r"\d[a-z]")
_LONG_WORD = 20


def share_in_words(value: str) -> float:
    words = (piece.lower() for piece in _PIECE.findall(value))
    return sum(len(word) for word in words if _can_be_spoken(word)) / len(value)


def _can_be_spoken(word: str) -> bool:
    return bool(_VOWEL.search(word)) and len(_UNSPEAKABLE.findall(word)) <= len(word) // 8


def is_random(value: str) -> bool:
    if not _KEY.fullmatch(value) or SLUG.fullmatch(value):
        return False
    if value.isalnum() and len(value) >= _LONG_WORD and len(_DIGITS_INSIDE.findall(value)) > 2:
        return True
    is_mixed = sum(bool(kind.search(value)) for kind in _KINDS_OF_CHARACTER) > 1
    return (is_mixed or (value.isalpha() and len(value) >= _LONG_WORD)) and share_in_words(value) < 0.5
