from functools import cached_property, partial
from typing import Literal, Self

from pydantic import model_validator

from handrail.api import (
    Buffer,
    Call,
    Channel,
    EndChoices,
    MatchAction,
    ModelHandler,
    NonEmptyText,
    Pattern,
    Reply,
    Rewrite,
    Stage,
    Traffic,
    UpstreamError,
    redacted_error,
)
from handrail.detect import terms
from handrail.detect.folding import fold
from handrail.detect.reading import Hit
from handrail.detect.scanner import Scanner

_REASON = "The reply was withheld because it contains content that the policy does not allow."


class ResponseFilter(Stage):
    """Keeps terms and patterns out of replies: text, reasoning and tool arguments."""

    use = "response_filter"
    runs_on = Traffic.REPLY_TEXT

    terms: list[NonEmptyText] = []
    """Matched anywhere, in any letter case."""
    patterns: list[Pattern] = []
    """RE2 regular expressions."""
    action: Literal["redact", "deny", "end"] = "redact"
    """Replace each match, refuse the reply, or cut it at the match and end it with `message`."""
    replacement: str = "[REDACTED]"
    """What `redact` puts in a match's place."""
    buffer: bool = False
    """Send nothing until the whole reply has passed."""

    @model_validator(mode="after")
    def _has_something_to_find(self) -> Self:
        if not self.terms and not self.patterns:
            raise ValueError("needs terms, patterns or both")
        if not all(fold(term).strip() for term in self.terms):
            raise ValueError("has a term made only of invisible characters")
        return self

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(terms.rules_for(self.terms, self.patterns))

    def prepare(self) -> None:
        self.scanner.warm_up()

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        ended: set[int] = set()

        def on_match(channel: Channel, _: Hit) -> str | MatchAction:
            if self.action == "deny":
                raise self.refuse(call, _REASON)
            self.decide(call, self.action)
            if self.action == "redact":
                return self.replacement
            ended.add(channel.choice)
            return MatchAction.STOP

        async def on_error(error: UpstreamError) -> UpstreamError:
            count = partial(self.decide, call, "redact")
            return await redacted_error(error, self.scanner, lambda _: self.replacement, count)

        try:
            reply = await proceed(call)
        except UpstreamError as error:
            raise await on_error(error) from None
        if self.buffer:
            reply = reply.through(Buffer())
        reply = reply.through(Rewrite(self.scanner, on_match, forbids=lambda _: True), on_error)
        if self.action == "end":
            reply = reply.through(EndChoices(ended, self.message or _REASON, keep_text=not self.buffer))
        return reply
