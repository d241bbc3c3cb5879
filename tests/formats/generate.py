"""Records the samples that Handrail itself writes: `python -m tests.formats.generate tests/formats/N`.

The folder must have the policies to record under. The samples of a release are never written again.
"""

import argparse
import sys
from pathlib import Path

from tests.formats import record_audit, record_redis

RECORDED = ("audit/log.jsonl", "redis/keys.json", "redis/clients.json")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--replace", action="store_true", help="only for samples that have not been released")
    options = parser.parse_args()
    folder = options.folder.absolute()
    if not options.replace and any((folder / name).exists() for name in RECORDED):
        sys.exit(f"{options.folder} has its samples. If they have not been released, add --replace.")
    record_audit.record(folder / "audit")
    record_redis.record(folder / "redis")


if __name__ == "__main__":
    main()
