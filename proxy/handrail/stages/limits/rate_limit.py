from collections.abc import Sequence
from math import ceil

from handrail.api import Call, Count, Draw, HandrailError, Spent, Tokens, Window, either_or_both, refuse
from handrail.stages.limits.meter import MeterStage


class RateLimit(MeterStage, use="rate_limit"):
    """Caps requests and tokens in any window, and says when to come back."""

    requests: Count | None = None
    """A request counts once, however many calls it takes."""
    tokens: Count | None = None
    """Input and output."""
    window: Window = 60
    """A duration, which slides; or the UTC calendar's `day`, `week` or `month`."""

    _has_a_limit = either_or_both("requests", "tokens")

    @property
    def counts_tokens(self) -> bool:
        return self.tokens is not None

    def draws(self, call: Call, least: Tokens, most: Tokens, *, is_first: bool) -> Sequence[Draw]:
        is_new = int(self.requests is not None and is_first)
        # A call whose max_tokens is above the limit would never pass, so it takes an empty window instead.
        needed = max(least.input, min(sum(least), self.tokens or 1))
        return Draw(self.requests, is_new, is_new), Draw(self.tokens, needed, sum(most))

    def used(self, call: Call, tokens: Tokens, reserved: Sequence[int]) -> Sequence[int]:
        return reserved[0], tokens.input + tokens.output

    def refusal(self, call: Call, draws: Sequence[Draw], spent: Spent) -> HandrailError:
        limit, needed, *_ = draws[spent.short]
        window = f"a {self.window}" if isinstance(self.window, str) else f"in {self.window:g} s"
        rule = f"{limit} {('requests', 'tokens')[spent.short]} {window} for each {self.per}"
        if needed > (limit or 0):
            return refuse(self, call, f"The request can never fit the rate limit of {rule}: it needs {needed}.")
        headers = {"retry-after": str(ceil(spent.wait)), "retry-after-ms": str(ceil(spent.wait * 1000))}
        message = self.message or f"Rate limit reached: {rule}. Try again in {headers['retry-after']} s."
        return self.too_many_requests(call, message, headers)
