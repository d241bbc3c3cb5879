"""Backslash escapes, as C, Python, JavaScript and `printf` share them, and as a shell has them in quotes."""

import re

_ESCAPE = re.compile(
    r"\\(?:x([\da-fA-F]{1,2})|u\{([\da-fA-F]{1,6})\}|u([\da-fA-F]{4})|U([\da-fA-F]{8})|([0-7]{1,3})|(.))", re.S
)
_IN_QUOTES = re.compile(r'\\([$`"\\])')
_NAMED = dict(zip("abefnrtv\n", [*"\a\b\x1b\f\n\r\t\v", ""], strict=True)) | {char: char for char in "\\'\"`$/"}


def unescape(text: str, javascript: bool = False) -> str:
    """JavaScript drops the backslash of an escape that it does not know, and the others keep it."""

    def meaning(escape: re.Match[str]) -> str:
        if (char := escape[6]) is None:
            code = int(escape[5], 8) if escape[5] else int(escape[1] or escape[2] or escape[3] or escape[4], 16)
            return chr(min(code, 0x10FFFF))
        if javascript and (char in "ae" or char not in _NAMED):
            return char
        return _NAMED.get(char, escape[0])

    return _ESCAPE.sub(meaning, text) if "\\" in text else text


def unescape_quoted(text: str) -> str:
    """What stands between a shell's double quotes, where a backslash escapes only four characters."""
    return _IN_QUOTES.sub(r"\1", text)
