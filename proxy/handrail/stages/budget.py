from collections.abc import Sequence
from decimal import Decimal

from pydantic import Field

from handrail import Call
from handrail.errors import HandrailError, Unavailable
from handrail.pipeline.bill import Tokens
from handrail.pipeline.meter import MeterStage
from handrail.pipeline.options import Count, Duration, either_or_both
from handrail.store.base import Draw, Spent

_PARTS = 10**9  # Cost is counted in whole billionths, so that no sum is rounded.
_MOST_PARTS = 2 * 10**15


class Budget(MeterStage):
    """Caps tokens or cost in any window."""

    use = "budget"

    tokens: Count | None = None
    """Input and output."""
    cost: float | None = Field(None, ge=0, le=10**6)
    """In the currency of the policy's `prices`."""
    window: Duration = 86400
    """It slides."""

    _has_a_limit = either_or_both("tokens", "cost")

    def draws(self, call: Call, least: Tokens, most: Tokens) -> Sequence[Draw]:
        limit = None if self.cost is None else round(self.cost * _PARTS)
        return Draw(self.tokens, sum(least), sum(most)), Draw(limit, self._cost(call, least), self._cost(call, most))

    def used(self, call: Call, tokens: Tokens, reserved: Sequence[int]) -> Sequence[int]:
        return tokens.input + tokens.output, self._cost(call, tokens)

    def refusal(self, call: Call, draws: Sequence[Draw], spent: Spent) -> HandrailError:
        limit, needed, _ = draws[spent.short]
        left, whole, most = (
            f"{Decimal(n) / (_PARTS if spent.short else 1):f}" for n in (spent.left, limit or 0, needed)
        )
        return self.refuse(
            call,
            f"The {('token', 'cost')[spent.short]} budget of this {self.per} cannot cover the call: {left} of {whole} "
            f"is left, after what calls in flight have reserved, and its prompt and max_tokens may need {most}.",
        )

    def _cost(self, call: Call, tokens: Tokens) -> int:
        if self.cost is None or not any(tokens):
            return 0
        if (price := call.target.price) is None:
            raise Unavailable("this model has no price, so its cost cannot be counted; add it to the policy's 'prices'")
        return min(round(price.of(*tokens) * _PARTS), _MOST_PARTS)
