"""Log lines, as JSON on standard error."""

import logging
import sys
import traceback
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
    if _logger.isEnabledFor(level):  # Making the record here skips a search of the stack for the caller.
        _logger.handle(_logger.makeRecord("handrail", level, "", 0, event, (), None, extra={"fields": fields}))


def _without_message(error: BaseException) -> dict[str, Any]:
    """An exception's message may quote the text that caused it."""
    frames = traceback.extract_tb(error.__traceback__)
    return {"error": type(error).__name__, "trace": [f"{each.filename}:{each.lineno}" for each in frames]}


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line |= _without_message(record.exc_info[1])
        return jsonio.dumps(line).decode()


def configure() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(logging.INFO)
