"""What one attempt at an upstream has used, also if the upstream never said so."""

from dataclasses import dataclass, field

from handrail.dialects import tokens
from handrail.dialects.events import Batch, Text, Usage, is_last
from handrail.dialects.usage import Tokens


@dataclass(slots=True)
class UsageTracker:
    is_void: bool = False  # The upstream refused the call, or never got it.
    is_complete: bool = False
    reported: Tokens | None = None
    _pieces: list[str] = field(default_factory=list)

    def add(self, batch: Batch) -> None:
        self.is_complete = is_last(batch)
        for event in batch:
            if type(event) is Text:
                if not event.channel.repeat and event.channel.kind != "echo":
                    self._pieces.append(event.text)
            elif type(event) is Usage and any(event.tokens):  # Some servers send running totals.
                self.reported = event.tokens

    def tokens(self, prompt_estimate: int) -> Tokens:
        if self.is_void:
            return Tokens(0, 0)
        if (usage := self.reported) and self.is_complete:
            return usage
        output = max(len(self._pieces), tokens.estimate("".join(self._pieces)))
        return usage._replace(output=max(usage.output, output)) if usage else Tokens(prompt_estimate, output)
