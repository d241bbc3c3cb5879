"""What `provenance` adds to `agent`, whose every result it stores. The target is 25%.

In the second row, every call also has a target that stands nowhere, so all that is stored is searched. That runs in
shadow, so that the agent goes on.
"""

from benchmarks.checks import Invalid
from benchmarks.load import body_of, client_of, exchange, take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy
from benchmarks.servers import Server
from benchmarks.workloads import WORKLOADS, agent

_MOST_ADDED = 0.25
_ROUNDS = 7  # The difference is small beside the noise.
_TARGETED = {"search": {"result": "mixed", "targets": ["query"]}}


def _with_stage(tools: dict[str, object], **options: object) -> dict[str, object]:
    content = policy()
    return content | {"tools": tools, "stages": [*content["stages"], {"use": "provenance", **options}]}


async def _statuses(server: Server) -> list[int]:
    async with client_of(server) as client:
        return [(await exchange(client, body_of(turn, "chat"), "chat")).status for turn in agent(turns=2)]


async def measure(rig: Rig) -> None:
    with rig.handrail(_with_stage(_TARGETED, action="deny")) as refusing:
        if await _statuses(refusing) != [200, 403]:
            raise Invalid("A call with a target must be refused after the first result, and not before.")
    heading("Calls", "Without, CPU ms", "With `provenance`, CPU ms", "Added")
    with (
        rig.handrail() as without,
        rig.handrail(_with_stage({})) as plain,
        rig.handrail(_with_stage(_TARGETED, mode="shadow")) as searching,
    ):
        results = await take_turns((without, plain, searching), WORKLOADS["agent"].times(rig.share), rounds=_ROUNDS)
        before, after, worst = (each.cpu_milliseconds() for each in results)
    row("Those of `agent`", before, after, f"{after / before - 1:.0%}")
    row("Each with a target that stands nowhere", before, worst, f"{worst / before - 1:.0%}")
    rig.targets.at_most(_MOST_ADDED, after / before - 1, "the share that `provenance` adds to `agent`")
