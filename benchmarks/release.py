"""The first release, unpacked from the repository's history, for today's code to be measured against."""

import io
import subprocess
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from benchmarks.checks import Invalid
from benchmarks.rig import Rig
from benchmarks.servers import HERE, Server

COMMIT = "1c63da4"


@contextmanager
def serving_release(rig: Rig) -> Iterator[Server]:
    """It has the same policy and libraries, and its own defaults."""
    archive = subprocess.run(["git", "archive", "--format=zip", COMMIT, "proxy"], cwd=HERE.parent, capture_output=True)
    if archive.returncode:
        raise Invalid(f"This part needs a clone that has commit {COMMIT}: {archive.stderr.decode().strip()}")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(rig.folder / COMMIT)
    with rig.handrail(source=rig.folder / COMMIT / "proxy") as server:
        yield replace(server, name=f"Release {COMMIT}")
