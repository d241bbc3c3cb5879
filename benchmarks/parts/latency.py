"""What a client sees of `small`, alone and on 16 connections that never pause, and of paced streams, alone.

The load generator and the mock share the cores with the gateway, so requests a second are a lower bound.
"""

from dataclasses import replace

from benchmarks.load import milliseconds_to_first_token, take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig
from benchmarks.servers import serving_relay
from benchmarks.workloads import WORKLOADS


async def measure(rig: Rig) -> None:
    heading("", "Straight to the mock", "Relay", "Handrail")
    small = WORKLOADS["small"].times(rig.share / 2)
    with serving_relay(rig.mock) as relay, rig.handrail() as handrail:
        servers = rig.mock, relay, handrail
        for label, connections in (("Alone", 1), ("On 16 connections", 16)):
            results = await take_turns(servers, replace(small, connections=connections))
            row(f"{label}: median, ms", *(each.latency() for each in results))
            row(f"{label}: 99th percentile, ms", *(each.latency(99) for each in results))
            row(f"{label}: requests a second", *(each.per_second() for each in results))
        waits = await milliseconds_to_first_token(servers, rig.share)
        row("Time to first token, median, ms", *waits)
        row("Added to it, ms", "", *(wait - waits[0] for wait in waits[1:]))
