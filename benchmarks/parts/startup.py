"""From starting the process to the end of its first guarded reply, over five starts."""

import asyncio
import statistics

from benchmarks.load import seconds_to_first_reply
from benchmarks.report import heading, row
from benchmarks.rig import Rig

_STARTS = 5
_UNTIL_REST = 3  # By then the request is in the database, whose library loads on first use.
_MOST_SECONDS = 2
_MOST_MEGABYTES = 150


async def measure(rig: Rig) -> None:
    heading("Median, s", "Slowest, s", "At most", "MB at rest", "At most")
    seconds, megabytes = [], []
    for _ in range(_STARTS):
        with rig.handrail() as handrail:
            seconds.append(await seconds_to_first_reply(handrail))
            await asyncio.sleep(_UNTIL_REST)
            megabytes.append(handrail.megabytes())
    row(statistics.median(seconds), max(seconds), _MOST_SECONDS, max(megabytes), _MOST_MEGABYTES)
    rig.targets.at_most(_MOST_MEGABYTES, max(megabytes), "MB at rest")
    rig.targets.at_most(_MOST_SECONDS, statistics.median(seconds), "start-up in seconds")
