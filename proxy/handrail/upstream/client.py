"""The seam around the HTTP client: httpx's types on aiohttp's transport, which costs a third of httpx's own.

The transport is called directly, so no redirect is followed and no cookie is kept.
"""

from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import suppress
from functools import lru_cache
from math import inf
from time import monotonic
from typing import TypeVar

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError
from httpx_aiohttp import AiohttpTransport
from xxhash import xxh3_128_hexdigest

from handrail.errors import FailureKind, UpstreamError
from handrail.telemetry.tape import TAPE, Take
from handrail.upstream.alarm import Alarm
from handrail.upstream.routing import Upstream

T = TypeVar("T")

MAX_REPLY_BYTES = 256 << 20

_RELAYED = ("content-type", "retry-after", "x-should-retry", "x-ratelimit-", "x-request-id", "openai-")
_RELAYED_FROM_ANTHROPIC = ("request-id", "anthropic-")
_JUST_NOW = 0.5
_MOST_RESENDS = 3


class Client:
    """One pool of connections, which outlives policy reloads."""

    def __init__(self) -> None:
        # uvicorn, and so vLLM, closes idle connections after 5 s. Reusing one just then would fail a call.
        self._transport = AiohttpTransport(limits=httpx.Limits(max_connections=None, keepalive_expiry=4))
        self._last_streamed: dict[str, float] = {}  # By URL.

    def exchange(self, upstream: Upstream, *, stream: bool = False) -> "Exchange":
        return Exchange(upstream, upstream.stand_in or self._transport, stream, self._last_streamed)

    async def close(self) -> None:
        await self._transport.aclose()


class Exchange:
    """One request and its response, under the upstream's timeouts. Whoever makes one must close it."""

    status: int
    headers: dict[str, str]
    _chunks: AsyncIterator[bytes]

    def __init__(
        self, upstream: Upstream, transport: httpx.AsyncBaseTransport, stream: bool, last_streamed: dict[str, float]
    ) -> None:
        self.upstream = upstream
        self.waited = 0.0
        self._transport = transport
        self._stream = stream
        self._last_streamed = last_streamed
        self._response: httpx.Response | None = None
        self._alarm = Alarm()
        self._received = 0
        self._most = MAX_REPLY_BYTES
        self._flowing = False
        self._tape = TAPE.get()
        self._take: Take | None = None
        now = monotonic()
        self._deadline = now + upstream.timeout
        self._first_token_deadline = now + upstream.first_token_timeout if stream else self._deadline

    async def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes = b"") -> None:
        """`path` is as clients know it: `/v1` stands for the upstream's whole URL, as does an empty path."""
        request = httpx.Request(
            method,
            _address(self.upstream.url, path) if path else self.upstream.url,
            headers={**headers, **self.upstream.headers, "accept-encoding": "identity"},
            content=body,
            extensions={"timeout": {"connect": self.upstream.connect_timeout}},
        )
        self._take = self._tape.begin(self.upstream.name, xxh3_128_hexdigest(body)) if self._tape else None
        self._response = response = await self._wait(self._deliver(request))
        self.status = response.status_code
        received = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in response.headers.raw}
        self.headers = {
            name: value for name, value in received.items() if name.startswith(_RELAYED + _RELAYED_FROM_ANTHROPIC)
        }
        if self._take:
            self._take.status, self._take.content_type = self.status, received.get("content-type", "")
        assert isinstance(response.stream, httpx.AsyncByteStream)
        self._chunks = response.aiter_bytes() if "content-encoding" in received else aiter(response.stream)

    async def _deliver(self, request: httpx.Request) -> httpx.Response:
        """llama.cpp closes a connection after a stream without saying so, and the next request may have taken it.

        Only that case is sent again: after any other drop, the server may have acted on the request.
        """
        started = monotonic()
        for _ in range(_MOST_RESENDS):
            try:
                return await self._transport.handle_async_request(request)
            except httpx.ConnectError as error:
                earliest = min(started, self._last_streamed.get(self.upstream.url, -inf))
                if monotonic() - earliest > _JUST_NOW or isinstance(error.__cause__, aiohttp.ClientConnectorError):
                    raise
        return await self._transport.handle_async_request(request)

    def content_began(self) -> None:
        """From here on, `idle_timeout` applies instead of `first_token_timeout`."""
        self._flowing = True

    async def read(self) -> bytes:
        """The next bytes, or none at the end."""
        chunk = await self._wait(anext(self._chunks, b""))
        if self._stream and chunk:
            self._last_streamed[self.upstream.url] = monotonic()
        if self._tape and self._take:
            self._tape.add(self._take, chunk)
        self._received += len(chunk)
        if self._received > self._most:
            raise UpstreamError(self.upstream.name, "server_error", f"sent over {self._most >> 20} MB")
        return chunk

    async def read_all(self, most: int = MAX_REPLY_BYTES) -> bytes:
        self._most = most
        chunks = []
        while chunk := await self.read():
            chunks.append(chunk)
        return b"".join(chunks)

    async def drain(self) -> None:
        """Wait briefly for the end of a finished reply, since only then can its connection be used again."""
        self._deadline = monotonic() + 0.2
        with suppress(UpstreamError):
            await self.read()

    async def close(self) -> None:
        self._alarm.clear()
        response, self._response = self._response, None
        if response is not None:
            with suppress(httpx.HTTPError):
                await response.aclose()

    async def _wait(self, step: Awaitable[T]) -> T:
        now = monotonic()
        next_due = now + self.upstream.idle_timeout if self._flowing else self._first_token_deadline
        try:
            return await self._alarm.wait(step, min(next_due, self._deadline))
        except TimeoutError:
            limit = "idle_timeout" if self._flowing else "first_token_timeout"
            limit = "timeout" if self._deadline <= next_due else limit
            raise self._broken("timeout", f"timed out ({limit})") from None
        except httpx.TimeoutException:
            raise self._broken("timeout", "timed out (connect_timeout)", is_unsent=True) from None
        except (httpx.HTTPError, aiohttp.ClientError, HttpProcessingError) as error:
            problem = "dropped the connection" if self._response else "could not be reached"
            reason = error.__cause__ or error
            cause = type(getattr(reason, "os_error", reason)).__name__  # Such as ConnectionRefusedError.
            is_unsent = isinstance(reason, aiohttp.ClientConnectorError)
            raise self._broken("connection", f"{problem} ({cause})", is_unsent=is_unsent) from None
        finally:
            self.waited += monotonic() - now

    def _broken(self, kind: FailureKind, problem: str, *, is_unsent: bool = False) -> UpstreamError:
        error = UpstreamError(self.upstream.name, kind, problem)
        error.is_unsent = is_unsent
        if self._take:
            self._take.failure = "unsent" if is_unsent else kind
        return error


@lru_cache(maxsize=256)
def _address(base: str, path: str) -> httpx.URL:
    base, _, own_query = base.partition("?")
    path, _, query = path.partition("?")
    base = base.rstrip("/")
    url = base + path.removeprefix("/v1") if path.startswith("/v1/") else base.removesuffix("/v1") + path
    query = "&".join(filter(None, (own_query, query)))
    return httpx.URL(f"{url}?{query}" if query else url)
