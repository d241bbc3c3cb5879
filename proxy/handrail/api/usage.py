"""What one attempt at an upstream has used, also if it never said so."""

from dataclasses import dataclass

from handrail.dialects import tokens
from handrail.dialects.events import Batch, Text, Usage, is_last
from handrail.dialects.usage import Tokens


@dataclass(slots=True)
class UsageTracker:
    is_sent: bool = False
    is_void: bool = False  # The upstream refused the call, or never got it.
    output_cap: int | None = None  # What a budget has left for a call with no limit of its own.
    needs_usage: bool = False  # A stream is asked to report it.
    _is_complete: bool = False
    reported: Tokens | None = None
    _seen: int = 0

    def add(self, batch: Batch) -> None:
        self._is_complete = is_last(batch)
        for event in batch:
            if type(event) is Usage and (event.tokens.input or event.tokens.output):
                self.reported = event.tokens
            elif type(event) is Text and not event.channel.repeat and event.channel.kind != "echo":
                self._seen += max(1, tokens.estimate(event.text))

    def tokens(self, prompt_estimate: int) -> Tokens:
        if self.is_void or not self.is_sent:
            return Tokens(0, 0)
        if (usage := self.reported) is None:
            return Tokens(prompt_estimate, self._seen)
        return usage if self._is_complete else usage._replace(output=max(usage.output, self._seen))
