"""When a conversation is cut."""

from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from handrail.pipeline.options import Options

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

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        if self.tokens is None and self.messages is None:
            raise ValueError("needs tokens, messages or both")
        return self

    def is_passed_by(self, size: Size) -> bool:
        return self._share(size) > 1

    def is_worth_a_cut(self, gained: Size) -> bool:
        """Where what must stay is itself near the trigger, every turn would otherwise be a cut."""
        return self._share(gained) >= 0.5

    def _share(self, size: Size) -> float:
        return max(has / most for has, most in zip(size, (self.tokens, self.messages), strict=True) if most)


DEFAULT_TRIGGER = Trigger(tokens=100_000)
