"""One request to an upstream, under its timeouts, with every failure as an UpstreamError."""

import asyncio
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from math import inf
from time import monotonic
from typing import TypeVar

import aiohttp
from aiohttp.http import HttpProcessingError
from xxhash import xxh3_128_hexdigest

from handrail.errors import FailureKind, UpstreamError
from handrail.telemetry.record import Record
from handrail.telemetry.recording import RECORDING, RecordedExchange
from handrail.upstream.connections import Connections, NoRootCertificates
from handrail.upstream.deadline import Deadline
from handrail.upstream.routing import Upstream
from handrail.upstream.stand_in import Answer

T = TypeVar("T")

MAX_REPLY_BYTES = 256 << 20

_RELAYED = (
    *("content-type", "retry-after", "x-should-retry", "x-ratelimit-", "x-request-id", "openai-"),
    *("request-id", "anthropic-"),
)
_JUST_NOW = 0.5
_MAX_RESENDS = 3


class Client:
    """One pool of connections, which outlives policy reloads."""

    def __init__(self) -> None:
        self._connections = Connections()

    def exchange(self, upstream: Upstream, record: Record | None = None, *, stream: bool = False) -> "Exchange":
        """A new exchange with `upstream`. The time that it waits is added to `record`."""
        return Exchange(upstream, self._connections, record, stream)

    async def close(self) -> None:
        await self._connections.close()


class Exchange:
    """One request to an upstream, and its reply. The caller must close it."""

    headers: dict[str, str]
    _body: aiohttp.StreamReader | Answer

    def __init__(self, upstream: Upstream, connections: Connections, record: Record | None, stream: bool) -> None:
        self.upstream = upstream
        self.status = 0
        self._connections = connections
        self._record = record
        self._stream = stream
        self._timer = Deadline()
        self._response: aiohttp.ClientResponse | None = None
        self._received = 0
        self._max_bytes = MAX_REPLY_BYTES
        self._has_content = False
        self._recording = RECORDING.get()
        self._recorded: RecordedExchange | None = None
        now = monotonic()
        self._deadline = now + upstream.timeout
        self._first_token_deadline = now + upstream.first_token_timeout if stream else self._deadline

    async def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes = b"") -> None:
        """Sends the request and waits for the reply's headers. In `path`, `/v1` or "" stands for the upstream's URL."""
        upstream = self.upstream
        if self._recording:
            self._recorded = self._recording.begin(upstream.name, xxh3_128_hexdigest(body))
        if upstream.stand_in:
            self._body = answer = await self._wait(upstream.stand_in(path.partition("?")[0], body))
            self.status, self.headers = answer.status, {"content-type": answer.content_type}
        else:
            headers = {**headers, **upstream.headers, "accept-encoding": "identity"}
            self._response = response = await self._wait(self._deliver(method, path, headers, body))
            self._body, self.status, self.headers = response.content, response.status, {}
            for raw_name, value in response.raw_headers:
                if (name := raw_name.decode("latin-1").lower()).startswith(_RELAYED):
                    self.headers[name] = value.decode("latin-1")
        if self._recorded:
            self._recorded.status, self._recorded.content_type = self.status, self.headers.get("content-type", "")

    async def _deliver(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> aiohttp.ClientResponse:
        """Sends the request, and sends it again if its connection may have been closed just before.

        llama.cpp closes a connection after a stream without saying so, and the next request may have taken it.
        Only that case is sent again: after any other drop, the server may have acted on the request.
        """
        connections, url, started, resends = self._connections, self.upstream.url, monotonic(), 0
        while True:
            try:
                return await connections.request(method, url, path, headers, body, self.upstream.connect_timeout)
            except (aiohttp.ClientConnectorError, TimeoutError):
                raise
            except aiohttp.ClientConnectionError:
                earliest = min(started, connections.last_streamed.get(url, -inf))
                if monotonic() - earliest > _JUST_NOW or resends == _MAX_RESENDS:
                    raise
                resends += 1

    def content_began(self) -> None:
        """Notes that content has arrived, so that `idle_timeout` applies instead of `first_token_timeout`."""
        self._has_content = True

    async def read(self) -> bytes:
        """The next bytes, or none at the end."""
        chunk = b"" if self._body.at_eof() else await self._wait(self._body.readany())
        if self._stream and chunk:
            self._connections.last_streamed[self.upstream.url] = monotonic()
        if self._recording and self._recorded:
            self._recording.add(self._recorded, chunk)
        self._received += len(chunk)
        if self._received > self._max_bytes:
            raise UpstreamError(self.upstream.name, "server_error", f"sent over {self._max_bytes >> 20} MB")
        return chunk

    async def read_all(self, max_bytes: int = MAX_REPLY_BYTES) -> bytes:
        self._max_bytes = max_bytes
        chunks = []
        while chunk := await self.read():
            chunks.append(chunk)
        return b"".join(chunks)

    def arrived(self) -> bytes:
        """What has come and is still unread, without waiting for more."""
        with suppress(aiohttp.ClientError, HttpProcessingError, OSError, RuntimeError):
            return self._body.read_nowait() if isinstance(self._body, aiohttp.StreamReader) else b""
        return b""

    async def drain(self) -> None:
        """Wait briefly for the end of a finished reply, since only then can its connection be used again."""
        self._deadline = monotonic() + 0.2
        with suppress(UpstreamError):
            await self.read()

    def close(self) -> None:
        self._timer.clear()
        if self._response is not None:
            self._response.release()  # This closes the connection, unless the body has ended.

    async def _wait(self, step: Awaitable[T]) -> T:
        now, timer = monotonic(), self._timer
        next_due = now + self.upstream.idle_timeout if self._has_content else self._first_token_deadline
        timer.watch(min(next_due, self._deadline))
        try:
            return await step
        except asyncio.CancelledError:
            if not timer.caused_cancellation():
                raise
            limit = "idle_timeout" if self._has_content else "first_token_timeout"
            limit = "timeout" if self._deadline <= next_due else limit
            raise self._failure("timeout", f"timed out ({limit})") from None
        except aiohttp.ConnectionTimeoutError:
            raise self._failure("timeout", "timed out (connect_timeout)", is_unsent=True) from None
        except NoRootCertificates as error:
            raise self._failure("connection", f"could not be reached ({error})", is_unsent=True) from None
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            problem = "dropped the connection" if self.status else "could not be reached"
            cause = type(getattr(error, "os_error", error)).__name__  # Such as ConnectionRefusedError.
            is_unsent = isinstance(error, aiohttp.ClientConnectorError)
            raise self._failure("connection", f"{problem} ({cause})", is_unsent=is_unsent) from None
        finally:
            timer.waiter = None
            if self._record:
                self._record.waited += monotonic() - now

    def _failure(self, kind: FailureKind, problem: str, *, is_unsent: bool = False) -> UpstreamError:
        error = UpstreamError(self.upstream.name, kind, problem)
        error.is_unsent = is_unsent
        if self._recorded:
            self._recorded.failure = "unsent" if is_unsent else kind
        return error
