"""What the replicas and their store hold, and what the replicas say of themselves."""

import asyncio
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from redis.asyncio import Redis

from benchmarks.drill.fleet import Fleet, Server, Stuck
from benchmarks.drill.policy import ADMIN_KEY


@dataclass(frozen=True)
class Sample:
    time: float
    requests: int
    megabytes: list[float]  # For each replica.
    sockets: list[int]  # Open files of every kind.
    redis_connections: int  # They are among the sockets.
    keys: int  # Or the local store's rows.


async def sample(fleet: Fleet, requests: int) -> Sample:
    trees = [each.tree() for each in fleet.replicas]
    megabytes = [sum(each.memory_info().rss for each in tree) / 2**20 for tree in trees]
    sockets = [sum(each.num_fds() for each in tree) for tree in trees]
    if not fleet.has_redis:
        return Sample(time.time(), requests, megabytes, sockets, 0, _rows(fleet.store_file))
    async with Redis(host="127.0.0.1", port=fleet.redis.port) as redis:
        connections, keys = len(await redis.client_list()) - 1, await redis.dbsize()
    return Sample(time.time(), requests, megabytes, sockets, connections, keys)


def _rows(file: Path) -> int:
    if not file.exists():
        return 0
    with closing(sqlite3.connect(file)) as database:
        tables = ("records", "fields", "turns", "links")
        return sum(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables)


async def metric(replica: Server, series: str) -> float:
    async with aiohttp.request("GET", f"{replica.url}/metrics") as response:
        lines = (await response.text()).splitlines()
    return float(dict(line.rsplit(" ", 1) for line in lines if line.startswith("handrail_"))[series])


@dataclass(frozen=True)
class Recorded:
    """What the database has, by the admin API."""

    request_ids: list[str]
    tokens_of_requests: int
    tokens_of_spend: int


async def recorded(replica: Server) -> Recorded:
    ids, tokens, query = [], 0, {"limit": 1000}
    async with aiohttp.ClientSession(replica.url, headers={"authorization": f"Bearer {ADMIN_KEY}"}) as admin:
        while query.get("after", "") is not None:
            page = await (await admin.get("/admin/requests", params=query, raise_for_status=True)).json()
            ids += [each["request_id"] for each in page["data"]]
            tokens += sum(_tokens(each["spend"]) for each in page["data"])
            query["after"] = page["next"]
        spend = await (await admin.get("/admin/spend", raise_for_status=True)).json()
    return Recorded(ids, tokens, _tokens(spend["data"]))


def _tokens(rows: list[dict[str, int]]) -> int:
    return sum(row["input_tokens"] + row["output_tokens"] for row in rows)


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
