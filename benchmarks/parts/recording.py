"""CPU time on `small` with and without the history of requests. It includes the thread that writes the database."""

from benchmarks.load import take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig, policy

_MOST_SHARE = 0.1


async def measure(rig: Rig) -> None:
    heading("With `history: false`, CPU ms", "By default, CPU ms", "Added", "At most")
    with rig.handrail(policy() | {"history": False}) as without, rig.handrail() as usual:
        for workload in rig.workloads(["small"]).values():
            off, on = (each.cpu_milliseconds() for each in await take_turns((without, usual), workload, rounds=10))
            row(off, on, f"{on / off - 1:.0%}", f"{_MOST_SHARE:.0%}")
            rig.targets.at_most(_MOST_SHARE, on / off - 1, "the share that recording adds to `small`")
