"""Starts the processes under test on loopback, and reads what each costs with all of its children."""

import math
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.checks import Guard, Invalid

HERE = Path(__file__).parent
_TIMEOUT = 120


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    process: psutil.Process
    started: float
    guards: Guard = Guard.NONE  # These must fire on every request.
    headers: Mapping[str, str] = field(default_factory=dict)
    has_dialects: bool = False
    # A slow server gets only this share of each round, and no further round after this long.
    share: float = 1
    seconds_for_a_workload: float = math.inf

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def tree(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds_by_process(self) -> dict[int, float]:
        seconds = {}
        for process in self.tree():
            with suppress(psutil.NoSuchProcess, OSError):
                seconds[process.pid] = _cpu_seconds(process)
        return seconds

    def cpu_seconds(self) -> float:
        return sum(self.cpu_seconds_by_process().values())

    def megabytes(self) -> float:
        """Resident memory. A page that processes share is counted for each."""
        return sum(process.memory_info().rss for process in self.tree()) / 2**20

    def settle(self, quiet: float = 0.05) -> None:
        """Waits for work that outlasts a reply, such as logging, or a worker that is still starting."""
        deadline = time.monotonic() + _TIMEOUT
        while time.monotonic() < deadline:
            before = self.cpu_seconds()
            time.sleep(quiet)
            if self.cpu_seconds() - before < quiet / 10:
                return
        raise Invalid(f"{self.name} stays busy with no request.")


def _cpu_seconds(process: psutil.Process) -> float:
    """Linux's clock for a process is exact; what psutil reads moves in steps of 10 ms."""
    times = process.cpu_times()
    own = time.clock_gettime((~process.pid << 3) | 2) if sys.platform == "linux" else times.user + times.system
    return own + times.children_user + times.children_system


@contextmanager
def serving(
    name: str,
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    folder: Path = HERE.parent,
    guards: Guard = Guard.NONE,
    headers: Mapping[str, str] | None = None,
    has_dialects: bool = False,
) -> Iterator[Server]:
    """`{port}` in the command stands for a free port."""
    (port,) = free_ports(1)
    command = [str(each).replace("{port}", str(port)) for each in command]
    started = time.perf_counter()
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env, cwd=folder) as child,
    ):
        server = Server(name, port, psutil.Process(child.pid), started, guards, headers or {}, has_dialects)
        try:
            while not _is_listening(port):
                if child.poll() is not None or time.perf_counter() - started > _TIMEOUT:
                    log.seek(0)
                    raise Invalid(f"{name} did not start:\n{log.read()[-2000:].decode(errors='replace')}")
                time.sleep(0.01)
            yield server
        finally:
            _stop(server)


def free_ports(count: int) -> list[int]:
    """Below those that the system hands out and the tests use, or another could take one before its server is up."""
    ports: list[int] = []
    for port in random.SystemRandom().sample(range(10_000, 20_000), 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            return ports
    raise Invalid("No port from 10,000 to 19,999 is free.")


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _stop(server: Server) -> None:
    with suppress(psutil.NoSuchProcess):
        tree = server.tree()
        server.process.terminate()
        with suppress(psutil.TimeoutExpired):
            server.process.wait(10)
        for process in tree:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def serving_mock() -> AbstractContextManager[Server]:
    return serving("The mock", [sys.executable, "-m", "benchmarks.mock", "{port}"])


def serving_relay(mock: Server) -> AbstractContextManager[Server]:
    return serving("Relay", [sys.executable, HERE / "relay.py", "{port}", f"{mock.url}/v1"])


@contextmanager
def serving_policy(
    policy: Path, mock: Server | None = None, workers: int = 1, source: Path | None = None
) -> Iterator[Server]:
    """With `source`, the package in that folder serves, and not the installed one."""
    serve = [sys.executable, "-m", "handrail", "serve", "--policy", policy, "--port", "{port}"]
    with tempfile.TemporaryDirectory(prefix="handrail-state-") as state:
        env = {**os.environ, "HANDRAIL_STATE_DIR": state} | ({"MOCK_URL": f"{mock.url}/v1"} if mock else {})
        env |= {"PYTHONPATH": str(source)} if source else {}
        command = [*serve, "--workers", str(workers)]
        with serving("Handrail", command, env=env, guards=Guard.ALL, has_dialects=True) as server:
            yield server


def serving_redis(folder: Path) -> AbstractContextManager[Server]:
    if not shutil.which("redis-server"):
        raise Invalid("This part needs redis-server. To install it: sh tests/install-redis.sh")
    return serving("Redis", ["redis-server", "--bind", "127.0.0.1", "--port", "{port}", "--save", ""], folder=folder)
