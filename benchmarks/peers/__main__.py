"""Handrail beside two proxies that check nothing, Portkey and LiteLLM: one worker each, on loopback, in one run."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import uvloop

from benchmarks import probes
from benchmarks.checks import Guard, Invalid
from benchmarks.load import Rounds, milliseconds_to_first_token, seconds_to_first_reply, take_turns
from benchmarks.peers import chart
from benchmarks.peers.litellm import LITELLM
from benchmarks.peers.peer import Peer, require_loopback
from benchmarks.peers.portkey import PORTKEY
from benchmarks.peers.vllm_router import VLLM_ROUTER
from benchmarks.report import figure, heading, row
from benchmarks.rig import Rig
from benchmarks.servers import HERE, Server, serving_mock, serving_relay
from benchmarks.workloads import CROWD, WORKLOADS, Workload

_RELAY = Peer(lambda rig: serving_relay(rig.mock), dict.fromkeys(WORKLOADS, Guard.NONE))
_HANDRAIL = Peer(Rig.handrail, dict.fromkeys(WORKLOADS, Guard.ALL))
_PEERS = (_RELAY, VLLM_ROUTER, _HANDRAIL, PORTKEY, LITELLM)
_STARTS = 3


async def _start(peer: Peer, rig: Rig, running: ExitStack) -> tuple[Server, float]:
    """Leaves the last of several starts running."""
    seconds = []
    for _ in range(_STARTS):
        running.close()
        server = running.enter_context(peer.serving(rig))
        require_loopback(server)
        seconds.append(await seconds_to_first_reply(server))
    server.settle(quiet=0.5)
    return server, statistics.median(seconds)


async def _compare(servers: Sequence[Server], name: str, workload: Workload) -> list[Rounds]:
    expecting = [replace(server, guards=peer.guards[name]) for peer, server in zip(_PEERS, servers, strict=True)]
    results = await take_turns(expecting, workload)
    for peer, server, result in zip(_PEERS, servers, results, strict=True):
        peer.require_as_described(server, name, result.guards())
        require_loopback(server)
    return results


async def _print_table(rig: Rig, servers: Sequence[Server], start_ups: Sequence[float]) -> dict[str, list[float]]:
    heading("", *(server.name for server in servers))
    results, costs = {}, {}
    for name, workload in rig.workloads().items():
        results[name] = await _compare(servers, name, workload)
        costs[name] = bare, *others = [each.cpu_milliseconds() for each in results[name]]
        row(f"`{name}`, CPU ms", bare, *(f"{figure(cost)} (×{figure(cost / bare)})" for cost in others))
    alone = await _compare(servers, "small", replace(WORKLOADS["small"].times(rig.share / 4), connections=1))
    for label, rounds in (("alone", alone), ("on 16 connections", results["small"])):
        row(f"Latency {label}, median, ms", *(each.latency() for each in rounds))
        row(f"Latency {label}, 99th percentile, ms", *(each.latency(99) for each in rounds))
    row("Requests a second", *(each.per_second() for each in results["small"]))
    direct, *waits = await milliseconds_to_first_token([rig.mock, *servers], rig.share)
    row("Added to the first token, ms", *(wait - direct for wait in waits))
    crowded = await _compare(servers, "paced", CROWD)
    row("First token under 200 streams, median, ms", *(each.first_token() for each in crowded))
    row("First token under 200 streams, 99th percentile, ms", *(each.first_token(99) for each in crowded))
    row("Memory, MB", *(max(each.megabytes() for each in own) for own in zip(*results.values(), strict=True)))
    row("Start-up, s", *start_ups)
    return costs


async def _measure(rig: Rig, chart_path: Path) -> None:
    with ExitStack() as stack:
        started = [await _start(peer, rig, stack.enter_context(ExitStack())) for peer in _PEERS]
        servers, start_ups = zip(*started, strict=True)
        # Node compiles as it goes, which halves Portkey's cost over its first 5,000 requests.
        for name in ("small", "burst"):
            await _compare(servers, name, WORKLOADS[name])
        costs = await _print_table(rig, servers, start_ups)
        for peer, server in zip(_PEERS, servers, strict=True):
            if peer is _HANDRAIL:
                await probes.require_call_limit(server)
            if peer not in (_RELAY, VLLM_ROUTER):
                await probes.require_masked_replies(server)
                await probes.require_fallback(server)
    print("\n" + "\n".join(peer.differences.strip() for peer in _PEERS if peer.differences))
    chart.draw(chart_path, [server.name for server in servers], costs)
    print(f"\nEvery guard fired as described. The chart is in {chart_path}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the usual number of requests, for a quick look")
    parser.add_argument(
        "--chart", type=Path, default=HERE.parent / "docs/internals/performance.svg", help="the SVG to write"
    )
    options = parser.parse_args()
    if options.chart.suffix != ".svg" or not options.chart.parent.is_dir():
        parser.error(f"--chart must name an .svg file in a folder that exists, not {options.chart}")
    print("Starting and warming up the gateways. A full run takes up to fifteen minutes.", file=sys.stderr)
    with serving_mock() as mock, tempfile.TemporaryDirectory() as folder:
        uvloop.run(_measure(Rig(mock, Path(folder), options.share), options.chart))


if __name__ == "__main__":
    try:
        main()
    except Invalid as error:
        sys.exit(str(error))
