"""`small` on 64 connections and Redis. CPU and memory are those of all Handrail's processes.

The load generator, the mock and Redis share the cores with the workers, so this understates what more workers give.
"""

import os
from dataclasses import replace

from benchmarks.load import seconds_to_first_reply, take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy_on
from benchmarks.servers import serving_redis
from benchmarks.workloads import WORKLOADS


async def measure(rig: Rig) -> None:
    heading("Workers", "Cores", "Requests a second", "99th percentile, ms", "CPU ms", "Busiest's share of it", "MB")
    workload = replace(WORKLOADS["small"], connections=64).times(rig.share)
    cores = os.cpu_count() or 1
    with serving_redis(rig.folder) as redis:
        for workers in (count for count in (1, 2, 4, 8) if count <= max(2, cores)):
            with rig.handrail(policy_on(redis), workers) as handrail:
                await seconds_to_first_reply(handrail)
                handrail.settle(quiet=0.5)
                before = handrail.cpu_seconds_by_process()
                (result,) = await take_turns([handrail], workload)
                spent = [now - before.get(pid, 0) for pid, now in handrail.cpu_seconds_by_process().items()]
            speed = result.per_second(), result.latency(99), result.cpu_milliseconds()
            row(workers, cores, *speed, f"{max(spent) / sum(spent):.0%}", result.megabytes())
