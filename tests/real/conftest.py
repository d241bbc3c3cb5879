"""Real models, each behind a tap that shows the tests what it receives: SmolLM2 on llama.cpp, and MiniLM."""

import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from tests.support.gateway import eventually
from tests.support.redis_server import free_port


class ModelServer:
    def __init__(self, log, script="start"):
        self.received = bytearray()
        self._port = free_port()
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                ["bash", Path(__file__).with_name(script), str(self._port)], stdout=output, stderr=output
            )
        eventually(lambda: self._process.poll() is not None or self._is_ready(), 1500)
        assert self._process.poll() is None, log.read_text()
        self._tap = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._tap.getsockname()[1]}/v1"
        self.direct_url = f"http://127.0.0.1:{self._port}/v1"
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def calls(self):
        return self.received.count(b"POST /v1/")

    def close(self):
        self._process.kill()
        self._process.wait()
        self._tap.close()

    def _is_ready(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{self._port}/health", trust_env=False).is_success

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._tap.accept()
                server = socket.create_connection(("127.0.0.1", self._port))
                for ends in ((client, server, self.received), (server, client, bytearray())):
                    threading.Thread(target=_pipe, args=ends, daemon=True).start()


def _pipe(source, sink, copy):
    with suppress(OSError):
        while data := source.recv(65536):
            copy += data
            sink.sendall(data)
        sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="session")
def running_llama(tmp_path_factory):
    server = ModelServer(tmp_path_factory.mktemp("llama") / "log")
    yield server
    server.close()


@pytest.fixture
def llama(running_llama):
    running_llama.received.clear()
    return running_llama


@pytest.fixture(scope="session")
def embedder(tmp_path_factory):
    server = ModelServer(tmp_path_factory.mktemp("embedder") / "log", "start-embedder")
    yield server
    server.close()
