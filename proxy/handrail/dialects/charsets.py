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
_BINARY = re.compile(rb"\A\s*%PDF-|[\x00-\x06\x0e-\x19]")


def is_text(start: bytes) -> bool:
    """Whether a file that starts with these bytes is text."""
    return start.startswith(tuple(_MARKS)) or not _BINARY.search(start)


def is_utf8_text(start: bytes) -> bool:
    """As `is_text`, but strict enough to tell base64 from a plain word that was decoded as if it were."""
    try:
        return bool(codecs.getincrementaldecoder("utf-8")().decode(start)) and is_text(start)
    except UnicodeError:
        return False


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
    # Chinese Windows saves GB2312 and names no charset. It keeps ASCII apart, so it also serves for any other.
    name = "utf_8" if _is_mostly_utf8(data) else "gb2312"
    return data.decode(name, "surrogateescape"), lambda new: mark + new.encode(name, "surrogateescape")


def _is_mostly_utf8(data: bytes) -> bool:
    """In another charset, some bytes pass for UTF-8 letters by chance, and would join the value beside them."""
    readable, plain = len(data.decode("utf-8", "ignore")), len(data.decode("ascii", "ignore"))
    return readable - plain >= len(data.decode("utf-8", "surrogateescape")) - readable
