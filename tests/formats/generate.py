"""Records a sample that Handrail itself writes, as in `python -m tests.formats.generate tests/formats/2/local`.

The folder's name begins with `audit`, `database`, `redis` or `local`. The samples of a release are never written again.
"""

import argparse
import sys
from pathlib import Path

from tests.formats import record_audit, record_database, record_stores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--replace", action="store_true", help="only for samples that have not been released")
    options = parser.parse_args()
    folder = options.folder.absolute()
    if not options.replace and any(folder.glob("*.json*")):
        sys.exit(f"{options.folder} has its samples. If they have not been released, add --replace.")
    folder.mkdir(parents=True, exist_ok=True)
    recorders = {"audit": record_audit, "database": record_database}
    recorders.get(folder.name.partition("-")[0], record_stores).record(folder)


if __name__ == "__main__":
    main()
