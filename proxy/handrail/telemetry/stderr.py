"""Standard error, written by a thread, so that a reader that stalls holds up nobody.

The descriptor itself stays blocking: that mode is shared with the shell and with every other process that has it.
"""

import io
import os
import select
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic, sleep
from typing import Any

MAX_WAITING_BYTES = 4 << 20

_ATOMIC_BYTES = getattr(select, "PIPE_BUF", 512)  # A pipe takes this much whole or not at all.
_WRITES_PER_LOCK = 16
_GATHERING_SECONDS = 0.02  # Waking the thread for every line would cost more than writing the line.
_STALLED_SECONDS = 2
_EXIT_SECONDS = 10


class QueuedStderr(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self.on_drop: Callable[[int], None] = lambda lines: None
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque()
        self._waiting_bytes = 0
        self._lock = threading.RLock()  # The collector can run a finalizer that logs at any point.
        self._has_lines = threading.Event()
        threading.Thread(target=self._keep_writing, name="log", daemon=True).start()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Any) -> int:
        """Queues whole lines, or drops them if too much is waiting."""
        lines = bytes(data)
        with self._lock:
            if has_room := self._waiting_bytes + len(lines) <= MAX_WAITING_BYTES:
                self._waiting_bytes += len(lines)
                self._lines.append(lines)
        if not has_room:
            self.on_drop(lines.count(b"\n"))
        elif not self._has_lines.is_set():
            self._has_lines.set()
        return len(lines)

    def drain(self) -> None:
        """Waits for the queue to be written, for as long as the reader makes headway."""
        started = moved = monotonic()
        while (waiting := self._waiting_bytes) and monotonic() < min(moved + _STALLED_SECONDS, started + _EXIT_SECONDS):
            sleep(0.005)
            if self._waiting_bytes != waiting:
                moved = monotonic()

    def _keep_writing(self) -> None:
        while self._has_lines.wait():
            while self._lines:
                with _locked(self._descriptor):
                    for _ in range(_WRITES_PER_LOCK):
                        self._write_out(self._next_lines())
            sleep(_GATHERING_SECONDS)
            self._has_lines.clear()
            if self._lines:
                self._has_lines.set()

    def _next_lines(self) -> bytes:
        """Takes as many lines as fit in one atomic write, so that a killed worker leaves no half line."""
        data = b""
        while self._lines and (not data or len(data) + len(self._lines[0]) <= _ATOMIC_BYTES):
            data += self._lines.popleft()
        return data

    def _write_out(self, data: bytes) -> None:
        rest = data
        while rest:
            try:
                rest = rest[os.write(self._descriptor, rest) :]
            except BlockingIOError:  # Whoever started us made it non-blocking.
                select.select([], [self._descriptor], [])
            except OSError:
                self.on_drop(rest.count(b"\n"))
                break
        with self._lock:
            self._waiting_bytes -= len(data)


@contextmanager
def _locked(descriptor: int) -> Iterator[None]:
    """Keeps other workers from writing into a line that is too long to be atomic, where the system has such locks."""
    unlock = None
    with suppress(ImportError, OSError, ValueError):
        import fcntl

        fcntl.lockf(descriptor, fcntl.LOCK_EX)
        unlock = fcntl.LOCK_UN
    yield
    if unlock:
        with suppress(OSError):
            fcntl.lockf(descriptor, unlock)
