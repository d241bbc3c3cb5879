"""Measures what the default policy hides of secrets and records, and what it takes wrongly. Fails below a target."""

import argparse
from pathlib import Path

from benchmarks.reach import finders, harmless, report
from benchmarks.reach.rows import make_rows
from benchmarks.reach.samples import FRAMES


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reach", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--misses", action="store_true", help="show what Handrail missed or took wrongly")
    parser.add_argument("--no-peers", action="store_true", help="measure Handrail alone")
    parser.add_argument("--code", type=Path, nargs="+", action="extend", metavar="DIR", help="other source code")
    parser.add_argument("--frames", type=Path, default=FRAMES, metavar="DIR", help="a folder like reach/frames")
    args = parser.parse_args()
    for path in args.code or ():
        if not any(harmless.source_code([path])):
            parser.error(f"{path} holds no source code")
    try:
        rows = make_rows(args.frames, args.seed, args.code or harmless.default_code(args.frames))
    except OSError as error:
        parser.error(str(error))

    texts = list(dict.fromkeys(sample.text for row in rows for sample in row.samples))
    ours = dict(zip(texts, finders.handrail(texts), strict=True))
    peers = {} if args.no_peers else finders.peers()
    theirs = {name: peer.find and dict(zip(texts, peer.find(texts), strict=True)) for name, peer in peers.items()}

    if args.misses:
        print(*(line for row in rows for line in report.misses(row, ours)), "", sep="\n")
    print(*report.table(rows, ours, theirs), sep="\n")
    for name, peer in peers.items():
        if peer.note:
            print(name, peer.note)
    return 0 if all(report.passes(row, ours) for row in rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
