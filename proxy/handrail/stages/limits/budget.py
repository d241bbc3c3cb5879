from collections.abc import Sequence
from decimal import Decimal

from pydantic import Field

from handrail.api import (
    COST_UNITS,
    Call,
    Count,
    Draw,
    HandrailError,
    Spent,
    Tokens,
    Unavailable,
    Window,
    either_or_both,
    refuse,
)
from handrail.periods import written
from handrail.stages.limits.meter import MeterStage

_MAX_COST = 2 * 10**15
# With room for this much output, a call gets no limit: few replies are longer, and many models refuse a higher one.
_AMPLE_OUTPUT = 32_768


class Budget(MeterStage, use="budget"):
    """Caps tokens or cost in any window."""

    tokens: Count | None = None
    """Input and output."""
    cost: float | None = Field(None, ge=0, le=10**6)
    """In the currency of the policy's `prices`."""
    window: Window = 86400
    """A duration, which slides; or the UTC calendar's `day`, `week` or `month`."""

    _has_a_limit = either_or_both("tokens", "cost")

    def draws(self, call: Call, least: Tokens, most: Tokens, *, is_first: bool) -> Sequence[Draw]:
        limit = None if self.cost is None else round(self.cost * COST_UNITS)
        ample = most if least == most else Tokens(most.input, max(most.output, _AMPLE_OUTPUT))
        return (
            Draw(self.tokens, sum(least), sum(most), sum(ample)),
            Draw(limit, self._cost(call, least), self._cost(call, most), self._cost(call, ample)),
        )

    def output_cap(self, call: Call, prompt: int, draws: Sequence[Draw], spent: Spent) -> int | None:
        caps = []
        for meter, (draw, taken) in enumerate(zip(draws, spent.amounts, strict=True)):
            of_prompt, of_million = (
                self._cost(call, each) if meter else sum(each) for each in (Tokens(prompt, 0), Tokens(0, 10**6))
            )
            if draw.limit is None or not of_million or not spent.is_last[meter]:
                continue
            if taken < draw.most and spent.reserved[meter]:  # The reply would be cut short for nothing.
                raise self._reserved_by_others(call)
            caps.append((taken - of_prompt) * 10**6 // of_million)
        return min(caps, default=None)

    def used(self, call: Call, tokens: Tokens, reserved: Sequence[int]) -> Sequence[int]:
        return tokens.input + tokens.output, self._cost(call, tokens)

    def refusal(self, call: Call, draws: Sequence[Draw], spent: Spent) -> HandrailError:
        draw = draws[spent.short]
        if draw.least <= spent.left + spent.reserved[spent.short]:
            return self._reserved_by_others(call)
        amounts = max(0, spent.left), draw.limit or 0, draw.least
        left, whole, most = (f"{Decimal(n) / (COST_UNITS if spent.short else 1):f}" for n in amounts)
        return refuse(
            self,
            call,
            f"The {('token', 'cost')[spent.short]} budget of this {self.per} cannot cover the call: {left} of {whole} "
            f"is left, after what calls in flight have reserved, and its prompt and max_tokens may need {most}."
            + (f" It starts afresh at {written(self.resets_at)}." if self.resets_at else ""),
        )

    def _reserved_by_others(self, call: Call) -> HandrailError:
        message = f"Calls in flight have reserved what is left of this {self.per}'s budget. Try again when they end."
        return self.too_many_requests(call, message, {"retry-after": "2"})

    def _cost(self, call: Call, tokens: Tokens) -> int:
        if self.cost is None or not any(tokens):
            return 0
        if (price := call.target.price) is None:
            raise Unavailable("this model has no price, so its cost cannot be counted; add it to the policy's 'prices'")
        return min(round(price.of(*tokens) * COST_UNITS), _MAX_COST)
