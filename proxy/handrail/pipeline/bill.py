"""What one attempt at an upstream has used, also if it never said so."""

from dataclasses import dataclass
from typing import NamedTuple

from handrail.dialects.events import Batch, Text, Usage, is_last
from handrail.pipeline import tokens


class Tokens(NamedTuple):
    input: int
    output: int
    cache_read: int = 0  # These two are among the input.
    cache_written: int = 0


@dataclass(slots=True)
class Bill:
    is_sent: bool = False
    is_void: bool = False  # The upstream refused the call, or never got it.
    output_cap: int | None = None  # What a budget has left for a call with no limit of its own.
    _is_complete: bool = False
    reported: Usage | None = None
    _seen: int = 0

    def add(self, batch: Batch) -> None:
        self._is_complete = is_last(batch)
        for event in batch:
            if type(event) is Usage and (event.input_tokens or event.output_tokens):
                self.reported = event
            elif type(event) is Text and not event.channel.repeat and event.channel.kind != "echo":
                self._seen += max(1, tokens.estimate(event.text))

    def tokens(self, prompt_estimate: int) -> Tokens:
        if self.is_void or not self.is_sent:
            return Tokens(0, 0)
        if (usage := self.reported) is None:
            return Tokens(prompt_estimate, self._seen)
        output = max(usage.output_tokens, 0 if self._is_complete else self._seen)
        return Tokens(max(0, usage.input_tokens), output, usage.cache_read, usage.cache_written)
