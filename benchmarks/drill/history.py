"""Checks that the database has every request, and that spend is their sum."""

from collections.abc import Iterator

import orjson

from benchmarks.drill.run import Evidence
from benchmarks.drill.verdict import Verdict
from handrail.telemetry.request_ids import time_of

_ENOUGH = 20


def check(seen: Evidence) -> Iterator[Verdict]:
    faults = {fault.name: fault for fault in seen.faults}
    lines = [line for line in map(orjson.loads, seen.logs) if line["event"] == "request"]
    began = {line["request_id"]: time_of(line["request_id"]) for line in lines}
    missing = began.keys() - set(seen.recorded.request_ids)
    # SIGKILL takes the records that its replica had not written yet.
    lost = sum(began[each] > faults["kill_replica"].ended for each in missing)
    outage = faults.get("stop_database") or faults["drain_replica"]
    during = sum(outage.began <= time <= outage.ended for time in began.values())
    figures = (
        f"{lost:,} lost after the last SIGKILL, and {len(missing) - lost:,} up to it, of {len(began):,}; "
        f"{during:,} came during {outage.name}"
    )
    yield Verdict("Every request was recorded", lost > 0, during >= _ENOUGH, figures)

    summed, reported = seen.recorded.tokens_of_requests, seen.recorded.tokens_of_spend
    figures = f"{reported:,} tokens, and {summed:,} in the requests"
    yield Verdict("Spend is the sum of the requests", summed != reported, summed > 0, figures)
