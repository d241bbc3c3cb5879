"""The processes under test, all on loopback."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil
import yaml

from benchmarks.drill.policy import policy
from benchmarks.servers import free_ports
from tests.support.postgresql import PostgreSQL

_ROOT = Path(__file__).parents[2]


class Stuck(Exception):
    """Something that the drill waited for did not happen."""


async def until(is_so: Callable[[], object], what: str, seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while not is_so():
        if time.monotonic() > deadline:
            raise Stuck(f"waited {seconds:g} s for {what}")
        await asyncio.sleep(0.02)


class Server:
    """It keeps its port and its log when it is started again."""

    def __init__(self, port: int, log: Path, *command: str) -> None:
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.log = log
        self.in_rotation = False  # As a load balancer would have it.
        self.open_streams = 0
        self.killed_at: list[float] = []
        self.process: subprocess.Popen[bytes] | None = None
        self._command = [each.replace("PORT", str(port)) for each in command]

    async def start(self) -> None:
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(_ROOT)]))
        own = {"PYTHONPATH": path, "HANDRAIL_STATE_DIR": str(self.log.parent / "state")}
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=os.environ | own)
        await until(lambda: self.has_ended() or self._is_listening(), f"{self.log.stem} to listen")
        if self.has_ended():
            raise Stuck(f"{self.log.stem} did not start:\n{self.log.read_text()[-2000:]}")

    def kill(self) -> None:
        if self.process:
            self.killed_at.append(time.time())
            self.process.kill()
            self.process.wait()

    def tree(self) -> list[psutil.Process]:
        assert self.process
        return [own := psutil.Process(self.process.pid), *own.children()]

    def workers(self) -> list[psutil.Process]:
        return [each for each in self.tree()[1:] if each.status() != "zombie" and each.net_connections("tcp")]

    def has_ended(self) -> bool:
        return self.process is None or self.process.poll() is not None

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Fleet:
    def __init__(self, folder: Path, store: str, broken: list[str]) -> None:
        self.has_redis = store == "redis"
        self.store_file = folder / "state" / "store.sqlite"
        self.policy_file = folder / "policy.yaml"
        self.revision = 0
        self._broken = broken
        ports = free_ports(7)
        self.postgresql = PostgreSQL(ports.pop()) if self.has_redis else None
        self._records = self.postgresql.new_database() if self.postgresql else "local"

        def server(name: str, *command: str) -> Server:
            return Server(ports.pop(), folder / f"{name}.log", *command)

        # Without this, a restart forgets the counts, and each limit can be spent a second time.
        durable = ("--appendonly", "no" if "persistence" in broken else "yes", "--appendfsync", "always", "--save", "")
        self.redis = server(
            "redis", "redis-server", "--bind", "127.0.0.1", "--port", "PORT", "--dir", str(folder), *durable
        )
        self.journals = {name: folder / f"{name}.jsonl" for name in ("main-1", "main-2", "spare")}
        self.upstreams = [
            server(name, sys.executable, "-m", "benchmarks.drill.upstream", "PORT", str(journal))
            for name, journal in self.journals.items()
        ]
        serve = (sys.executable, "-m", "handrail", "serve", "--policy", str(self.policy_file), "--port", "PORT")
        workers = "1" if self.has_redis or "store" in broken else "2"
        self.replicas = [server("replica-1", *serve, "--workers", workers), server("replica-2", *serve)]

    async def start(self) -> None:
        self.save_policy()
        servers = [*self.upstreams, *self.replicas, *[self.redis] * self.has_redis]
        await asyncio.gather(*(each.start() for each in servers))

    def stop(self) -> None:
        for each in (*self.replicas, *self.upstreams, self.redis):
            each.kill()
        if self.postgresql:
            self.postgresql.close()

    def save_policy(self, **mistakes: object) -> None:
        self.revision += not mistakes
        urls = [f"{each.url}/v1" for each in self.upstreams]
        store = f"redis://127.0.0.1:{self.redis.port}/0" if self.has_redis else "local"
        content = policy(store, self._records, urls, self._broken, self.revision)
        self.policy_file.write_text(yaml.safe_dump(content | mistakes))
