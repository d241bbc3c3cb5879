"""Server-sent events, cut into frames that keep their bytes."""

import re
from codecs import BOM_UTF8
from itertools import pairwise

from handrail import jsonio
from handrail.dialects.events import BrokenReply
from handrail.jsonio import Json

MAX_FRAME_BYTES = 32 << 20
DONE = b"data: [DONE]\n\n"

_CR, _LF = b"\r\n"  # As numbers, which `in` and `find` look for faster: part of the savings noted below.
_EVENT_LINE = re.compile(rb"event:.*\n")
_BLANK_LINE = re.compile(rb"(?:\r\n|\n|\r(?!\n)){2}")


class Framer:
    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The frames that `chunk` completes, each with its blank line."""
        if self._rest:
            searched = max(0, len(self._rest) - 3)
            self._rest += chunk
            if len(self._rest) > MAX_FRAME_BYTES:
                raise BrokenReply(f"sent an event of over {MAX_FRAME_BYTES >> 20} MB")
            if not _BLANK_LINE.search(self._rest, searched):
                return []
            chunk = bytes(self._rest)
        if _CR in chunk:
            ends = [0, *(blank.end() for blank in _BLANK_LINE.finditer(chunk))]
            frames, rest = [chunk[start:end] for start, end in pairwise(ends)], chunk[ends[-1] :]
        else:  # Splitting without the regex saves 20% of `burst`.
            *frames, rest = chunk.split(b"\n\n")
            frames = [each + b"\n\n" for each in frames]
        self._rest[:] = rest
        return frames

    @property
    def rest(self) -> bytes:
        return bytes(self._rest)


def data_of(raw: bytes) -> bytes:
    """The frame's data. It is empty if there is none, as in a comment."""
    head, _, line = raw.partition(b"data: ")
    if line.find(_LF) == len(line) - 2 and _CR not in raw and (not head or _EVENT_LINE.fullmatch(head)):
        return line.strip()  # One line of data, perhaps after the event's name. This shortcut saves 4% of `burst`.
    return b"\n".join(line[5:] for line in _lines(raw) if line.startswith(b"data:")).strip()


def name_of(raw: bytes) -> bytes:
    """The frame's event name. It is empty if there is none."""
    return next((line[6:].strip() for line in reversed(_lines(raw)) if line.startswith(b"event:")), b"")


def frame(data: Json) -> bytes:
    return b"data: %b\n\n" % jsonio.dumps(data)


def typed_frame(data: Json) -> bytes:
    """A frame with an `event` line that names the data's type. Anthropic's SDK ignores data without one."""
    kind = data.get("type")
    return b"event: %b\n%b" % (jsonio.dumps(kind)[1:-1], frame(data)) if isinstance(kind, str) else frame(data)


def with_data(raw: bytes, data: Json) -> bytes:
    """`raw` with other data, and with its other fields as they were."""
    others = b""
    if raw.find(_LF) != len(raw) - 2 or _CR in raw:  # Skipping this for a one-line frame saves up to 2.5% of `burst`.
        # Clients skip a line that starts with a BOM, but would read it once it came first.
        others = b"".join([line + b"\n" for line in _lines(raw) if line and not line.startswith((b"data:", BOM_UTF8))])
    return b"%bdata: %b\n\n" % (others, jsonio.dumps(data))


def _lines(raw: bytes) -> list[bytes]:
    return raw.removeprefix(BOM_UTF8).splitlines()
