"""uvicorn's HTTP protocol, extended to handle clients that stall, endless headers, and `Upgrade: h2c`."""

import asyncio
import re
from collections.abc import Hashable
from time import monotonic

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from handrail.dialects.base import openai_error_body
from handrail.errors import BadRequest
from handrail.server.app import App
from handrail.server.connection import SocketConnection

MAX_HEAD_BYTES = 64 << 10
IDLE_SECONDS = 75  # Longer than a load balancer's usual 60, so that it never reuses a connection as we close it.

_PROGRESS_BYTES = 16 << 10
_SPARE_CONNECTIONS = 256
# Java's HttpClient and `curl --http2` send this offer, and uvicorn's parser then drops the request's body.
_H2C_OFFER = re.compile(rb"\r\nupgrade:[ \t]*h2c[ \t]*(?=\r\n)", re.IGNORECASE)


class Protocol(HttpToolsProtocol):
    app: App
    _unparsed = 0  # Bytes since the last that were part of a body, or ended a head.
    _requests = 0
    _body_bytes = 0
    _resumes = 0
    _last_progress: Hashable = None
    _waiting_since = 0.0
    _timer: asyncio.TimerHandle
    _connection: SocketConnection

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._connection = SocketConnection(transport)
        self._check_progress()
        idle = self.app.idle_connections
        idle[self] = self.transport
        # The oldest makes room, or connections that say nothing could keep everyone else out.
        if len(self.connections) > 2 * self.app.options.max_in_flight + _SPARE_CONNECTIONS:
            oldest = next(iter(idle))
            assert isinstance(oldest, Protocol)
            oldest._abort("connections")

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self.app.idle_connections.pop(self, None)
        super().connection_lost(exc)
        self._connection.notify_lost()

    def data_received(self, data: bytes) -> None:
        starts_request = self.cycle is None or (self.cycle.response_complete and not self.cycle.more_body)
        if starts_request and data.find(b"h2c", 0, 8192) >= 0:
            head, blank, body = data.partition(b"\r\n\r\n")
            data = _H2C_OFFER.sub(b"", head + blank) + body
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > MAX_HEAD_BYTES:
            error = BadRequest(f"The headers are over {MAX_HEAD_BYTES} bytes.", "headers_too_large", 431)
            self._abort("headers", error)

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        self._requests += 1
        self.app.idle_connections.pop(self, None)
        self._connection.attach(self.scope)  # type: ignore[arg-type]
        super().on_headers_complete()
        self.cycle.transport = self._connection  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        self._body_bytes += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if self.flow.read_paused and not self.pipeline:  # Only a socket that is read shows that its client has left.
            self.flow.resume_reading()

    def on_response_complete(self) -> None:
        if self.cycle.response_complete and self in self.connections:
            self.app.idle_connections[self] = self.transport
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._resumes += 1
        super().resume_writing()

    def _check_progress(self) -> None:
        timeout, progress, now = self.app.options.client_timeout, self._progress(), monotonic()
        self._timer = self.loop.call_later(timeout / 4, self._check_progress)
        if progress is None or progress != self._last_progress:
            self._last_progress, self._waiting_since = progress, now
        elif now - self._waiting_since >= timeout:
            slow = BadRequest(f"The request stalled for {timeout:g} s (client_timeout).", "client_timeout", 408)
            self._abort("client_timeout", None if self.transport.get_write_buffer_size() else slow)

    def _progress(self) -> Hashable:
        """A value that changes when the client makes progress, or None if we are not waiting for the client."""
        if unsent := self.transport.get_write_buffer_size():
            return "reading", self._resumes, unsent // _PROGRESS_BYTES
        if self.cycle is None or self.cycle.response_complete:
            return None if self.timeout_keep_alive_task else ("head", self._requests)
        if self.cycle.more_body and not self.flow.read_paused:
            return "body", self._requests, self._body_bytes // _PROGRESS_BYTES
        return None

    def _abort(self, reason: str, error: BadRequest | None = None) -> None:
        self.app.metrics.shed(reason).inc()
        self.app.idle_connections.pop(self, None)
        is_answering = self.cycle is not None and self.cycle.response_started and not self.cycle.response_complete
        if error and not (is_answering or self.transport.is_closing()):
            body = openai_error_body(error)
            head = b"HTTP/1.1 %d \r\ncontent-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
            self.transport.write(head % (error.status, len(body)) + body)
        self.transport.abort()
