"""Log lines, as JSON on standard error."""

import atexit
import io
import logging
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from handrail import jsonio
from handrail.telemetry.stderr import QueuedStderr

_logger = logging.getLogger("handrail")
_stderr: QueuedStderr | None = None


def info(event: str, **fields: Any) -> None:
    _write(logging.INFO, event, fields)


def warning(event: str, **fields: Any) -> None:
    _write(logging.WARNING, event, fields)


def crash(event: str, error: BaseException, **fields: Any) -> None:
    _write(logging.ERROR, event, {**fields, **_without_message(error)})


def _write(level: int, event: str, fields: dict[str, Any]) -> None:
    if _stderr:  # Every request writes a line, and a LogRecord would triple its cost.
        with suppress(Exception):  # As in `logging`: a line that cannot be made must not fail a request.
            _stderr.write(_line(level, event, fields) + b"\n")
    else:  # In a host program, such as a user's tests, that has its own logging.
        _logger.log(level, event, extra={"fields": fields})


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def _line(level: int, event: str, fields: dict[str, Any]) -> bytes:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    return jsonio.dumps({"time": time, "level": logging.getLevelName(level).lower(), "event": event, **fields})


def _without_message(error: BaseException) -> dict[str, Any]:
    """An exception's type and traceback. Its message is left out, as it may quote a user's text."""
    frames = traceback.extract_tb(error.__traceback__)
    return {"error": type(error).__name__, "trace": [f"{each.filename}:{each.lineno}" for each in frames]}


class _JsonLines(logging.Formatter):
    """Formats libraries' log records like our own lines."""

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info and record.exc_info[1]
        return _line(record.levelno, record.getMessage(), _without_message(error) if error else {}).decode()


def configure() -> None:
    """Takes over the process's standard error, so that warnings, tracebacks and `print` cannot block either."""
    global _stderr
    _stderr = QueuedStderr(sys.__stderr__.fileno() if sys.__stderr__ else -1)
    atexit.register(flush)
    sys.stderr = io.TextIOWrapper(_stderr, "utf-8", "backslashreplace", line_buffering=True)
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)


def flush() -> None:
    if _stderr:
        _stderr.drain()


def count_dropped_lines(add: Callable[[int], None]) -> None:
    if _stderr:
        _stderr.on_drop = add
