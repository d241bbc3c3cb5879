"""What stands before a candidate. In source code and URLs, `\\n` and `%20` separate words as a space does."""

import re

from handrail.detect.rules import CONTEXT

_ESCAPE = r"\\[nrt]|\\u[0-9a-fA-F]{4}|%(?:0[9AaDd]|2[0-27-9BbCcFf]|3[AaDd])"
_ESCAPES = re.compile(_ESCAPE)
_ENDS_IN_ESCAPE = re.compile(f"(?:{_ESCAPE})\\Z")
_LONGEST_ESCAPE = 6
IDEOGRAPHS = re.compile("[\u2e80-\U0010ffff]")


def skip_escape(text: str, start: int, end: int) -> int:
    """Where a candidate really starts, if its first characters are the tail of an escape."""
    nearby = text[max(0, start - _LONGEST_ESCAPE) : start + 1]
    if "\\" not in nearby and "%" not in nearby:
        return start
    for escape in _ESCAPES.finditer(text, max(0, start - _LONGEST_ESCAPE + 1), min(end, start + _LONGEST_ESCAPE)):
        if escape.start() <= start < escape.end():
            return escape.end()
    return start


def is_word_character(char: str) -> bool:
    """Whether it is an ASCII letter or digit. Chinese does not count: it puts no space before a value."""
    return char.isascii() and char.isalnum()


def starts_word(text: str, start: int) -> bool:
    if not is_word_character(text[max(0, start - 1) : start]):
        return True
    return _ENDS_IN_ESCAPE.search(text, max(0, start - _LONGEST_ESCAPE), start) is not None


def before(text: str, start: int) -> str:
    return text[max(0, start - CONTEXT) : start]
