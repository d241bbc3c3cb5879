"""The course of a drill, and the evidence that it leaves."""

import asyncio
import sys
import time
from dataclasses import dataclass
from typing import Any

import aiohttp
import orjson

from benchmarks.drill import gauges
from benchmarks.drill.client import Client, Outcome
from benchmarks.drill.faults import faults_for
from benchmarks.drill.fleet import Fleet, until
from benchmarks.drill.policy import BUDGET_WINDOW, SESSION_TTL
from benchmarks.drill.traffic import Traffic

_FAULTS_SHARE = 0.25  # Of the requests. The rest shows whether things level off.
_LEAST_CALM_SECONDS = 15


@dataclass(frozen=True)
class Fault:
    name: str
    began: float
    ended: float
    open_streams: int


@dataclass(frozen=True)
class Evidence:
    streams: int  # How many were meant to be open.
    outcomes: list[Outcome]
    calls: list[dict[str, Any]]  # The upstreams' journals.
    finished: list[dict[str, Any]]
    logs: list[str]
    faults: list[Fault]
    samples: list[gauges.Sample]  # From the last fault to the end of the load.
    before: gauges.Sample
    at_rest: gauges.Sample
    still_in_flight: float
    recorded: gauges.Recorded


async def drill(fleet: Fleet, requests: int, streams: int, shares_session: bool) -> Evidence:
    await fleet.start()
    for replica in fleet.replicas:
        await gauges.until_ready(replica)
    await asyncio.sleep(5)  # One worker makes a replica ready, while the other may still be starting.
    before = await gauges.sample(fleet, 0)

    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as http:
        client = Client(http, fleet.replicas)
        traffic = Traffic(client, shares_session)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(traffic.run(streams))
            faults = await _do_harm(fleet, client, requests, streams)
            samples = await _watch(fleet, client, requests)
            traffic.is_stopping = True
            _say(client, "letting streams end and keys expire")

    await asyncio.sleep(max(SESSION_TTL, BUDGET_WINDOW) + 5)
    at_rest = await gauges.sample(fleet, len(client.outcomes))
    in_flight = sum([await gauges.metric(each, "handrail_requests_in_flight") for each in fleet.replicas])
    notes = [
        orjson.loads(line) | {"server": name}
        for name, journal in fleet.journals.items()
        for line in journal.read_bytes().splitlines()
    ]
    calls, finished = ([note for note in notes if note["event"] == event] for event in ("called", "finished"))
    logs = [line for each in fleet.replicas for line in each.log.read_text().splitlines() if line.startswith("{")]
    recorded = await gauges.recorded(fleet.replicas[0])
    return Evidence(
        streams, client.outcomes, calls, finished, logs, faults, samples, before, at_rest, in_flight, recorded
    )


async def _do_harm(fleet: Fleet, client: Client, requests: int, streams: int) -> list[Fault]:
    def is_loaded() -> bool:
        """A replica that has just started has no streams to lose."""
        return client.open_streams >= streams and all(each.open_streams > 0.4 * streams for each in fleet.replicas)

    faults, planned = [], faults_for(fleet)
    for number, fault in enumerate(planned, 1):
        await asyncio.sleep(3)  # Breakers close again.
        due = requests * _FAULTS_SHARE * number / len(planned)
        await until(lambda due=due: len(client.outcomes) >= due, "the load to go on", 600)
        await until(is_loaded, f"{streams} open streams")
        _say(client, fault.__name__)
        began, open_streams = time.time(), client.open_streams
        await fault(fleet)
        faults.append(Fault(fault.__name__, began, time.time(), open_streams))
    return faults


async def _watch(fleet: Fleet, client: Client, requests: int) -> list[gauges.Sample]:
    samples: list[gauges.Sample] = []
    while len(client.outcomes) < requests or len(samples) < _LEAST_CALM_SECONDS:
        await asyncio.sleep(1)
        samples.append(last := await gauges.sample(fleet, len(client.outcomes)))
        if len(samples) % 30 == 0:
            megabytes = [round(each) for each in last.megabytes]
            _say(client, f"{megabytes} MB, {last.sockets} sockets, {last.keys:,} keys")
    return samples


def _say(client: Client, news: str) -> None:
    print(f"{len(client.outcomes):>9,} requests, {client.open_streams:>5,} streams open: {news}", file=sys.stderr)
