"""Checks that values stayed where they belong, and that limits held. Limits are counted at the upstreams."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import Any

from benchmarks.drill.policy import BUDGET, BUDGET_WINDOW, CALLS_PER_SESSION, RATE, RATE_WINDOW
from benchmarks.drill.run import Evidence
from benchmarks.drill.upstream import TOKENS_IN, TOKENS_OUT
from benchmarks.drill.values import holds_raw
from benchmarks.drill.verdict import Verdict

_ENOUGH = 20


def check(seen: Evidence) -> Iterator[Verdict]:
    yield from _values(seen)
    yield _forbidden_calls(seen)
    yield from _limits(seen)


def _values(seen: Evidence) -> Iterator[Verdict]:
    raw, masked = (sum(call[what] for call in seen.calls) for what in ("raw", "masked"))
    figures = f"{raw:,} raw and {masked:,} masked, of {len(seen.calls):,} calls"
    yield Verdict("No raw value reached an upstream", raw > 0, masked == len(seen.calls) >= _ENOUGH, figures)

    logged = sum(map(holds_raw, seen.logs))
    figures = f"{logged:,} in {len(seen.logs):,} lines"
    yield Verdict("No raw value was logged", logged > 0, len(seen.logs) > len(seen.outcomes) / 2, figures)

    strays = sum(each.has_others_value for each in seen.outcomes)
    baited = sum(each.has_placeholder for each in seen.outcomes)
    figures = f"{strays:,} did; {baited:,} replies kept a placeholder"
    yield Verdict("Nobody got another's value", strays > 0, baited >= _ENOUGH, figures)

    answered = [each for each in seen.outcomes if each.ending == "answered"]
    lacking = sum(not each.has_own_value for each in answered)
    kinds = Counter((each.dialect, each.is_stream) for each in answered)
    is_mixed = len(kinds) == 6 and min(kinds.values()) >= _ENOUGH
    figures = f"{lacking:,} of {len(answered):,} did not, in {len(kinds)} kinds of reply"
    yield Verdict("Each answer had its own value restored", lacking > 0, is_mixed, figures)


def _forbidden_calls(seen: Evidence) -> Verdict:
    released, hidden = sum(each.has_forbidden_call for each in seen.outcomes), sum(c["hidden"] for c in seen.calls)
    figures = f"{released:,} did; {hidden:,} hidden turns"
    return Verdict("No refused tool call reached a client", released > 0, hidden >= _ENOUGH, figures)


def _limits(seen: Evidence) -> Iterator[Verdict]:
    refusals = Counter(each.cause for each in seen.outcomes if each.ending == "refused")

    def verdict(stage: str, most: int, limit: int, unit: str, slack: float = 0) -> Verdict:
        was_reached = most >= limit * (1 - slack) and refusals[stage] >= _ENOUGH
        figures = f"at most {most:,} of {limit:,} {unit}; {refusals[stage]:,} refusals"
        return Verdict(f"`{stage}` held", most > limit, was_reached, figures)

    # A fallback repeats a call that has been counted, and a hidden turn is a new one.
    turns = {(call["person"], call["id"], call["hidden"]) for call in seen.calls}
    most = max(Counter(person for person, _, _ in turns).values(), default=0)
    yield verdict("model_call_limit", most, CALLS_PER_SESSION, "calls a session")

    latest_first = sorted(seen.calls, key=lambda call: -call["time"])
    rated = list({call["id"]: call for call in latest_first if call["key"] == "rated"}.values())
    yield verdict("rate_limit", _most_within(rated, RATE_WINDOW), RATE, f"requests in {RATE_WINDOW} s")

    billed = [call for call in seen.finished if call["key"] == "budgeted"]
    most = _most_within(billed, BUDGET_WINDOW) * (TOKENS_IN + TOKENS_OUT)
    # The last call must find room for its whole reservation, which is more than it will use.
    yield verdict("budget", most, BUDGET, f"tokens in {BUDGET_WINDOW} s", slack=0.25)


def _most_within(calls: list[dict[str, Any]], window: float) -> int:
    """Handrail counted each call between the client's sending and the upstream's note, so both must be inside."""
    calls = sorted(calls, key=lambda call: call["sent"])
    starts, most = [call["sent"] for call in calls], 0
    for first, start in enumerate(starts):
        end = start + window
        most = max(most, sum(call["time"] < end for call in calls[first : bisect_left(starts, end)]))
    return most
