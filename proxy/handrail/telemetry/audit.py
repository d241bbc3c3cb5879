"""The audit log: JSON lines, appended by a thread, so that no request waits for a disk or a pipe."""

import os
import threading
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from queue import SimpleQueue
from time import monotonic
from typing import Any

from handrail import jsonio
from handrail.telemetry import log
from handrail.telemetry.metrics import Metrics

VERSION = 1
MAX_WAITING_BYTES = 64 << 20

_LINE_BYTES = 1000
_WARNING_INTERVAL = 10
_CLOSING_SECONDS = 5

Fields = Mapping[str, Any]


class AuditLog:
    def __init__(self, path: str, metrics: Metrics) -> None:
        self._path = path
        self._metrics = metrics
        self._lines: SimpleQueue[tuple[Callable[[], Fields], int] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._waiting = 0
        self._file: int | None = None
        self._ends_mid_line = False  # The file ends in half a line.
        self._next_warning = 0.0
        self._thread = threading.Thread(target=self._keep_writing, name="audit", daemon=True)
        self._thread.start()

    def write(self, event: str, fields: Fields, more: Callable[[], Fields] = dict, size: int = 0) -> None:
        """Queues a line. `more` gives further fields on the log's thread, and holds `size` bytes until then."""
        line = {"version": VERSION, "time": datetime.now(UTC).isoformat(timespec="milliseconds"), "event": event}
        with self._lock:
            has_room = self._waiting < MAX_WAITING_BYTES
            self._waiting += (size + _LINE_BYTES) * has_room
        if has_room:
            self._lines.put((lambda: {**line, **fields, **more()}, size + _LINE_BYTES))
        else:
            self._report_loss("dropped", "the sink is too slow")

    def close(self) -> None:
        self._lines.put(None)
        self._thread.join(_CLOSING_SECONDS)
        if self._thread.is_alive():
            log.warning("audit_lost", cause="the sink was too slow at shutdown", lines=self._lines.qsize())

    def _keep_writing(self) -> None:
        while waiting := self._lines.get():
            fields, size = waiting
            try:
                self._append(jsonio.dumps(fields()) + b"\n")
                self._metrics.audit_lines("written").inc()
            except Exception as error:
                self._close_file()
                self._report_loss("failed", getattr(error, "strerror", None) or type(error).__name__)
            with self._lock:
                self._waiting -= size
        self._close_file()

    def _append(self, line: bytes) -> None:
        """Appends a line in one write, so that the lines of several workers do not mix."""
        file = self._current_file()
        rest = memoryview(b"\n" + line if self._ends_mid_line else line)
        while rest:
            rest = rest[os.write(file, rest) :]
            self._ends_mid_line = bool(rest)

    def _current_file(self) -> int:
        """The file's descriptor. The file is opened again once it has been rotated away."""
        if self._file is None or not (os.path.exists(self._path) and os.path.samefile(self._path, self._file)):
            self._close_file()
            self._file = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        return self._file

    def _close_file(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            os.close(file)

    def _report_loss(self, result: str, cause: str) -> None:
        self._metrics.audit_lines(result).inc()
        if monotonic() >= self._next_warning:
            self._next_warning = monotonic() + _WARNING_INTERVAL
            log.warning("audit_lost", cause=cause, file=self._path)
