"""From starting the process to the end of its first guarded reply, over five starts."""

import statistics

from benchmarks.load import seconds_to_first_reply
from benchmarks.report import heading, row
from benchmarks.rig import Rig

_STARTS = 5
_MOST_SECONDS = 3


async def measure(rig: Rig) -> None:
    heading("Median, s", "Slowest, s", "At most", "MB then")
    seconds, megabytes = [], []
    for _ in range(_STARTS):
        with rig.handrail() as handrail:
            seconds.append(await seconds_to_first_reply(handrail))
            megabytes.append(handrail.megabytes())
    row(statistics.median(seconds), max(seconds), _MOST_SECONDS, max(megabytes))
    rig.targets.at_most(_MOST_SECONDS, statistics.median(seconds), "start-up in seconds")
