"""MCP servers, and a model that makes the calls it is told to."""

import socket
import subprocess
import sys
from pathlib import Path

from handrail.testing import Say, tool_use
from tests.support.gateway import eventually
from tests.support.redis_server import free_port

SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


class HttpServer:
    def __init__(self, *flags):
        self._port, self._flags = free_port(), flags
        self.url = f"http://127.0.0.1:{self._port}/mcp"
        self.start()

    def start(self):
        self._process = subprocess.Popen([*SERVER, str(self._port), *self._flags])
        eventually(self._listens, 60)

    def close(self):
        self._process.kill()
        self._process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


def run(gateway, upstream, name, /, session="s", **arguments):
    """The result that the model gets for one call."""
    upstream.says(Say(calls=[tool_use(name, **arguments)]), "Done.")
    assert gateway.ask("Go.", session=session).content == "Done."
    return upstream.seen[-1].last


def leave_during(gateway, upstream, use, has_begun, session="s"):
    upstream.says(Say(calls=[use]), "Done.")
    body = {"model": "m", "messages": [{"role": "user", "content": "Go."}], "stream": True}
    with gateway.http.stream("POST", "/v1/chat/completions", json=body, headers={"x-session-id": session}):
        eventually(has_begun)
