"""Tells whether a match lies inside a file in base64, where any label or prefix turns up by chance."""

import re
import string

from handrail.detect.rules import CONTEXT
from handrail.detect.source import Source
from handrail.detect.structure.randomness import share_in_words

_ALPHABETS = f"{string.ascii_letters}{string.digits}+/_-"
_RUN = re.compile(f"[{_ALPHABETS}]*")
_IN_ONE_ALPHABET = re.compile(r"[A-Za-z0-9+/]*=*|[A-Za-z0-9_-]*=*")
_SHORTEST_LINE = 60  # Encoders wrap at 60, 64 or 76 characters.

# A path with random ids in it looks like base64, up to its last words.
_KEY_OF_VALUE = re.compile(r"""(?:\A|/)[A-Za-z_-]{2,64}\d{0,2}[\\"'\n]* ?[:=]""")
_LAST_WORD = re.compile(r"[/+][a-z]{4,}[/+]?\Z")
_LEAST_OF_EACH_CASE = 6  # Hashes and UUIDs have only one.

_JOINTS = re.compile("[/_-]+")  # Of a path or a name, whose parts may be too short to read as words.
_MOST_IN_WORDS = 0.7  # Random bytes reach this less than once in 100,000 times.


def is_value_in_blob(text: str, start: int, end: int) -> bool:
    """Whether a value only continues base64. One that starts its line does not: it may be in a list of keys."""
    if start < CONTEXT or not _IN_ONE_ALPHABET.fullmatch(text, start - CONTEXT, min(end, start + CONTEXT)):
        return False
    before = text[start - CONTEXT : start]
    in_rarer_case = min(sum(map(str.isupper, before)), sum(map(str.islower, before)))
    return in_rarer_case >= _LEAST_OF_EACH_CASE and not _LAST_WORD.search(before) and _is_noise(before)


def is_label_in_blob(source: Source, start: int, end: int) -> bool:
    """Whether the label at `start` is part of a line of base64, whatever stands in that line's margin."""
    anchor = source.text[start:end]
    if anchor[0] not in _ALPHABETS or not anchor.isascii():
        return False
    before = source.before(start, _SHORTEST_LINE)
    run = before[len(before.rstrip(_ALPHABETS)) :]
    run += source.match(_RUN, start, _SHORTEST_LINE - len(run))[0]
    return len(run) == _SHORTEST_LINE and not _KEY_OF_VALUE.search(anchor) and _is_noise(run)


def _is_noise(run: str) -> bool:
    return share_in_words(run) + 2 * len(_JOINTS.findall(run)) / len(run) < _MOST_IN_WORDS
