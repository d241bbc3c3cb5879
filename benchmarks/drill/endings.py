"""Checks that every request ended, and that only a fault made one fail."""

from collections import Counter
from collections.abc import Iterable, Iterator

from benchmarks.drill.client import Outcome
from benchmarks.drill.run import Evidence, Fault
from benchmarks.drill.verdict import Verdict

_RECOVERY_SECONDS = 2
_NOTICE_SECONDS = 0.5  # Until a client sees that an idle connection to a killed worker is closed, it may use it.
_ENOUGH = 20


def check(seen: Evidence) -> Iterator[Verdict]:
    faults = {fault.name: fault for fault in seen.faults}
    yield _endings(seen)
    yield _failures(seen, faults)
    yield _fallback(seen, faults["kill_upstream"])
    yield _draining(seen, faults["drain_replica"])
    yield _leavers(seen)

    crashes = sum('"level":"error"' in line.replace(" ", "") for line in seen.logs)
    yield Verdict("No crash was logged", crashes > 0, any('"level"' in line for line in seen.logs), f"{crashes:,}")


def _endings(seen: Evidence) -> Verdict:
    def died_with_its_replica(each: Outcome) -> bool:
        kills = each.replica.killed_at
        return each.ending == "cut" and any(each.sent - _NOTICE_SECONDS <= moment <= each.ended for moment in kills)

    loose = sum(e.ending in ("hung", "unfinished", "cut") and not died_with_its_replica(e) for e in seen.outcomes)
    fewest = min(fault.open_streams for fault in seen.faults)
    figures = (
        f"{loose:,} did not, and {seen.still_in_flight:.0f} stayed in flight; "
        f"{_tally(each.ending for each in seen.outcomes)}; {fewest:,} or more streams open at each fault"
    )
    was_tested = any(map(died_with_its_replica, seen.outcomes))
    return Verdict("Every request ended", loose > 0 or seen.still_in_flight != 0, was_tested, figures)


def _failures(seen: Evidence, faults: dict[str, Fault]) -> Verdict:
    harmful = [fault for name, fault in faults.items() if name not in ("reload_policy", "stop_database")]
    errors = [each for each in seen.outcomes if each.ending == "error"]
    unexplained = [e for e in errors if not any(f.began <= e.ended <= f.ended + _RECOVERY_SECONDS for f in harmful)]
    revisions = {call["revision"] for call in seen.calls} - {None}
    outage = faults.get("kill_redis") or faults["kill_workers"]
    was_felt = any(outage.began <= e.ended <= outage.ended for e in seen.outcomes if e.ending in ("error", "cut"))
    figures = f"{_tally(e.cause for e in unexplained) or 0} at other times, reload and PostgreSQL's outage included"
    return Verdict("Requests failed only during a kill", bool(unexplained), was_felt and len(revisions) > 1, figures)


def _fallback(seen: Evidence, fault: Fault) -> Verdict:
    during = [each for each in seen.outcomes if fault.began + 0.5 <= each.sent <= fault.ended]
    failed = sum(each.ending == "error" for each in during)
    spared = sum(call["server"] == "spare" and fault.began <= call["sent"] <= fault.ended for call in seen.calls)
    back = {call["server"] for call in seen.calls if call["sent"] > seen.faults[-1].ended}
    figures = f"{failed:,} of {len(during):,} new requests failed; {spared:,} calls went to the spare"
    is_broken = failed > 0 or not back >= {"main-1", "main-2"}
    return Verdict("The fallback took over, and gave back", is_broken, spared >= _ENOUGH, figures)


def _draining(seen: Evidence, fault: Fault) -> Verdict:
    drained = next(each.replica for each in seen.outcomes if each.replica.log.stem == "replica-2")
    caught = [e for e in seen.outcomes if e.replica is drained and e.sent < fault.began and e.ended > fault.began + 1]
    fates = [each.cause or each.ending for each in caught]
    is_broken = bool(set(fates) - {"answered", "shutting_down", "left", "refused"})
    return Verdict(
        "SIGTERM ended streams properly", is_broken, {"answered", "shutting_down"} <= {*fates}, _tally(fates)
    )


def _leavers(seen: Evidence) -> Verdict:
    left = {each.id for each in seen.outcomes if each.ending == "left"}
    begun, finished = (len(left & {call["id"] for call in calls}) for calls in (seen.calls, seen.finished))
    figures = f"{finished:,} of {begun:,} ran on"
    return Verdict("A client that left closed its call", finished > 0, begun >= _ENOUGH, figures)


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in Counter(names).most_common())
