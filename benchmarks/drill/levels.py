"""Checks that memory, sockets and keys level off: the run's last tenth against its sixth, and then at rest."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from statistics import median

from benchmarks.drill.gauges import Sample
from benchmarks.drill.policy import SESSION_TTL
from benchmarks.drill.run import Evidence
from benchmarks.drill.verdict import Verdict

_LEAST_REQUESTS = 50_000  # Caches fill for a good part of these.
_MOST_MEGABYTES_MORE = 4
_MOST_GROWTH = 1.25
_MOST_LEFT = 10  # Of keys.
_MOST_FILES_MORE = 16  # Each of up to three workers opens four files of its databases on first use.
_MOST_POOLED = 2 * 65  # Each replica keeps its connections to Redis: 64, and a heartbeat.


def check(seen: Evidence) -> Iterator[Verdict]:
    total = seen.samples[-1].requests
    early = [each for each in seen.samples if 0.5 * total <= each.requests <= 0.6 * total]
    late = [each for each in seen.samples if each.requests >= 0.9 * total]
    # Until then, things are still filling up, and growth proves nothing.
    is_long = total >= _LEAST_REQUESTS and len(early) >= 5 and early[0].time > seen.faults[-1].ended + SESSION_TTL

    def levels(of: Callable[[Sample], float]) -> tuple[float, float]:
        return median(map(of, early or seen.samples[:5])), median(map(of, late))

    memory = [levels(lambda each, at=at: each.megabytes[at]) for at in (0, 1)]
    allowed = _MOST_MEGABYTES_MORE if is_long else memory[0][0] * (_MOST_GROWTH - 1)
    figures = "; ".join(f"{first:.1f} to {last:.1f} MB" for first, last in memory)
    yield Verdict("Memory levelled off", any(last - first > allowed for first, last in memory), is_long, figures)

    first, last = levels(lambda each: sum(each.sockets))
    before, at_rest = (sum(each.sockets) - each.redis_connections for each in (seen.before, seen.at_rest))
    pooled = seen.at_rest.redis_connections
    is_broken = (
        (is_long and last > first * _MOST_GROWTH) or at_rest > before + _MOST_FILES_MORE or pooled > _MOST_POOLED
    )
    figures = (
        f"{first:,.0f} to {last:,.0f}; {before:,} before the load and {at_rest:,} after, besides {pooled} to Redis"
    )
    yield Verdict("Sockets levelled off", is_broken, is_long and first > 2 * seen.streams, figures)

    # Keys follow the pace of requests, which follows whatever else the machine is doing.
    sent = [each.sent for each in seen.outcomes]
    share = levels(lambda each: each.keys / max(1, each.requests - bisect_left(sent, each.time - SESSION_TTL)))
    first, last = levels(lambda each: each.keys)
    is_broken = (is_long and share[1] > share[0] * _MOST_GROWTH) or seen.at_rest.keys > _MOST_LEFT
    figures = (
        f"{first:,.0f} to {last:,.0f}, or {share[0]:.2f} to {share[1]:.2f} for each recent request; "
        f"{seen.at_rest.keys:,} at rest"
    )
    yield Verdict("Keys levelled off", is_broken, is_long and first > _MOST_LEFT, figures)
