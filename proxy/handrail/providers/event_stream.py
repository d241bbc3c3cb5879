"""AWS's binary event stream. botocore reads it too, but an upstream with an API key needs no botocore.

A message is its whole length, the length of its headers, a checksum of those two, the headers, the payload, and a
checksum of all before it. Numbers are big-endian, and the checksums are CRC-32.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from handrail.dialects.events import BrokenReply

MAX_MESSAGE_BYTES = 25 << 20  # AWS allows a payload of 24 MB, and 128 kB of headers.

_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
_BYTES, _STRING = 6, 7  # The types of header whose value states its own length.
_VALUE_BYTES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # By the other types.


class Message(NamedTuple):
    headers: dict[str, str]  # Those that are strings.
    payload: bytes


class MessageReader:
    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> Iterator[Message]:
        """The messages that `chunk` completes. An empty chunk is the end."""
        rest = self._rest
        if rest and not chunk:
            raise BrokenReply("ended its stream in the middle of an event")
        rest += chunk
        while len(rest) >= _PRELUDE.size:
            length, headers_length, checksum = _PRELUDE.unpack_from(rest)
            if crc32(rest[: _PRELUDE.size - _CHECKSUM_BYTES]) != checksum:
                raise BrokenReply("sent an event with a wrong checksum")
            if length > MAX_MESSAGE_BYTES:
                raise BrokenReply(f"sent an event of over {MAX_MESSAGE_BYTES >> 20} MB")
            start, end = _PRELUDE.size + headers_length, length - _CHECKSUM_BYTES
            if start > end:
                raise BrokenReply("sent an event that is shorter than its headers")
            if len(rest) < length:
                return
            message = bytes(rest[:length])
            del rest[:length]
            if crc32(message[:end]) != int.from_bytes(message[end:]):
                raise BrokenReply("sent an event with a wrong checksum")
            yield Message(_headers_in(message[_PRELUDE.size : start]), message[start:end])


def _headers_in(data: bytes) -> dict[str, str]:
    headers, at = {}, 0
    try:
        while at < len(data):
            name_end = at + 1 + data[at]
            name, kind, at = data[at + 1 : name_end], data[name_end], name_end + 1
            if kind in (_BYTES, _STRING):
                start, at = at + 2, at + 2 + int.from_bytes(data[at : at + 2])
                if kind == _STRING:
                    headers[name.decode()] = data[start:at].decode()
            else:
                at += _VALUE_BYTES[kind]
    except (LookupError, ValueError):
        at = -1
    if at != len(data):
        raise BrokenReply("sent an event whose headers cannot be read")
    return headers
