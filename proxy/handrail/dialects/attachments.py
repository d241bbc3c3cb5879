"""Finds the files that a request carries inline, and opens those that hold text."""

import re
from base64 import b64encode
from binascii import a2b_base64
from collections.abc import Callable, Iterator
from urllib.parse import quote_from_bytes, unquote, unquote_to_bytes

from handrail.dialects.charsets import decoded, is_text
from handrail.dialects.parts import Role, mapping, string
from handrail.frozen import Frozen
from handrail.jsonio import Json, Path, utf8

_LISTS_OF_BLOCKS = ("content", "output")
_HOLDERS = (*_LISTS_OF_BLOCKS, "source", "file", "document", "resource", "inline_data", "inlineData")
_FILE_KEYS = ("file_data", "fileData", "base64")
_DATA_KEYS = ("data", "blob", "bytes")
_URL_ENDINGS = ("url", "Url", "uri", "file_id")  # LiteLLM takes a URL for an id.
_TYPE_KEYS = ("media_type", "mime_type", "mediaType", "mimeType", "format")

# What stands before the comma is not scanned, so it must be a media type, with or without parameters, or base64's tag.
_DATA_URL = re.compile(r"\s*data:([^,]{0,1024}base64\s*|\s*(?:[a-z][\w./+*-]*\s*)?(?:;[^,]{0,1024})?),", re.IGNORECASE)
_CHARSET = re.compile(r";\s*charset\s*=\s*[\"']?([\w.:-]+)")
_TEXT_TYPE = re.compile(r"text/|image/svg|application/[^;]*(?:json|jsonl|xml|yaml|toml|csv|sql)\s*(?:;|$)")
# Browsers send a TypeScript file as video/mp2t.
_BINARY_TYPE = re.compile(r"image/(?!svg)|audio/|video/(?!mp2t)|application/pdf")
_BASE64 = re.compile(r"(?:[\w+/=\r\n\t -]|%[02-3][0ABDFabdf])*+(?:%[02-3]?)?", re.ASCII)
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[\w+/=-]", bytes([byte])))
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_SAMPLE = 4096


class TextFile(Frozen):
    text: str
    written: Callable[[str], str]  # Gives the field's value for an edited text.


class Attachment(Frozen):
    """A file in a field of a part, as base64 or a data URL."""

    path: Path
    role: Role
    data: str
    media_type: str  # From the field beside it.

    @property
    def block(self) -> Path:
        """The path of its block, or () if that is not in a list of blocks."""
        end = max((at + 2 for at, key in enumerate(self.path[:-1]) if key in _LISTS_OF_BLOCKS), default=0)
        return self.path[:end] if end and type(self.path[end - 1]) is int else ()

    @property
    def is_url(self) -> bool:
        return _DATA_URL.match(self.data) is not None

    def opened(self) -> TextFile | None:
        """The file's text, or None if it is binary.

        Clients often send a wrong type or none, such as Excel's for a CSV. The first bytes then decide.
        """
        url = _DATA_URL.match(self.data)
        prefix = url[0] if url else ""
        declared = (url[1] if url else self.media_type).strip().lower()
        sample = self.data[len(prefix) : len(prefix) + _SAMPLE]
        is_base64 = not url or declared.endswith("base64")
        if is_base64 and not _BASE64.fullmatch(sample):  # The client forgot to encode it.
            return TextFile(self.data[len(prefix) :], prefix.__add__)
        unpack = _from_base64 if is_base64 else _from_percents
        if _BINARY_TYPE.match(declared):
            return None
        charset = named[1] if (named := _CHARSET.search(declared)) else ""
        if not (charset or _TEXT_TYPE.match(declared) or is_text(unpack(sample))):
            return None
        text, encode = decoded(unpack(self.data[len(prefix) :]), charset)
        pack = _to_base64 if is_base64 else quote_from_bytes
        return TextFile(text, lambda new: prefix + pack(encode(new)))


def attachments_in(value: Json, path: Path, role: Role) -> Iterator[Attachment]:
    """The attachments in a message, a block or a list of blocks."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from attachments_in(item, (*path, index), role)
    elif isinstance(value, dict):
        kind = string(value.get("type"))
        role = "tool" if kind.endswith("tool_result") else role
        for key, item in value.items():
            if isinstance(item, str):
                if not kind.endswith("text") and (key in _FILE_KEYS or key in _DATA_KEYS or key.endswith(_URL_ENDINGS)):
                    declared = next((string(value[name]) for name in _TYPE_KEYS if name in value), "")
                    is_file = kind in ("base64", "file") or "/" in declared or _is_file_object(path)
                    if key in _FILE_KEYS or (key in _DATA_KEYS and is_file) or _DATA_URL.match(item):
                        yield Attachment((*path, key), role, item, declared)
            elif key in _HOLDERS or key.endswith(_URL_ENDINGS):
                yield from attachments_in(item, (*path, key), role)
            elif key == "variables":  # Those of a stored prompt.
                for name, variable in mapping(item).items():
                    yield from attachments_in(variable, (*path, key, name), role)


def _is_file_object(path: Path) -> bool:
    return path[-1:] in (("file",), ("resource",)) or path[-2:] == ("document", "source")


def _from_base64(payload: str) -> bytes:
    """Decodes as the most lenient server would: wrapped, unpadded, URL-safe, or encoded piece by piece."""
    letters = utf8(unquote(payload)).translate(_FROM_URL_SAFE, _NOT_BASE64)
    pieces = (piece[:-1] if len(piece) % 4 == 1 else piece for piece in letters.split(b"=") if piece)
    return b"".join(a2b_base64(piece + b"==") for piece in pieces)


def _to_base64(data: bytes) -> str:
    return b64encode(data).decode()


def _from_percents(payload: str) -> bytes:
    return unquote_to_bytes(utf8(payload))
