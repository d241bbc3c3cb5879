"""Handrail's speed beside a relay that checks nothing, on loopback. It exits with 1 if a target is missed."""

import argparse
import sys
import tempfile
from pathlib import Path

import uvloop

from benchmarks.checks import Invalid
from benchmarks.parts import (
    cpu,
    dialects,
    latency,
    local,
    provenance,
    recording,
    records,
    redis,
    scaling,
    stall,
    startup,
    tool_rules,
    translation,
    workers,
)
from benchmarks.rig import Rig
from benchmarks.servers import serving_mock
from benchmarks.workloads import WORKLOADS

_USUAL = {
    "cpu": cpu,
    "startup": startup,
    "latency": latency,
    "local": local,
    "recording": recording,
    "redis": redis,
    "workers": workers,
    "scaling": scaling,
    "stall": stall,
}
_IF_NAMED = {
    "dialects": dialects,
    "translation": translation,
    "tool_rules": tool_rules,
    "provenance": provenance,
    "records": records,
}
_PARTS = _USUAL | _IF_NAMED


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.run", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(_USUAL)}; if named, {', '.join(_IF_NAMED)}"
    )
    parser.add_argument(
        "--workloads", nargs="+", choices=WORKLOADS, default=(), help="for cpu, local, redis and dialects"
    )
    parser.add_argument("--share", type=float, default=1, help="of the usual number of requests, for a quick look")
    options = parser.parse_args()
    if unknown := set(options.parts).difference(_PARTS):
        parser.error(f"no such part: {', '.join(unknown)}. There are: {', '.join(_PARTS)}")
    with serving_mock() as mock, tempfile.TemporaryDirectory() as folder:
        rig = Rig(mock, Path(folder), options.share, frozenset(options.workloads))
        for name in options.parts or _USUAL:
            print(f"\n### `{name}`\n\n{_PARTS[name].__doc__.strip()}")
            uvloop.run(_PARTS[name].measure(rig))
    print(f"\nTargets missed: {'; '.join(rig.targets.missed) or 'none'}.")
    return 1 if rig.targets.missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Invalid as error:
        sys.exit(str(error))
