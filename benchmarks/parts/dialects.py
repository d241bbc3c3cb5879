"""CPU time as a multiple of the relay's, in each dialect. The others may cost 1.5 times Chat's multiple."""

from benchmarks.dialects import PATHS
from benchmarks.load import take_turns
from benchmarks.report import heading, row
from benchmarks.rig import Rig
from benchmarks.servers import serving_relay

_MOST_OF_CHATS = 1.5


async def measure(rig: Rig) -> None:
    heading("Workload", *map(str.title, PATHS))
    with serving_relay(rig.mock) as relay, rig.handrail() as handrail:
        for name, workload in rig.workloads().items():
            ratios = {}
            for dialect in PATHS:
                bare, guarded = await take_turns((relay, handrail), workload, dialect)
                ratios[dialect] = guarded.cpu_milliseconds() / bare.cpu_milliseconds()
            row(f"`{name}`", *ratios.values())
            chat = ratios.pop("chat")
            for dialect, ratio in ratios.items():
                rig.targets.at_most(chat * _MOST_OF_CHATS, ratio, f"the ratio on `{name}` in {dialect}")
