"""Reads a request's body, under the policy's size cap."""

import asyncio
import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Mapping

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from handrail import jsonio
from handrail.errors import BadRequest
from handrail.jsonio import Json

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_COMPRESSED = ("gzip", "x-gzip", "zstd")


async def read_body(
    receive: Receive, headers: Mapping[str, str], limit: int, on_bytes: Callable[[int], object] = int
) -> bytes:
    """The body, decompressed. `on_bytes` is called with the size of each piece held in memory, and may raise."""
    encoding = headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", *_COMPRESSED):
        raise BadRequest("Content-Encoding must be gzip or zstd, or be left out.", "unsupported_encoding", 415)
    _check_size(int(headers.get("content-length") or 0), limit)
    chunks = []
    size = 0
    more = True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        _check_size(size, limit)
        on_bytes(len(chunks[-1]))
        more = message.get("more_body", False)
    body = b"".join(chunks)
    if encoding in _COMPRESSED:
        body = await asyncio.to_thread(_decompress, body, encoding, limit)
        on_bytes(len(body))
    return body


def parse_body(raw: bytes) -> dict[str, Json]:
    try:
        body = jsonio.loads_request(raw)
    except ValueError as error:
        # The parser's words for a repeated key quote it, and a key can be personal data.
        cause = re.sub(r'(?s)Detected duplicate key "(?![a-z_]{1,24}" at).*" at', "duplicate key at", str(error))
        cause = cause.replace("recursion limit exceeded", "nested over 200 levels deep").removeprefix("Detected ")
        raise BadRequest(f"The body is not valid JSON: {cause}.", "invalid_json") from None
    if not isinstance(body, dict):
        raise BadRequest("The body must be a JSON object.", "invalid_json")
    return body


def _check_size(size: int, limit: int, state: str = "") -> None:
    if size > limit:
        raise BadRequest(f"The body is{state} larger than max_body, {limit} bytes.", "body_too_large", 413)


def _decompress(body: bytes, encoding: str, limit: int) -> bytes:
    try:
        with (zstd.open if encoding == "zstd" else gzip.open)(io.BytesIO(body), "rb") as file:
            plain: bytes = file.read(limit + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise BadRequest(f"The body is not valid {encoding}.", "invalid_encoding") from None
    _check_size(len(plain), limit, ", once decompressed,")
    return plain
