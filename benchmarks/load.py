"""Sends a workload to servers, times it, and checks every reply."""

import asyncio
import io
import operator
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import aiohttp
import orjson

from benchmarks import checks, dialects
from benchmarks.checks import Guard
from benchmarks.servers import Server
from benchmarks.workloads import FIRST_TOKEN, WORKLOADS, Workload

Conversations = list[list[bytes]]

_HEADERS = {"content-type": "application/json", "authorization": "Bearer bench"}
_USUAL_FIELDS = ("model", "messages", "stream", "tools")
_TURNS_IN_A_ROUND = 4  # A spell lasts seconds, so turns are as short as will keep the connections busy.
_STREAMED_BODY = 2**20  # aiohttp warns that writing more at once holds up its loop.


@dataclass(frozen=True)
class Exchange:
    sent: float
    status: int
    pieces: list[bytes]
    arrivals: list[float]

    def text(self) -> str:
        return checks.text_of(self.status, b"".join(self.pieces))

    def milliseconds(self) -> float:
        return (self.arrivals[-1] - self.sent) * 1000

    def first_token_milliseconds(self) -> float:
        """Headers and a chunk that only names the role are not a token."""
        received = b""
        for piece, arrival in zip(self.pieces, self.arrivals, strict=True):
            received += piece
            if dialects.streamed_text(received.rpartition(b"\n")[0]):
                return (arrival - self.sent) * 1000
        raise checks.Invalid("A stream had no text.")


@dataclass(frozen=True)
class Round:
    """It keeps no reply, so that the load generator's garbage collector stays out of later timings."""

    latencies: list[float]
    first_tokens: list[float]
    seconds: float
    cpu_milliseconds: float  # For one request.
    megabytes: float
    guards: Guard  # Those that fired on every request.


class Rounds(list[Round]):
    """One server's rounds of one workload."""

    def cpu_milliseconds(self) -> float:
        """The mean: a shared machine has quick and slow spells, and a median would jump from one to the other."""
        return statistics.fmean(each.cpu_milliseconds for each in self)

    def seconds(self) -> float:
        return sum(each.seconds for each in self)

    def per_second(self) -> float:
        return sum(len(each.latencies) for each in self) / self.seconds()

    def latency(self, percentile: int = 50) -> float:
        return _percentile([latency for each in self for latency in each.latencies], percentile)

    def first_token(self, percentile: int = 50) -> float:
        return _percentile([wait for each in self for wait in each.first_tokens], percentile)

    def megabytes(self) -> float:
        return max(each.megabytes for each in self)

    def guards(self) -> Guard:
        return reduce(operator.and_, (each.guards for each in self))


def _percentile(values: Sequence[float], percentile: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[percentile - 1]


def directions_in(chat: dialects.Json) -> dialects.Json:
    return {key: value for key, value in chat.items() if key not in _USUAL_FIELDS}


def body_of(chat: dialects.Json, dialect: str = "chat") -> bytes:
    """Other fields direct the mock. They travel as a stop sequence, since some gateways drop what they do not know."""
    usual = {key: value for key, value in chat.items() if key in _USUAL_FIELDS}
    if directions := directions_in(chat):
        usual["stop"] = [orjson.dumps(directions).decode()]
    return orjson.dumps(dialects.request(dialect, usual))


def encode(workload: Workload, dialect: str = "chat") -> Conversations:
    return [[body_of(chat, dialect) for chat in workload.conversation()] for _ in range(workload.conversations)]


def client_of(server: Server) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        server.url, headers={**_HEADERS, **server.headers}, connector=aiohttp.TCPConnector(limit=0)
    )


async def exchange(client: aiohttp.ClientSession, body: bytes, dialect: str = "chat") -> Exchange:
    pieces, arrivals = [], []
    data = io.BytesIO(body) if len(body) > _STREAMED_BODY else body
    sent = time.perf_counter()
    async with client.post(dialects.PATHS[dialect], data=data) as response:
        async for piece in response.content.iter_any():
            arrivals.append(time.perf_counter())
            pieces.append(piece)
    return Exchange(sent, response.status, pieces, arrivals)


def verify(server: Server, exchanges: Sequence[Exchange]) -> Guard:
    guards = reduce(operator.and_, (checks.fired(each.text()) for each in exchanges))
    checks.require(server.name, server.guards, guards)
    return guards


async def send(server: Server, conversations: Conversations, connections: int, dialect: str = "chat") -> Round:
    """Each connection sends its next request when the last reply has ended."""
    waiting = list(conversations)
    exchanges: list[Exchange] = []

    async def converse(client: aiohttp.ClientSession) -> None:
        while waiting:
            for body in waiting.pop():
                exchanges.append(await exchange(client, body, dialect if server.has_dialects else "chat"))

    async with client_of(server) as client:
        cpu, started = server.cpu_seconds(), time.perf_counter()
        await asyncio.gather(*(converse(client) for _ in range(connections)))
        seconds = time.perf_counter() - started
        server.settle()
        cpu = server.cpu_seconds() - cpu
    guards = verify(server, exchanges)
    latencies = [each.milliseconds() for each in exchanges]
    first_tokens = [each.first_token_milliseconds() for each in exchanges if not each.pieces[0].startswith(b"{")]
    return Round(latencies, first_tokens, seconds, cpu * 1000 / len(exchanges), server.megabytes(), guards)


async def take_turns(
    servers: Sequence[Server], workload: Workload, dialect: str = "chat", rounds: int = 3
) -> list[Rounds]:
    """Turns let a busy spell on the machine slow all servers alike. Each sees the same texts, and sees them once."""
    results = [Rounds() for _ in servers]
    turns = max(1, min(_TURNS_IN_A_ROUND, workload.conversations // (4 * workload.connections)))
    for is_warm, each in [(False, workload.times(0.25)), *[(True, workload.times(1 / turns))] * (rounds * turns)]:
        conversations = encode(each, dialect)
        for server, result in zip(servers, results, strict=True):
            if result.seconds() > server.seconds_for_a_workload:
                continue
            count = max(workload.connections, int(len(conversations) * server.share))
            measured = await send(server, conversations[:count], workload.connections, dialect)
            if is_warm:
                result.append(measured)
    return results


async def milliseconds_to_first_token(servers: Sequence[Server], share: float) -> list[float]:
    return [each.first_token() for each in await take_turns(servers, FIRST_TOKEN.times(share))]


async def seconds_to_first_reply(server: Server) -> float:
    """From the start of the process. An open port alone would leave out whatever is loaded on first use."""
    async with client_of(server) as client:
        first = await exchange(client, encode(WORKLOADS["small"].times(0))[0][0])
    verify(server, [first])
    return first.arrivals[-1] - server.started
