"""One request to an upstream, under its timeouts, with every failure as an UpstreamError."""

import asyncio
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from functools import partial
from math import inf
from time import monotonic
from typing import TypeVar

import aiohttp
from aiohttp.http import HttpProcessingError
from xxhash import xxh3_128_hexdigest

from handrail import jsonio
from handrail.dialects.error_text import edited_body
from handrail.dialects.events import BrokenReply
from handrail.dialects.registry import CHAT, MESSAGES
from handrail.errors import BadRequest, FailureKind, UpstreamError
from handrail.proxies import UnusableProxy
from handrail.telemetry.record import Record
from handrail.telemetry.recording import RECORDING, RecordedExchange
from handrail.upstream.clouds import CloudAccess, DecodedBody, NoCredentials
from handrail.upstream.connections import Connections, NoRootCertificates, parsed
from handrail.upstream.credentials import credential_remover
from handrail.upstream.deadline import Deadline
from handrail.upstream.headers import fitted_to
from handrail.upstream.routing import Upstream
from handrail.upstream.stand_in import Answer

T = TypeVar("T")

MAX_REPLY_BYTES = 256 << 20

_RELAYED = (
    *("content-type", "retry-after", "x-should-retry", "x-ratelimit-", "x-request-id", "openai-"),
    *("request-id", "anthropic-", "x-codex-"),
)
_JUST_NOW = 0.5
_MAX_RESENDS = 3
_PROXY_WANTS_PASSWORD = 407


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
    _body: aiohttp.StreamReader | DecodedBody | Answer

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
            self._take_answer(await self._wait(upstream.stand_in(path.partition("?")[0], body)))
        else:
            sent = {**fitted_to(path, upstream, headers), **upstream.headers, "accept-encoding": "identity"}
            if upstream.client_query:
                path = _with_query(path, upstream.url, *upstream.client_query)
            if upstream.cloud:
                await self._send_to_cloud(upstream.cloud, method, path, sent, body)
            else:
                self._take_response(await self._wait(self._deliver(method, upstream.url, path, sent, body)))
        if self._recorded:
            self._recorded.status, self._recorded.content_type = self.status, self.headers.get("content-type", "")

    def _take_answer(self, answer: Answer) -> None:
        self._body, self.status, self.headers = answer, answer.status, {"content-type": answer.content_type}

    def _take_response(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        if response.status == _PROXY_WANTS_PASSWORD and self._connections.proxy_for(self.upstream.url):
            raise self._refused_by_proxy(response.status)
        self._body, self.status, self.headers = response.content, response.status, {}
        for raw_name, value in response.raw_headers:
            if (name := raw_name.decode("latin-1").lower()).startswith(_RELAYED):
                self.headers[name] = value.decode("latin-1")

    async def _send_to_cloud(
        self, cloud: CloudAccess, method: str, path: str, headers: dict[str, str], body: bytes
    ) -> None:
        try:
            request = cloud.provider.request(cloud.settings, self.upstream.url, method, path, headers, body)
        except BadRequest as error:  # It stands for the cloud's own refusal, so it is translated and recorded as one.
            dialect = MESSAGES if path.startswith(MESSAGES.path) else CHAT
            self._take_answer(Answer.of(error.status, jsonio.loads(dialect.error_body(error))))
            return
        # The URL is signed as it will be written.
        request = await self._wait(cloud.signed(request._replace(url=str(parsed(request.url)))))
        response = await self._wait(self._deliver(method, request.url, "", request.headers, request.body))
        self._take_response(response)
        if self.status in (401, 403):
            cloud.refused()
        received = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in response.raw_headers}
        if decoder := cloud.provider.decoder(path, self.status, received, self.headers):
            # AWS quotes a request whose signature it refuses, token and all. That is kept out of a recording too.
            remove = credential_remover(self.upstream) if self.status >= 400 else None
            self._body = DecodedBody(response.content, decoder, partial(edited_body, edit=remove) if remove else bytes)

    async def _deliver(
        self, method: str, base: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> aiohttp.ClientResponse:
        """Sends the request, and sends it again if its connection may have been closed just before.

        llama.cpp closes a connection after a stream without saying so, and the next request may have taken it.
        Only that case is sent again: after any other drop, the server may have acted on the request.
        """
        connections, url, started, resends = self._connections, self.upstream.url, monotonic(), 0
        while True:
            try:
                return await connections.request(method, base, path, headers, body, self.upstream.connect_timeout)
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
            return b"" if isinstance(self._body, Answer) else self._body.read_nowait()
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
        except (NoRootCertificates, UnusableProxy) as error:
            raise self._failure("connection", f"could not be reached ({error})", is_unsent=True) from None
        except NoCredentials as error:
            problem = f"was not called, as its cloud gave no credentials ({error})"
            raise self._failure("connection", problem, is_unsent=True) from None
        except aiohttp.ClientHttpProxyError as error:
            raise self._refused_by_proxy(error.status) from None
        except BrokenReply as error:
            raise self._failure("server_error", str(error)) from None
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            problem = "dropped the connection" if self.status else "could not be reached"
            cause = type(getattr(error, "os_error", error)).__name__  # Such as ConnectionRefusedError.
            cause += ", at its forward proxy" * isinstance(error, aiohttp.ClientProxyConnectionError)
            is_unsent = isinstance(error, aiohttp.ClientConnectorError)
            raise self._failure("connection", f"{problem} ({cause})", is_unsent=is_unsent) from None
        finally:
            timer.waiter = None
            if self._record:
                self._record.waited += monotonic() - now

    def _refused_by_proxy(self, status: int) -> UpstreamError:
        problem = f"could not be reached (its forward proxy answered {status})"
        return self._failure("connection", problem, is_unsent=True)

    def _failure(self, kind: FailureKind, problem: str, *, is_unsent: bool = False) -> UpstreamError:
        error = UpstreamError(self.upstream.name, kind, problem)
        error.is_unsent = is_unsent
        if self._recorded:
            self._recorded.failure = "unsent" if is_unsent else kind
        return error


def _with_query(path: str, base: str, clients_path: str, query: str) -> str:
    """`path` with the client's query, if it is the path that the client called. A name that we set is left out."""
    route, _, own = path.partition("?")
    if route != clients_path:
        return path
    taken = {each.partition("=")[0] for each in f"{own}&{base.partition('?')[2]}".split("&")}
    added = (each for each in query.split("&") if each.partition("=")[0] not in taken)
    return f"{route}?{'&'.join(filter(None, (own, *added)))}"
