"""Log lines, as JSON on standard error."""

import logging
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from handrail import jsonio

_logger = logging.getLogger("handrail")


def info(event: str, **fields: Any) -> None:
    _write(logging.INFO, event, fields)


def warning(event: str, **fields: Any) -> None:
    _write(logging.WARNING, event, fields)


def crash(event: str, error: BaseException, **fields: Any) -> None:
    _write(logging.ERROR, event, {**fields, **_without_message(error)})


def _write(level: int, event: str, fields: dict[str, Any]) -> None:
    if _HANDLER in logging.root.handlers:  # Every request writes a line, and a LogRecord would triple its cost.
        with suppress(Exception):  # As in `logging`: a closed standard error must not fail a request.
            sys.stderr.write(_line(level, event, fields) + "\n")
    else:  # In a host program, such as a user's tests, that has its own logging.
        _logger.log(level, event, extra={"fields": fields})


def _line(level: int, event: str, fields: dict[str, Any]) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    return jsonio.dumps({"time": time, "level": logging.getLevelName(level).lower(), "event": event, **fields}).decode()


def _without_message(error: BaseException) -> dict[str, Any]:
    """An exception's message may quote the text that caused it."""
    frames = traceback.extract_tb(error.__traceback__)
    return {"error": type(error).__name__, "trace": [f"{each.filename}:{each.lineno}" for each in frames]}


class _JsonLines(logging.Formatter):
    """For libraries' lines."""

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info and record.exc_info[1]
        return _line(record.levelno, record.getMessage(), _without_message(error) if error else {})


_HANDLER = logging.StreamHandler()
_HANDLER.setFormatter(_JsonLines())


def configure() -> None:
    _HANDLER.setStream(sys.stderr)
    logging.basicConfig(handlers=[_HANDLER], level=logging.WARNING, force=True)
