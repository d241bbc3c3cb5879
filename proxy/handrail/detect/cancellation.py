"""Stops a scan whose result nobody waits for. A thread cannot be cancelled, so long loops ask whether to go on."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


class ScanCancelled(BaseException):
    """Not an Exception, so that it is never taken for a stage's failure."""


@contextmanager
def cancelling_scans() -> Iterator[None]:
    """Put it around `await asyncio.to_thread(…)`: once the block is left, scans in that thread raise ScanCancelled."""
    token = _abandoned.set(abandoned := Event())
    try:
        yield
    finally:
        abandoned.set()
        _abandoned.reset(token)


def stop_if_cancelled() -> None:
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise ScanCancelled
