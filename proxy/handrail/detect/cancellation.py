"""Stops a scan whose result nobody waits for. A thread cannot be cancelled, so long loops ask whether to go on."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


class ScanCancelled(BaseException):
    """Ends a cancelled scan. It is not an Exception, so that it is never taken for a stage's failure."""


@contextmanager
def cancelling_scans() -> Iterator[None]:
    """Makes scans raise ScanCancelled once the block is left. Put it around `await asyncio.to_thread(…)`."""
    token = _cancelled.set(cancelled := Event())
    try:
        yield
    finally:
        cancelled.set()
        _cancelled.reset(token)


def stop_if_cancelled() -> None:
    if (cancelled := _cancelled.get()) and cancelled.is_set():
        raise ScanCancelled
