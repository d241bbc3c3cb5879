import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from itertools import count, islice

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.gateway import eventually

# Below the ports that the system hands out, and apart for each worker, so that none is taken before its use.
_FIRST_PORT = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12)
_offsets = count(os.getpid() * 37)


def free_port():
    for offset in islice(_offsets, 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", _FIRST_PORT + offset % 1000)) as listener:
            return listener.getsockname()[1]
    raise AssertionError("no port is free")


class RedisServer:
    """`settings` are lines of redis.conf. With `certificates`, it speaks only TLS, and wants a client's certificate."""

    def __init__(self, folder, *settings, password=None, certificates=None, sentinel=False):
        if not shutil.which("redis-server"):
            pytest.fail("redis-server is not on PATH. `make test` installs it.", pytrace=False)
        self.port = free_port()
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"redis://{self.host}/0"
        lines = ["bind 127.0.0.1", *settings]
        lines += [] if sentinel else ['save ""', f"dbfilename {self.port}.rdb", "repl-diskless-sync-delay 0"]
        lines += [f'requirepass "{password}"'] if password else []
        lines += ["port 0", f"tls-port {self.port}", *certificates.settings] if certificates else [f"port {self.port}"]
        config = folder / f"redis-{self.port}.conf"
        config.write_text("\n".join(lines))
        self._folder = folder
        self._command = ["redis-server", config, *(["--sentinel"] if sentinel else [])]
        tls = {"ssl": True, **certificates.options} if certificates else {}
        self.client = redis.Redis("127.0.0.1", self.port, password=password, retry=Retry(NoBackoff(), 0), **tls)
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, cwd=self._folder, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    @contextmanager
    def hung(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.client.close()

    def everything(self):
        """All that is stored. It fails if a key would never expire."""
        self.client.config_set("rdbcompression", "no")
        keys = list(self.client.scan_iter())
        assert keys and all(self.client.pttl(key) != -1 for key in keys)
        return b"".join(key + (self.client.dump(key) or b"") for key in keys)

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
