"""What one attempt at an upstream has used, also if the upstream never said so."""

from dataclasses import dataclass

from handrail.dialects import tokens
from handrail.dialects.events import Batch, Text, Usage, is_last
from handrail.dialects.usage import Tokens


@dataclass(slots=True)
class UsageTracker:
    estimates: bool = False  # Estimating costs time for each piece of text, so whoever needs it switches it on.
    is_void: bool = False  # The upstream refused the call, or never got it.
    is_complete: bool = False
    reported: Tokens | None = None
    _estimated_output: int = 0

    def add(self, batch: Batch) -> None:
        self.is_complete = is_last(batch)
        for event in batch:
            if type(event) is Usage and any(event.tokens):  # Some servers send running totals.
                self.reported = event.tokens
            elif self.estimates and type(event) is Text and not event.channel.repeat and event.channel.kind != "echo":
                self._estimated_output += max(1, tokens.estimate(event.text))

    def tokens(self, prompt_estimate: int) -> Tokens:
        if self.is_void:
            return Tokens(0, 0)
        if (usage := self.reported) is None:
            return Tokens(prompt_estimate, self._estimated_output)
        return usage if self.is_complete else usage._replace(output=max(usage.output, self._estimated_output))
