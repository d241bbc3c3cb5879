"""CPU per request through Handrail and through a relay that checks nothing, side by side on loopback.

Usage: python -m benchmarks.run [WORKLOAD ...]
"""

import asyncio
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import orjson
import psutil

from benchmarks import dialects
from benchmarks.workloads import DOMAIN, FILTERED_TERM, TOOL_WORKLOADS, WORKLOADS, Workload

_HERE = Path(__file__).parent
_ROUNDS = 3
_MOST_RATIO: dict[str, float] = {"small": 6, "burst": 6, "paced": 6, "history": 12, "agent": 6}
_MOST_MEGABYTES = 220
_MOST_OF_CHATS_RATIO = 1.5
_MOST_FOR_TOOL_RULES = 0.25
_TOOL_ROUNDS = 7  # The difference is small beside the noise.
_TOOL_RULES = """
  - use: tool_rules
    rules:
      - tools: [delete_*, drop_*]
      - {tools: [search], when: 'args.query.contains("refused")', action: deny}
"""


@dataclass(frozen=True)
class Server:
    port: int
    process: psutil.Process
    guarded: bool

    def cpu_seconds(self) -> float:
        """Linux's clock for a process is exact; what psutil reads moves in steps of 10 ms."""
        if sys.platform == "linux":
            return time.clock_gettime((~self.process.pid << 3) | 2)
        return sum(self.process.cpu_times()[:2])

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 2**20


@contextmanager
def _serving(*arguments: str, guarded: bool = False, mock: str = "") -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, *(each.replace("PORT", str(port)) for each in arguments)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, env={**os.environ, "MOCK_URL": mock}) as child:
        try:
            while child.poll() is None and not _is_listening(port):
                time.sleep(0.05)
            if child.poll() is not None:
                sys.exit(f"This did not start: {' '.join(command)}")
            yield Server(port, psutil.Process(child.pid), guarded)
        finally:
            child.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _check(reply: bytes, guarded: bool) -> None:
    """A figure counts only if the guards really ran."""
    text = reply.decode() if reply.startswith(b"{") else dialects.streamed_text(reply)
    masked_and_restored, filtered = DOMAIN in text and "RAW" not in text, "[REDACTED]" in text
    if (masked_and_restored, filtered, FILTERED_TERM not in text) != (guarded,) * 3:
        sys.exit(f"Unexpected reply: {text[:2000]}")


async def _milliseconds(server: Server, workload: Workload, dialect: str, share: float = 1) -> float:
    conversations = [
        [orjson.dumps(dialects.request(dialect, body)) for body in workload.conversation()]
        for _ in range(max(1, int(workload.conversations * share)))
    ]
    replies: list[bytes] = []
    headers = {"content-type": "application/json", "authorization": "Bearer bench"}

    async def converse(client: aiohttp.ClientSession) -> None:
        while conversations:
            for body in conversations.pop():
                async with client.post(
                    dialects.PATHS[dialect if server.guarded else "chat"], data=body, headers=headers
                ) as response:
                    replies.append(await response.read())

    async with aiohttp.ClientSession(f"http://127.0.0.1:{server.port}") as client:
        before = server.cpu_seconds()
        await asyncio.gather(*(converse(client) for _ in range(workload.connections)))
        spent = server.cpu_seconds() - before
    for reply in replies:
        _check(reply, server.guarded)
    return spent * 1000 / len(replies)


async def _medians(servers: tuple[Server, ...], workload: Workload, dialect: str, rounds: int) -> list[float]:
    """The servers take turns, so that a busy spell on the machine slows them alike."""
    times = [[await _milliseconds(server, workload, dialect) for server in servers] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


async def _compare(names: list[str], relay: Server, handrail: Server) -> bool:
    print("| Workload | Dialect | Relay, CPU ms | Handrail, CPU ms | Ratio | At most | Handrail, MB |")
    print("| --- " * 7 + "|")
    missed = []
    for name in names:
        workload, most = WORKLOADS[name], _MOST_RATIO[name]
        for server in (relay, handrail):
            await _milliseconds(server, workload, "chat", share=0.25)
        for dialect in dialects.PATHS:
            bare, guarded = await _medians((relay, handrail), workload, dialect, _ROUNDS)
            ratio, memory = guarded / bare, handrail.megabytes()
            row = f"| `{name}` | {dialect} | {bare:.2f} | {guarded:.2f} | {ratio:.1f} | {most:.3g} | {memory:.0f} |"
            print(row, flush=True)
            if ratio > most or memory >= _MOST_MEGABYTES:
                missed.append(f"{name} ({dialect})")
            most = ratio * _MOST_OF_CHATS_RATIO if dialect == "chat" else most
    print(f"\nThe relay holds {relay.megabytes():.0f} MB. Targets missed: {', '.join(missed) or 'none'}.")
    return not missed


async def _refuses(server: Server, dialect: str) -> bool:
    question = {"next_call": "call_refused", "messages": [{"role": "user", "content": f"I am ann@{DOMAIN}."}]}
    url = f"http://127.0.0.1:{server.port}{dialects.PATHS[dialect]}"
    async with aiohttp.request("POST", url, json=dialects.request(dialect, question)) as response:
        return response.status == 403


async def _price_tool_rules(names: list[str], without: Server, ruled: Server) -> bool:
    print("| Workload | Dialect | Without, CPU ms | With `tool_rules`, CPU ms | Added |")
    print("| --- " * 5 + "|")
    missed, pair = [], (without, ruled)
    for name in names:
        for dialect in dialects.PATHS:
            if [await _refuses(server, dialect) for server in pair] != [False, True]:
                sys.exit("The rule did not refuse its call.")
            before, after = await _medians(pair, TOOL_WORKLOADS[name], dialect, _TOOL_ROUNDS)
            print(f"| `{name}` | {dialect} | {before:.2f} | {after:.2f} | {after / before - 1:.0%} |", flush=True)
            if after / before - 1 > _MOST_FOR_TOOL_RULES:
                missed.append(f"{name} ({dialect})")
    print(f"\nOver {_MOST_FOR_TOOL_RULES:.0%}: {', '.join(missed) or 'none'}.")
    return not missed


def serving_policy(policy: Path, mock: str) -> AbstractContextManager[Server]:
    return _serving("-m", "handrail", "serve", "--policy", str(policy), "--port", "PORT", guarded=True, mock=mock)


def main(names: list[str]) -> int:
    known = [*WORKLOADS, *TOOL_WORKLOADS]
    if unknown := set(names).difference(known):
        sys.exit(f"No such workload: {', '.join(unknown)}. There are: {', '.join(known)}.")
    met, policy = [], _HERE / "policy.yaml"
    with _serving("-m", "benchmarks.mock", "PORT") as model, tempfile.TemporaryDirectory() as folder:
        mock = f"http://127.0.0.1:{model.port}/v1"
        if chosen := [name for name in names or known if name in WORKLOADS]:
            with _serving(str(_HERE / "relay.py"), "PORT", mock) as relay, serving_policy(policy, mock) as handrail:
                met.append(asyncio.run(_compare(chosen, relay, handrail)))
        if chosen := [name for name in names or known if name in TOOL_WORKLOADS]:
            with_rules = Path(folder, "policy.yaml")
            with_rules.write_text(policy.read_text() + _TOOL_RULES)
            with serving_policy(policy, mock) as without, serving_policy(with_rules, mock) as ruled:
                met.append(asyncio.run(_price_tool_rules(chosen, without, ruled)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
