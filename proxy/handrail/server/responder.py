"""Writes one response, straight to ASGI: Starlette's streaming response mishandles a client that leaves.

A stream's headers wait for its first bytes, so that until then a failure can still have its own status.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from time import monotonic

from starlette.types import Send

from handrail import jsonio
from handrail.dialects.base import Writer
from handrail.dialects.frames import error_in
from handrail.errors import HandrailError, UpstreamError
from handrail.server.connection import ClientConnection
from handrail.telemetry.record import Record

_JSON = {"content-type": "application/json"}
_STREAM = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


class Responder:
    def __init__(self, send: Send, connection: ClientConnection, record: Record) -> None:
        self.reply_headers: Mapping[str, str] = {}
        self.status: int | None = None
        self.finished = False
        self._send = send
        self._connection = connection
        self._record = record
        self._writer: Writer | None = None
        self._deferred = b""
        self._is_padded = False  # It is a whole reply, of which only spaces may have gone out.
        self._timer: asyncio.TimerHandle | None = None
        self._keeping_alive: asyncio.Task[None] | None = None
        self._last_write = monotonic()

    async def whole(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        self.stop()
        self._deferred = b""
        if self.status is None:
            self._connection.hold_head()
            await self.start(status, {**_JSON, **headers, "content-length": str(len(body))})
        await self.write(body, last=True)

    def start(self, status: int, headers: Mapping[str, str]) -> Awaitable[None]:
        self.status = status
        own = {"x-handrail-request-id": self._record.id}
        if status == 200 and (action := self._record.action):
            own["x-handrail-action"] = action
        encoded = [(name.encode(), value.encode("latin-1")) for name, value in {**own, **headers}.items()]
        return self._send({"type": "http.response.start", "status": status, "headers": encoded})

    def defer(self, data: bytes) -> None:
        """Keeps `data` back until the next write. It is never sent if a failure comes first."""
        self._deferred += data

    async def write(self, data: bytes, *, last: bool = False) -> None:
        if self.status is None:
            self._connection.hold_head()
            await self.start(200, {**self.reply_headers, **(_STREAM if self._writer else _JSON)})
        if self._deferred:
            data, self._deferred = self._deferred + data, b""
        self._last_write = monotonic()
        if last:
            self.stop()
            self.finished = True
            self._record.answered(self.status or 200)
        await self._send({"type": "http.response.body", "body": data, "more_body": not last})

    async def fail(self, error: HandrailError, error_body: Callable[[HandrailError], bytes]) -> None:
        self._record.error, self._record.failed_with = error.code, error.status
        answer = error.answer if isinstance(error, UpstreamError) else None
        final = {"x-should-retry": "false"} if self._record.has_acted else {}  # An SDK's retry would run it again.
        if self.status is None and answer:
            await self.whole(answer.status, {**answer.headers, **final}, answer.body)
        elif self.status is None:
            await self.whole(error.status, {**error.headers, **final}, error_body(error))
        elif self._writer and not self.finished:
            await self.write(self._writer.error(answer.payload if answer else error_body(error)), last=True)
        elif self._is_padded and not self.finished:
            body = error_body(error)
            await self.write(_with_upstream_error(body, answer.payload) if answer else body, last=True)
        # Any other body has no form for an error. It is left unfinished, and the server drops the connection.

    def keep_alive(self, writer: Writer, interval: float) -> None:
        """Makes this response a stream that is never silent for longer than `interval`."""
        self._writer = writer
        self._tick(interval)

    def keep_waiting(self, interval: float) -> None:
        """Keeps a whole reply alive while it waits for a person, with the spaces that JSON allows before it."""
        if self._timer is None:
            self._is_padded = True
            self._last_write = monotonic()
            self._tick(interval)

    def _tick(self, interval: float) -> None:
        silent_for = monotonic() - self._last_write
        if silent_for >= interval and (self._keeping_alive is None or self._keeping_alive.done()):
            self._keeping_alive = asyncio.create_task(self._write_keep_alive())
        wait = interval - silent_for if silent_for < interval else interval
        self._timer = asyncio.get_running_loop().call_later(max(wait, 0.005), self._tick, interval)

    async def _write_keep_alive(self) -> None:
        """Writes a keep-alive. It is made only now, since it takes the stream's next sequence number."""
        await self.write(self._writer.keep_alive() if self._writer else b" ")

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
            if self._keeping_alive:
                self._keeping_alive.cancel()
            self._timer = self._keeping_alive = None


def _with_upstream_error(body: bytes, payload: bytes) -> bytes:
    """Our error body, with the upstream's own words. Its body could be HTML, or JSON that passes for a reply."""
    ours = jsonio.loads(body)
    theirs = {name: value for name, value in error_in(payload).items() if value}
    return jsonio.dumps({**ours, "error": {**ours["error"], **theirs}})
