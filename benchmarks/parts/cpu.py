"""CPU time for a request, as a multiple of the relay's, and memory after each workload."""

from dataclasses import replace

from benchmarks import probes
from benchmarks.checks import Guard
from benchmarks.load import take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy
from benchmarks.servers import serving_relay

_MOST_RATIO = {"small": 3, "burst": 3, "paced": 2, "history": 7, "agent": 3}
_MOST_MEGABYTES = 220


async def measure(rig: Rig) -> None:
    heading("Workload", "Relay, CPU ms", "Handrail, CPU ms", "Ratio", "At most", "Ratio with no stages", "MB")
    with (
        serving_relay(rig.mock) as relay,
        rig.handrail() as handrail,
        rig.handrail(policy() | {"stages": []}) as without_stages,
    ):
        servers = relay, handrail, replace(without_stages, guards=Guard.NONE)
        for name, workload in rig.workloads().items():
            bare, guarded, unguarded = await take_turns(servers, workload, rounds=5)
            costs = bare.cpu_milliseconds(), guarded.cpu_milliseconds()
            ratio, floor = costs[1] / costs[0], unguarded.cpu_milliseconds() / costs[0]
            row(f"`{name}`", *costs, ratio, _MOST_RATIO[name], floor, guarded.megabytes())
            rig.targets.at_most(_MOST_RATIO[name], ratio, f"the ratio on `{name}`")
            rig.targets.at_most(_MOST_MEGABYTES, guarded.megabytes(), f"MB after `{name}`")
        await probes.require_masked_replies(handrail)
        await probes.require_call_limit(handrail)
        await probes.require_fallback(handrail)
