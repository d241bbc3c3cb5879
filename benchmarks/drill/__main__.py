import argparse
import resource
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import uvloop

from benchmarks.drill import endings, guards, history, levels
from benchmarks.drill.fleet import Fleet, Stuck
from benchmarks.drill.policy import BREAKS
from benchmarks.drill.run import drill


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.drill", description="Kills things under load, on loopback.")
    parser.add_argument("--requests", type=int, default=160_000, help="at least so many (default: %(default)s)")
    parser.add_argument("--streams", type=int, default=1000, help="long streams kept open (default: %(default)s)")
    parser.add_argument("--store", choices=("redis", "local"), default="redis", help="(default: %(default)s)")
    parser.add_argument(
        "--break",
        dest="broken",
        action="append",
        default=[],
        choices=BREAKS,
        metavar="GUARD",
        help="; ".join(f"{name}: {effect}" for name, effect in BREAKS.items()),
    )
    return parser.parse_args()


def _allow_sockets(needed: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, needed), hard))
    except ValueError:
        sys.exit(f"This takes {needed} open files, and the limit is {hard}. Raise it, or lower --streams.")


def _passes(folder: Path, options: argparse.Namespace) -> bool:
    fleet, verdicts = Fleet(folder, options.store, options.broken), []
    try:
        seen = uvloop.run(drill(fleet, options.requests, options.streams, "sessions" in options.broken))
        verdicts = [*guards.check(seen), *endings.check(seen), *history.check(seen), *levels.check(seen)]
        seconds = seen.samples[-1].time - seen.before.time
        print(
            f"\n{len(seen.outcomes):,} requests in {seconds:.0f} s.\n\n| Check | Result | Seen |\n| --- | --- | --- |"
        )
    except* Stuck as stuck:
        print(f"The drill could not go on: {stuck.exceptions[0]}.")
    finally:
        fleet.stop()
    for each in verdicts:
        print(f"| {each.claim} | {each.result} | {each.figures} |")
    return {each.result for each in verdicts} == {"ok"}


def main() -> int:
    options = _options()
    if options.store == "redis" and not shutil.which("redis-server"):
        sys.exit("The drill needs redis-server. `sh tests/install-redis.sh` puts one in .tools/bin.")
    _allow_sockets(2 * options.streams + 2048)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the fleet is stopped too.
    folder = Path(tempfile.mkdtemp(prefix="handrail-drill-"))
    if not _passes(folder, options):
        print(f"\nThe drill did not pass. Its logs and journals are in {folder}.")
        return 1
    shutil.rmtree(folder)
    print("\nThe drill passed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
