"""Tells whether a match lies inside a file in base64, where any label or prefix turns up by chance."""

import re

from handrail.detect.rules import CONTEXT
from handrail.detect.source import Source
from handrail.detect.structure.randomness import share_in_words

_BASE64 = re.compile(r"[A-Za-z0-9+/]*=*|[A-Za-z0-9_-]*=*")
_LETTERS = re.compile(r"[A-Za-z0-9+/_-]*")
_BREAK = r"\r?\n|(?:\\r)?\\n"
_ACROSS_LINES = re.compile(rf"(?:{_LETTERS.pattern}+(?:{_BREAK})){{0,2}}(?P<line>{_LETTERS.pattern}+)")
_BREAKS = re.compile(_BREAK)
_JOINTS = re.compile("[/_-]+")  # Of a path or a name, whose parts may be too short to read as words.
_MOST_IN_WORDS = 0.7  # Random bytes give 0.2, and over 0.7 less than once in 100,000 times.
_SHORTEST_LINE = 60  # Encoders wrap at 60, 64 or 76 characters.
_LEAST_OF_EACH_CASE = 6  # Hashes and UUIDs have only one, and stand beside real labels.


def is_value_in_blob(text: str, start: int, end: int) -> bool:
    """Whether a value only continues base64. One that starts its line does not: it may be in a list of keys."""
    return start >= CONTEXT and _is_noise(text[start - CONTEXT : min(end, start + CONTEXT)])


def is_label_in_blob(source: Source, start: int) -> bool:
    """Whether the word at `start` is part of a line of base64, with more of it before."""
    before = start >= CONTEXT and _ACROSS_LINES.fullmatch(source.text, start - CONTEXT, start)
    if not (before and _is_noise(_BREAKS.sub("", before[0]))):
        return False
    missing = _SHORTEST_LINE - len(before["line"])
    return missing <= 0 or len(source.match(_LETTERS, start, missing)[0]) == missing


def _is_noise(text: str) -> bool:
    """Whether all of it is base64, and its start is no words."""
    if not _BASE64.fullmatch(text):
        return False
    first = text[:CONTEXT]
    in_rarer_case = min(sum(map(str.isupper, first)), sum(map(str.islower, first)))
    in_words = share_in_words(first) + 2 * len(_JOINTS.findall(first)) / len(first)
    return in_rarer_case >= _LEAST_OF_EACH_CASE and in_words < _MOST_IN_WORDS
