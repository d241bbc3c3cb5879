"""All that a request hears from outside, so that it can be run again offline. It holds raw text."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

MAX_BYTES = 16 << 20

TAPE: ContextVar["Tape | None"] = ContextVar("tape", default=None)
ASKER: ContextVar[str] = ContextVar("asker", default="")  # The stage that is calling a helper model or a service.


@dataclass(slots=True)
class Take:
    """One HTTP exchange."""

    asker: str
    upstream: str
    question: str  # A hash of the request's body.
    status: int = 0
    content_type: str = ""
    failure: str = "abandoned"  # Or `unsent`, `connection` or `timeout`; empty once it has been read to its end.
    chunks: list[bytes] = field(default_factory=list)


class Tape:
    def __init__(self) -> None:
        self.takes: list[Take] = []
        self.offers: list[Any] = []  # The tools that Handrail itself offered,
        self.results: list[Any] = []  # and what they gave.
        self.approvals: list[Any] = []
        self.size = 0

    def begin(self, upstream: str, question: str = "") -> Take:
        self.takes.append(take := Take(ASKER.get(), upstream, question))
        return take

    def add(self, take: Take, chunk: bytes) -> None:
        self.size += len(chunk)
        if not chunk:
            take.failure = ""
        if self.is_whole:
            take.chunks.append(chunk)

    @property
    def is_whole(self) -> bool:
        return self.size <= MAX_BYTES
