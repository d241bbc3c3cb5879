import asyncio
import json
import logging
import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable

from handrail.cli import CommandError
from handrail.replay.logs import LogLine, Logs, UnreadableLog
from handrail.replay.replayer import Comparison, Replayer
from handrail.testing.offline import OfflineSource

_DAMAGED_SHOWN = 5

_PROGRESS_EVERY = 2000


def run(options: Namespace) -> None:
    source = OfflineSource(options.policy)
    policy = source.load()
    secrets = [*(policy.options.secret or ()), *filter(None, [os.environ.get("HANDRAIL_SECRET")])]
    if not secrets:
        raise CommandError("Recorded traffic is encrypted. Give the policy its 'secret', or set HANDRAIL_SECRET.")
    logging.getLogger("handrail").setLevel(logging.ERROR)
    try:
        logs = Logs(options.logs)
        if logs.damaged:
            count, places = len(logs.damaged), ", ".join(logs.damaged[:_DAMAGED_SHOWN])
            print(f"Left out, as they are no audit lines in UTF-8: {count}, from {places}.", file=sys.stderr)
        if not logs:
            raise CommandError(
                "No traffic was recorded there. It takes 'audit: {traffic: true}' in the serving policy."
            )
        source.prepare(policy)
        counts = asyncio.run(_replay(Replayer(policy, secrets), logs, _as_json if options.json else _as_text))
    except UnreadableLog as error:
        raise CommandError(str(error)) from None
    print(_summary(logs, counts), file=sys.stderr if options.json else sys.stdout)


async def _replay(replayer: Replayer, logs: Logs, show: Callable[[LogLine, Comparison], str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    try:
        for done, line in enumerate(logs, 1):
            if done % _PROGRESS_EVERY == 0 or done == len(logs):
                print(f"Replaying: {done / len(logs):.0%} of {len(logs)} requests", file=sys.stderr)
            result = await replayer.compare(line)
            if result.changes or result.not_recorded:
                print(show(line, result))
                counts[_heading(result)] += 1
    finally:
        await replayer.close()
    return counts


def _heading(result: Comparison) -> str:
    if not result.changes:
        return ""
    return f"{result.before} -> {result.after}" if result.before != result.after else f"{result.after}, differently"


def _as_text(line: LogLine, result: Comparison) -> str:
    about = (line.request_id, f"{line.time:%Y-%m-%d %H:%M:%S}", line.key, line.route, _heading(result) or "cannot tell")
    gaps = (f"? not recorded: {gap}" for gap in result.not_recorded)
    return "\n    ".join(["  ".join(filter(None, about)), *result.changes, *gaps])


def _as_json(line: LogLine, result: Comparison) -> str:
    about = {"request_id": line.request_id, "time": line.time.isoformat(), "key": line.key, "route": line.route}
    return json.dumps(about | result._asdict())


def _summary(logs: Logs, counts: Counter[str]) -> str:
    unknown = counts.pop("", 0)
    lines = [f"Replayed {len(logs)} requests: {counts.total() or 'none'} would fare differently."]
    lines += (f"  {count} {heading}" for heading, count in counts.most_common())
    lines += [f"  {unknown} could not be told, for want of a recording"] if unknown else []
    lines += [f"  {logs.unrecorded} more had no recorded traffic"] if logs.unrecorded else []
    return "\n".join(lines)
