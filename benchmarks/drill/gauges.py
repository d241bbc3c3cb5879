"""What the replicas and Redis hold, and what the replicas say of themselves."""

import asyncio
import time
from dataclasses import dataclass

import aiohttp
import psutil
from redis.asyncio import Redis

from benchmarks.drill.fleet import Fleet, Server, Stuck


@dataclass(frozen=True)
class Sample:
    time: float
    requests: int
    megabytes: list[float]  # For each replica.
    sockets: list[int]  # Open files of every kind.
    redis_connections: int  # They are among the sockets.
    keys: int


async def sample(fleet: Fleet, requests: int) -> Sample:
    processes = [psutil.Process(each.process.pid) for each in fleet.replicas if each.process]
    async with Redis(host="127.0.0.1", port=fleet.redis.port) as redis:
        connections, keys = len(await redis.client_list()) - 1, await redis.dbsize()
    megabytes = [each.memory_info().rss / 2**20 for each in processes]
    return Sample(time.time(), requests, megabytes, [each.num_fds() for each in processes], connections, keys)


async def metric(replica: Server, series: str) -> float:
    async with aiohttp.request("GET", f"{replica.url}/metrics") as response:
        lines = (await response.text()).splitlines()
    return float(dict(line.rsplit(" ", 1) for line in lines if line.startswith("handrail_"))[series])


async def until_ready(replica: Server) -> None:
    try:
        async with asyncio.timeout(60):
            while True:
                async with aiohttp.request("GET", f"{replica.url}/readyz") as response:
                    if response.ok:
                        break
                await asyncio.sleep(0.1)
    except (TimeoutError, aiohttp.ClientError):
        raise Stuck(f"{replica.log.stem} did not become ready") from None
    replica.in_rotation = True
