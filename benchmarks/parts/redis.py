"""The memory store beside a Redis on loopback.

Round trips are the answers that Redis counts itself writing while requests come one at a time, less heartbeats.
"""

from redis import Redis

from benchmarks.checks import Invalid
from benchmarks.load import encode, send, take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy, policy_on
from benchmarks.servers import Server, serving_redis
from benchmarks.workloads import Workload

_MOST_ROUND_TRIPS = 2


def _answers(client: Redis) -> int:
    """Writes, since a large command takes several reads and a pipeline one write."""
    info = client.info("all")
    return info["total_writes_processed"] - info.get("cmdstat_ping", {"calls": 0})["calls"]


async def _cost_to(redis: Server, handrail: Server, workload: Workload) -> tuple[float, float]:
    """Redis's CPU milliseconds and round trips, for one request."""
    conversations = encode(workload)
    with Redis("127.0.0.1", redis.port) as client:
        answers, cpu = _answers(client) + 1, redis.cpu_seconds()  # One more has just answered INFO.
        requests = len((await send(handrail, conversations, connections=1)).latencies)
        answers, cpu = _answers(client) - answers, redis.cpu_seconds() - cpu
    if answers < requests:
        raise Invalid("Handrail did not use Redis.")
    return cpu * 1000 / requests, round(answers / requests, 2)


async def measure(rig: Rig) -> None:
    heading("Workload", "In memory, CPU ms", "On Redis, CPU ms", "Redis itself, CPU ms", "Round trips", "At most")
    with (
        serving_redis(rig.folder) as redis,
        rig.handrail(policy() | {"store": "memory"}) as in_memory,
        rig.handrail(policy_on(redis)) as on_redis,
    ):
        for name, workload in rig.workloads(["small", "burst", "history", "agent"]).items():
            results = await take_turns((in_memory, on_redis), workload.times(0.5))
            own, trips = await _cost_to(redis, on_redis, workload.times(0.25))
            row(f"`{name}`", *(each.cpu_milliseconds() for each in results), own, trips, _MOST_ROUND_TRIPS)
            rig.targets.at_most(_MOST_ROUND_TRIPS, trips, f"round trips on `{name}`")
