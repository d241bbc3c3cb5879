from functools import cached_property, partial
from typing import Literal, Self

from pydantic import model_validator

from handrail import Call, ModelHandler, NonEmptyText, Pattern, Reply, Stage, TextFilter, Traffic, UpstreamError, refuse

_REASON = "The reply was withheld because it contains content that the policy does not allow."


class ResponseFilter(Stage, use="response_filter", runs_on=Traffic.REPLY_TEXT):
    """Keeps terms and patterns out of replies: text, reasoning and tool arguments."""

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
        _ = self.filter  # It checks the terms.
        return self

    @cached_property
    def filter(self) -> TextFilter:
        return TextFilter(self.terms, self.patterns)

    def prepare(self) -> None:
        self.filter.prepare()

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        def redact(_: str) -> str:
            self.decide(call, "redact")
            return self.replacement

        def deny(_: str) -> str:
            raise refuse(self, call, _REASON)

        redact_error = partial(self.filter.replacing_in_error, replace=redact)
        try:
            reply = (await proceed(call)).with_errors_edited(redact_error)
        except UpstreamError as error:
            raise await redact_error(error) from None
        if self.buffer:
            reply = reply.buffered()
        if self.action == "end":
            message = self.message or _REASON
            return self.filter.ending(reply, message, lambda _: self.decide(call, "end"), keep_text=not self.buffer)
        return self.filter.replacing(reply, deny if self.action == "deny" else redact)
