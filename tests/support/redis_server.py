import shutil
import socket
import subprocess

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.gateway import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RedisServer:
    def __init__(self, folder):
        if not shutil.which("redis-server"):
            pytest.fail("redis-server is not on PATH. `make test` installs it.", pytrace=False)
        self._folder = folder
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0))
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, cwd=self._folder, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.client.close()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
