"""The memory store beside a Redis on loopback.

Round trips are the answers that Redis counts itself writing while requests come one at a time, less heartbeats.
"""

import asyncio
import time

from redis import Redis

from benchmarks.checks import Invalid
from benchmarks.load import encode, send, take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy_on
from benchmarks.servers import Server, serving_redis
from benchmarks.workloads import Workload

_MOST_ROUND_TRIPS = 2
_IDLE_SECONDS = 2


class _Answers:
    """Counts from when it is made. Writes, since a large command takes several reads and a pipeline one write."""

    def __init__(self, client: Redis) -> None:
        self._client = client
        self._first, self._started = self._total(), time.perf_counter()

    def _total(self) -> int:
        return self._client.info("stats")["total_writes_processed"]

    def count_and_seconds(self) -> tuple[int, float]:
        return self._total() - self._first - 1, time.perf_counter() - self._started  # One answered the first INFO.


async def _heartbeats_a_second(client: Redis) -> float:
    answers = _Answers(client)
    await asyncio.sleep(_IDLE_SECONDS)
    count, seconds = answers.count_and_seconds()
    return count / seconds


async def _round_trips(client: Redis, handrail: Server, workload: Workload, heartbeats: float) -> float:
    conversations = encode(workload)
    answers = _Answers(client)
    requests = len((await send(handrail, conversations, connections=1)).latencies)
    count, seconds = answers.count_and_seconds()
    # Heartbeats are only estimated, so further digits would be noise.
    if not (trips := round((count - heartbeats * seconds) / requests, 1)) > 0:
        raise Invalid("Handrail did not use Redis.")
    return trips


async def measure(rig: Rig) -> None:
    heading("Workload", "In memory, CPU ms", "On Redis, CPU ms", "Redis itself, CPU ms", "Round trips", "At most")
    with (
        serving_redis(rig.folder) as redis,
        rig.handrail() as in_memory,
        rig.handrail(policy_on(redis)) as on_redis,
        Redis("127.0.0.1", redis.port) as client,
    ):
        heartbeats = None
        for name, workload in rig.workloads(["small", "burst", "history", "agent"]).items():
            results = await take_turns((in_memory, on_redis), workload.times(0.5))
            heartbeats = await _heartbeats_a_second(client) if heartbeats is None else heartbeats
            alone = workload.times(0.25)
            before = redis.cpu_seconds()
            trips = await _round_trips(client, on_redis, alone, heartbeats)
            requests = alone.conversations * len(list(alone.conversation()))
            own = (redis.cpu_seconds() - before) * 1000 / requests
            row(f"`{name}`", *(each.cpu_milliseconds() for each in results), own, trips, _MOST_ROUND_TRIPS)
            rig.targets.at_most(_MOST_ROUND_TRIPS, trips, f"round trips on `{name}`")
