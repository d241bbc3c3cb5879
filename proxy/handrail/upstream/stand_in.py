"""What answers in place of a server: the echo model, or a recording that is being replayed."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from handrail import jsonio
from handrail.jsonio import Json


@dataclass(frozen=True)
class Answer:
    """A stand-in's response. It has the methods by which aiohttp's body is read."""

    status: int
    content_type: str
    chunks: AsyncIterator[bytes]

    @classmethod
    def of(cls, status: int, body: Json) -> "Answer":
        async def chunks() -> AsyncIterator[bytes]:
            yield jsonio.dumps(body)

        return cls(status, "application/json", chunks())

    def at_eof(self) -> bool:
        return False

    async def readany(self) -> bytes:
        return await anext(self.chunks, b"")


StandIn = Callable[[str, bytes], Awaitable[Answer]]  # From a request's path and body.
