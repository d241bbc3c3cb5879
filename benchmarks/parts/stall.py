"""The longest waits of others while a 10 MB request passes: four `paced` streams, and a prober of `/healthz`.

Each figure is the median of three requests' longest. The target of 100 ms is for gaps between chunks and for probes.
The first row shows the waits that come from the machine, and from guards that hold back a possible match.
"""

import asyncio
import statistics
import time
from collections.abc import Callable
from itertools import pairwise

import aiohttp

from benchmarks.load import Exchange, body_of, client_of, encode, exchange, seconds_to_first_reply, verify
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy
from benchmarks.servers import Server, serving_mock
from benchmarks.workloads import WORKLOADS, Conversation, long_chinese, long_history, long_prose

_SIZE = 10 * 2**20
_MOST_MILLISECONDS = 100
_ROUNDS = 3
_STREAMS = 4
_LARGE: dict[str, Callable[[int], Conversation]] = {
    "One message of prose with addresses": long_prose,
    "Code and JSON results in 6,000 messages": long_history,
    "One message of Chinese": long_chinese,
}


async def _stream(client: aiohttp.ClientSession, done: asyncio.Event, streams: list[Exchange]) -> None:
    while not done.is_set():
        streams.append(await exchange(client, encode(WORKLOADS["paced"].times(0))[0][0]))


async def _probe(client: aiohttp.ClientSession, done: asyncio.Event, waits: list[float]) -> None:
    while not done.is_set():
        sent = time.perf_counter()
        async with client.get("/healthz", raise_for_status=True) as response:
            await response.read()
        waits.append(time.perf_counter() - sent)
        await asyncio.sleep(0.005)


async def _watch(handrail: Server, body: bytes | None) -> list[float]:
    """In milliseconds: the request's own time, and the longest gap, probe and wait for a first token."""
    done = asyncio.Event()
    streams: list[Exchange] = []
    probes: list[float] = []
    async with client_of(handrail) as client, asyncio.TaskGroup() as tasks:
        tasks.create_task(_probe(client, done, probes))
        for _ in range(_STREAMS):  # Out of step, so that some stream is always under way.
            tasks.create_task(_stream(client, done, streams))
            await asyncio.sleep(0.15)
        large = await exchange(client, body) if body else await asyncio.sleep(1)
        done.set()
    verify(handrail, [*streams, large] if large else streams)
    gap = max(later - earlier for each in streams for earlier, later in pairwise(each.arrivals))
    first_token = max(each.first_token_milliseconds() for each in streams)
    return [large.milliseconds() if large else 0, gap * 1000, max(probes) * 1000, first_token]


def _body(conversation: Callable[[int], Conversation]) -> bytes:
    return body_of(next(conversation(_SIZE)) | {"model": "large"})


async def measure(rig: Rig) -> None:
    heading("The request", "It takes, ms", "Gap between chunks, ms", "Probe, ms", "First token, ms", "MB after")
    # A mock of its own, which would otherwise hold up the streams while it parsed the large body.
    with serving_mock() as second:
        content = policy() | {"default_upstream": "mock"}
        content["upstreams"]["second"] = {"url": f"{second.url}/v1"}
        content["models"]["large"] = {"model": "bench", "upstream": "second"}
        with rig.handrail(content) as handrail:
            await seconds_to_first_reply(handrail)
            for what, conversation in {"None": None, **_LARGE}.items():
                rounds = [await _watch(handrail, conversation and _body(conversation)) for _ in range(_ROUNDS)]
                took, gap, probe, first_token = map(statistics.median, zip(*rounds, strict=True))
                row(what, took or "", gap, probe, first_token, handrail.megabytes())
                if conversation:
                    rig.targets.at_most(_MOST_MILLISECONDS, max(gap, probe), f"the stall in ms ({what})")
