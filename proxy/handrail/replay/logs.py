"""Reads audit logs. Only an index is kept in memory."""

import codecs
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from handrail import jsonio
from handrail.dialects.parts import mapping
from handrail.telemetry.audit import VERSION


class UnreadableLog(Exception):
    pass


class LoggedDecision(BaseModel):
    stage: str
    action: str
    mode: str
    count: int
    tools: list[str]


class LogLine(BaseModel):
    """A request whose traffic was recorded."""

    time: datetime
    started: float
    request_id: str
    route: str
    key: str | None
    team: str | None = None
    caller: str
    error: str | None
    decisions: list[LoggedDecision]
    entities: dict[str, int]
    traffic: str


class _IndexEntry(NamedTuple):
    started: float
    path: Path
    offset: int


class Logs:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.unrecorded = 0  # Requests with no traffic.
        self.damaged: list[str] = []  # As file:line.
        self._entries: dict[str, _IndexEntry] = {}  # By id, so that a file given twice counts once.
        for path in paths:
            try:
                self._index(path)
            except OSError as error:
                raise UnreadableLog(f"{path} cannot be read: {error.strerror or 'it must be a plain file'}.") from None

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[LogLine]:
        """The requests in the order in which they began. A log has them in the order in which they ended."""
        for _, path, offset in sorted(self._entries.values()):
            with path.open("rb") as file:
                file.seek(offset)
                yield LogLine(**_fields(file.readline()))

    def _index(self, path: Path) -> None:
        with path.open("rb") as file:
            for number, raw in enumerate(file, 1):
                fields = _fields(raw)
                if isinstance(version := fields.get("version"), int) and version > VERSION:
                    raise UnreadableLog(f"{path}:{number} is in format {version}, and needs a newer Handrail.")
                if "traffic" in fields:
                    try:
                        line = LogLine(**fields)
                        self._entries[line.request_id] = _IndexEntry(line.started, path, file.tell() - len(raw))
                    except ValidationError:
                        self.damaged.append(f"{path}:{number}")
                elif raw.strip() and version is None:
                    self.damaged.append(f"{path}:{number}")
                else:
                    self.unrecorded += fields.get("event") == "request"


def _fields(raw: bytes) -> dict[str, Any]:
    try:
        return mapping(jsonio.loads(raw.removeprefix(codecs.BOM_UTF8)))
    except ValueError:
        return {}
