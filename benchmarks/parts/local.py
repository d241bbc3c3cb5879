"""The local store beside the memory store. CPU time includes the thread that writes the file to disk."""

from benchmarks.load import take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy

_MOST_EXTRA_MILLISECONDS = 0.3


async def measure(rig: Rig) -> None:
    heading("Workload", "In memory, CPU ms", "On the local store, CPU ms", "More by", "At most")
    with rig.handrail(policy() | {"store": "memory"}) as in_memory, rig.handrail(policy()) as on_disk:
        for name, workload in rig.workloads(["small", "history", "agent"]).items():
            memory, local = (
                each.cpu_milliseconds() for each in await take_turns((in_memory, on_disk), workload, rounds=5)
            )
            row(f"`{name}`", memory, local, local - memory, _MOST_EXTRA_MILLISECONDS if name == "small" else "")
            if name == "small":
                rig.targets.at_most(_MOST_EXTRA_MILLISECONDS, local - memory, "the local store's cost on `small`")
