"""Reads a file's bytes as text, in such a way that what is not edited can be written back exactly."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from encodings import normalize_encoding
from encodings.aliases import aliases

Encode = Callable[[str], bytes]

# UTF-32's first mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf_32_le",
    codecs.BOM_UTF32_BE: "utf_32_be",
    codecs.BOM_UTF16_LE: "utf_16_le",
    codecs.BOM_UTF16_BE: "utf_16_be",
    codecs.BOM_UTF8: "utf_8",
}
# Codecs that have an alias. That leaves out those that are no charset and can be slow, such as punycode.
_CHARSETS = frozenset(aliases.values()) - {"ascii", "utf_8"}
_COMMON_CHINESE = re.compile(rb"[\xa1-\xd7][\xa1-\xfe]")  # Small Latin and Cyrillic letters lie above its first byte.
_BINARY = re.compile(rb"\A\s*%PDF-|[\x00-\x06\x0e-\x19]")


def is_text(start: bytes) -> bool:
    """Whether a file that starts with these bytes is text."""
    return start.startswith(tuple(_MARKS)) or not _BINARY.search(start)


def decoded(data: bytes, charset: str) -> tuple[str, Encode]:
    """The text, by its byte order mark or else by `charset`, and the function that turns it back into bytes."""
    mark = next((each for each in _MARKS if data.startswith(each)), b"")
    name = _MARKS[mark] if mark else normalize_encoding(charset)
    name, data = aliases.get(name, name), data[len(mark) :]
    if name in ("utf_16", "utf_32"):
        name += "_be" if data.startswith(b"\0") else "_le"
    if name in _CHARSETS:
        is_wide = name.startswith(("utf_16", "utf_32"))
        whole = len(data) - (len(data) % len(" ".encode(name)) if is_wide else 0)  # It may have been cut short.
        with suppress(UnicodeError, LookupError):
            errors = "surrogatepass" if is_wide else "backslashreplace"
            text, rest = data[:whole].decode(name, errors), data[whole:]
            if text.encode(name, errors) + rest == data:
                return text, lambda new: mark + new.encode(name, errors) + rest
    name = _undeclared_charset(data)
    return data.decode(name, "surrogateescape"), lambda new: mark + new.encode(name, "surrogateescape")


def _undeclared_charset(data: bytes) -> str:
    """The charset in which labels can be read. A wrong one would join bytes to the value beside them, or cut it."""
    beyond_ascii = len(data) - len(data.decode("ascii", "ignore"))
    unreadable = len(data) - len(data.decode("utf-8", "ignore").encode())
    if 3 * unreadable <= beyond_ascii:
        return "utf_8"
    # Chinese Windows names no charset.
    return "gb2312" if 3 * len(_COMMON_CHINESE.findall(data)) > beyond_ascii else "ascii"
