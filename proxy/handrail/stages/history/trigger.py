"""The size at which a conversation is cut."""

from typing import Annotated, NamedTuple

from pydantic import Field

from handrail.api import Options, either_or_both

Positive = Annotated[int, Field(ge=1, le=10**12)]


class Size(NamedTuple):
    tokens: int = 0
    messages: int = 0

    def plus(self, other: "Size", times: int = 1) -> "Size":
        return Size(self.tokens + times * other.tokens, self.messages + times * other.messages)


class Trigger(Options):
    tokens: Positive | None = None
    """The prompt's estimated size, with its system prompt and tools."""
    messages: Positive | None = None
    """The number of messages, without the system prompt."""

    _has_a_size = either_or_both("tokens", "messages")

    def is_passed_by(self, size: Size) -> bool:
        return self._share(size) > 1

    def is_worth_a_cut(self, gained: Size) -> bool:
        """Whether a cut saves enough. Otherwise, if what must stay is near the trigger, every turn would cut."""
        return self._share(gained) >= 0.5

    def _share(self, size: Size) -> float:
        return max(amount / limit for amount, limit in zip(size, (self.tokens, self.messages), strict=True) if limit)


DEFAULT_TRIGGER = Trigger(tokens=100_000)
