"""CPU time for a request, beside a bare relay and the first release, and memory after each workload."""

from dataclasses import replace

from benchmarks import probes
from benchmarks.checks import Guard
from benchmarks.load import take_turns
from benchmarks.release import serving_release
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy
from benchmarks.servers import serving_relay
from benchmarks.workloads import CODE_WORKLOADS

_MOST_SHARE = {"small": 0.9, "burst": 0.8, "paced": 0.8, "history": 0.6, "agent": 0.6}
_MOST_MEGABYTES = 220


async def measure(rig: Rig) -> None:
    heading("Workload", "Relay, CPU ms", "No stages", "The release", "Today", "Share of the release's", "At most", "MB")
    with (
        serving_relay(rig.mock) as relay,
        rig.handrail(policy() | {"stages": []}) as without_stages,
        serving_release(rig) as release,
        rig.handrail() as handrail,
    ):
        servers = relay, replace(without_stages, guards=Guard.NONE), release, handrail
        of_code = {} if rig.only else {name: each.times(rig.share) for name, each in CODE_WORKLOADS.items()}
        for name, workload in (rig.workloads() | of_code).items():
            results = await take_turns(servers, workload, rounds=5)
            costs, megabytes = [each.cpu_milliseconds() for each in results], results[-1].megabytes()
            row(f"`{name}`", *costs, f"{(share := costs[-1] / costs[-2]):.2f}", _MOST_SHARE.get(name, ""), megabytes)
            if name in _MOST_SHARE:
                rig.targets.at_most(_MOST_SHARE[name], share, f"the share of the release's CPU on `{name}`")
            rig.targets.at_most(_MOST_MEGABYTES, megabytes, f"MB after `{name}`")
        await probes.require_masked_replies(handrail)
        await probes.require_call_limit(handrail)
        await probes.require_fallback(handrail)
