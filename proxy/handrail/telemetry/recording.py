"""A recording of all that a request receives from outside, for replaying it offline. It holds raw text."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

MAX_BYTES = 16 << 20

RECORDING: ContextVar["Recording | None"] = ContextVar("recording", default=None)
CALLING_STAGE: ContextVar[str] = ContextVar("calling_stage", default="")  # The one calling a helper model or a service.


@dataclass(slots=True)
class RecordedExchange:
    asker: str  # The stage that made this HTTP call; empty for the main call.
    upstream: str
    question: str  # A hash of the request's body.
    status: int = 0
    content_type: str = ""
    failure: str = "abandoned"  # Or `unsent`, `connection` or `timeout`; empty once it has been read to its end.
    chunks: list[bytes] = field(default_factory=list)


class Recording:
    def __init__(self) -> None:
        self.exchanges: list[RecordedExchange] = []
        self.offers: list[Any] = []  # The tools that Handrail itself offered,
        self.results: list[Any] = []  # and what they gave.
        self.approvals: list[Any] = []
        self.size = 0

    def begin(self, upstream: str, question: str = "") -> RecordedExchange:
        self.exchanges.append(exchange := RecordedExchange(CALLING_STAGE.get(), upstream, question))
        return exchange

    def add(self, exchange: RecordedExchange, chunk: bytes) -> None:
        self.size += len(chunk)
        if not chunk:
            exchange.failure = ""
        if self.is_whole:
            exchange.chunks.append(chunk)

    @property
    def is_whole(self) -> bool:
        return self.size <= MAX_BYTES
