"""Limits the requests and bytes that one worker holds, and drains them at shutdown."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from types import FrameType
from typing import Protocol

from handrail.errors import HandrailError
from handrail.policy.schema import PolicyFile
from handrail.telemetry import log
from handrail.telemetry.metrics import Metrics

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Interruptible(Protocol):
    def interrupt(self, error: HandrailError) -> None: ...


class Admission:
    def __init__(
        self, options: Callable[[], PolicyFile], metrics: Metrics, is_sending: Callable[[], bool] = bool
    ) -> None:
        """`is_sending` says whether a finished reply has yet to reach its client."""
        self._is_sending = is_sending
        self.is_draining = False
        self._options = options
        self._metrics = metrics
        self._bodies: dict[Interruptible, int] = {}  # The bytes that each request in flight has sent.
        self._buffered = 0
        self._drain: asyncio.Task[None] | None = None

    def admit(self, request: Interruptible) -> None:
        if self.is_draining:
            raise _shutting_down()
        if len(self._bodies) >= self._options().max_in_flight:
            raise self._overloaded("max_in_flight")
        self._bodies[request] = 0
        self._metrics.in_flight.inc()

    def buffer(self, request: Interruptible, size: int) -> None:
        """Counts body bytes against `max_buffered`. A lone request may exceed it, so `max_body` always holds."""
        if self._buffered + size > self._options().max_buffered and self._buffered > self._bodies[request]:
            raise self._overloaded("max_buffered")
        self._bodies[request] += size
        self._buffered += size

    def release(self, request: Interruptible) -> None:
        if request in self._bodies:
            self._buffered -= self._bodies.pop(request)
            self._metrics.in_flight.dec()

    def _overloaded(self, limit: str) -> HandrailError:
        self._metrics.shed(limit).inc()
        message = f"Handrail is at its {limit}. Try again shortly."
        return HandrailError(503, "server_error", "overloaded", message, {"retry-after": "1"})

    @contextmanager
    def draining_on_signal(self) -> Iterator[None]:
        """Drains requests before uvicorn gets a stop signal: it would stop listening, and cut streams with no error."""
        loop = asyncio.get_running_loop()

        def on_signal(number: int, frame: FrameType | None) -> None:
            def stop() -> None:
                if callable(handler := previous[signal.Signals(number)]):
                    handler(number, None)

            loop.call_soon_threadsafe(self._begin_drain, stop, number == signal.SIGINT)

        is_main = threading.current_thread() is threading.main_thread()
        previous = {each: signal.signal(each, on_signal) for each in STOP_SIGNALS if is_main}
        try:
            yield
        finally:
            for each, handler in previous.items():
                signal.signal(each, handler)

    def _begin_drain(self, stop: Callable[[], None], is_sigint: bool) -> None:
        if self._drain is None:
            self.is_draining = True
            self._drain = asyncio.create_task(self._drain_requests(stop))
        elif is_sigint:
            self._is_sending = bool
            self._interrupt_all()

    async def _drain_requests(self, stop: Callable[[], None]) -> None:
        timeout = self._options().drain_timeout
        log.info("draining", in_flight=len(self._bodies), drain_timeout=timeout)
        deadline = monotonic() + timeout
        while (self._bodies or self._is_sending()) and monotonic() < deadline:
            await asyncio.sleep(0.05)
        self._interrupt_all()
        stop()

    def _interrupt_all(self) -> None:
        for request in self._bodies:
            request.interrupt(_shutting_down())


def _shutting_down() -> HandrailError:
    message = "Handrail is shutting down. Send the request again."
    return HandrailError(503, "server_error", "shutting_down", message, {"retry-after": "1", "connection": "close"})
