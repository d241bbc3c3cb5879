"""CPU time of a translated stream, as a multiple of the same client's on a server of its own dialect. At most 2."""

from contextlib import ExitStack
from typing import Any

from benchmarks.dialects import PATHS
from benchmarks.load import directions_in, take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy
from benchmarks.workloads import Workload

_MOST = 2


def _policy(server: str, workload: Workload) -> dict[str, Any]:
    """Not every dialect has the field in which directions reach the mock, so an alias sets them."""
    content = policy()
    content["upstreams"]["mock"]["speaks"] = [server]
    directions = directions_in(next(iter(workload.conversation())))
    content["models"]["bench"] = {"drop": ["stop"], "set": {**directions, "dialect": server}}
    return content


async def measure(rig: Rig) -> None:
    heading("Workload", "Client", *(f"On {server.title()}" for server in PATHS))
    for name, workload in rig.workloads(["burst", "paced"]).items():
        with ExitStack() as stack:
            servers = [stack.enter_context(rig.handrail(_policy(server, workload))) for server in PATHS]
            for client in PATHS:
                rounds = await take_turns(servers, workload, client)
                times = {server: each.cpu_milliseconds() for server, each in zip(PATHS, rounds, strict=True)}
                ratios = {server: time / times[client] for server, time in times.items()}
                row(f"`{name}`", client.title(), *ratios.values())
                rig.targets.at_most(_MOST, max(ratios.values()), f"translating `{name}` for {client}")
