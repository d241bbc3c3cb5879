"""What is known of a gateway before it runs, and the checks that hold it to that."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from benchmarks.checks import Guard, Invalid
from benchmarks.rig import Rig
from benchmarks.servers import HERE, Server


@dataclass(frozen=True)
class Peer:
    serving: Callable[[Rig], AbstractContextManager[Server]]
    guards: Mapping[str, Guard]  # For each workload, those that fire on every request.
    differences: str = ""

    def require_as_described(self, server: Server, workload: str, seen: Guard) -> None:
        """A peer that does more than we say would be wronged."""
        if more := seen & ~self.guards[workload]:
            raise Invalid(f"{server.name} does more on `{workload}` than its description says: {more.name}.")


def installed(path: str) -> Path:
    if not (found := HERE.parent / ".tools/peers" / path).exists():
        raise Invalid(f"{found} is missing. `make bench-peers` installs it.")
    return found


def version_of(name: str, program: Path) -> str:
    """The version of a package in the virtual environment that `program` belongs to."""
    (package,) = distributions(name=name, path=list(map(str, program.parents[1].glob("lib/*/site-packages"))))
    return package.version


def require_loopback(server: Server) -> None:
    for process in server.tree():
        for connection in process.net_connections():
            for address in filter(None, (connection.laddr, connection.raddr)):
                if address.ip != "127.0.0.1":
                    raise Invalid(f"{server.name} has a socket on {address.ip}.")
