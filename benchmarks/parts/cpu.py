"""CPU time for a request, as a multiple of the relay's, and memory after each workload."""

from benchmarks import probes
from benchmarks.load import take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig
from benchmarks.servers import serving_relay

_MOST_RATIO = {"small": 3, "burst": 3, "paced": 2, "history": 7, "agent": 3}
_MOST_MEGABYTES = 220


async def measure(rig: Rig) -> None:
    heading("Workload", "Relay, CPU ms", "Handrail, CPU ms", "Ratio", "At most", "Relay, MB", "Handrail, MB")
    with serving_relay(rig.mock) as relay, rig.handrail() as handrail:
        for name, workload in rig.workloads().items():
            bare, guarded = await take_turns((relay, handrail), workload)
            costs = bare.cpu_milliseconds(), guarded.cpu_milliseconds()
            ratio = costs[1] / costs[0]
            row(f"`{name}`", *costs, ratio, _MOST_RATIO[name], bare.megabytes(), guarded.megabytes())
            rig.targets.at_most(_MOST_RATIO[name], ratio, f"the ratio on `{name}`")
            rig.targets.at_most(_MOST_MEGABYTES, guarded.megabytes(), f"MB after `{name}`")
        await probes.require_masked_replies(handrail)
        await probes.require_call_limit(handrail)
        await probes.require_fallback(handrail)
