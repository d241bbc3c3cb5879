"""Handrail on a real socket, in this process or in its own, and clients for it."""

import json
import re
import socket
import ssl
import subprocess
import sys
import time
from functools import cached_property

import anthropic
import httpx2
import openai
import psutil
from prometheus_client.parser import text_string_to_metric_families

from handrail.policy.loading import Source
from handrail.server.app import App
from handrail.testing import user
from handrail.testing.conversations import PATHS, body_in
from handrail.testing.running import BackgroundServer
from tests.support.clients import ASK

HANDRAIL = [sys.executable, "-m", "handrail"]
# All is plain HTTP on loopback, so no client needs certificates or proxies.
_HTTP = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "trust_env": False}
_SDK = {"api_key": "k", "max_retries": 0, "timeout": 60}


def eventually(check, seconds=30):
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (result := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause := min(pause * 1.5, 0.05))
    return result


class Client:
    dialect = "chat"

    def __init__(self, url):
        self.url = url
        self.http = httpx2.Client(base_url=url, timeout=60, headers={"authorization": "Bearer k"}, **_HTTP)

    @cached_property
    def sdk(self):
        return openai.OpenAI(base_url=f"{self.url}/v1", **_SDK, http_client=openai.DefaultHttpxClient(**_HTTP))

    @cached_property
    def anthropic(self):
        return anthropic.Anthropic(base_url=self.url, **_SDK, http_client=anthropic.DefaultHttpxClient(**_HTTP))

    def post(self, messages, headers=None, **body):
        messages = [user(messages)] if isinstance(messages, str) else messages
        content = json.dumps({"model": "m", **body_in(self.dialect, messages), **body})
        return self.http.post(PATHS[self.dialect], content=content, headers=headers)

    def ask(self, messages, stream=False, **options):
        return self.ask_all(messages, stream, **options)[0]

    def ask_all(self, messages, stream=False, session=None, headers=None, model="m", **body):
        options = {
            "model": model,
            **body_in(self.dialect, [user(messages)] if isinstance(messages, str) else messages),
            "extra_headers": {**(headers or {}), **({"X-Session-Id": session} if session else {})},
            "extra_body": body,
        }
        return ASK[self.dialect](self, stream, options)

    def pieces(self, prompt="hi"):
        """The text of a stream, as it arrives."""
        body = {"model": "m", "stream": True, **body_in(self.dialect, [user(prompt)])}
        if self.dialect == "chat":
            return (each.choices[0].delta.content or "" for each in self.sdk.chat.completions.create(**body))
        if self.dialect == "responses":
            return (getattr(each, "delta", "") for each in self.sdk.responses.create(**body))
        return (
            each.delta.text for each in self.anthropic.messages.create(**body) if each.type == "content_block_delta"
        )

    def connected(self, request):
        """Sends a request, and gives its socket, which nobody reads."""
        lines = [f"POST {request.url.path} HTTP/1.1", *(f"{name}: {value}" for name, value in request.headers.items())]
        connection = socket.create_connection((request.url.host, request.url.port))
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + request.content)
        return connection

    def chunks(self, prompt="hi"):
        return self.sdk.chat.completions.create(model="m", messages=[user(prompt)], stream=True)

    def samples(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        families = text_string_to_metric_families("\n".join(line for line in lines if f"handrail_{name}" in line))
        return [sample for family in families for sample in family.samples if sample.name == f"handrail_{name}"]

    def metric(self, name, **labels):
        return sum(sample.value for sample in self.samples(name) if labels.items() <= sample.labels.items())

    def decided(self, stage, action, mode="enforce"):
        return self.metric("decisions_total", stage=stage, action=action, mode=mode)

    def close(self):
        self.http.close()
        for sdk in filter(None, map(vars(self).get, ("sdk", "anthropic"))):
            sdk.close()


class InProcess(Client):
    def __init__(self, policy):
        self.policy = policy
        self._running = BackgroundServer(App(Source(policy)))
        super().__init__(self._running.url)

    def close(self):
        super().close()
        self._running.stop()


class Subprocess(Client):
    def __init__(self, folder, *arguments, command=HANDRAIL):
        self._output = folder / f"output-{time.monotonic_ns()}.txt"
        with self._output.open("wb") as output:
            self.process = subprocess.Popen(
                [*command, "serve", "--port", "0", *map(str, arguments)], stdout=output, stderr=output, cwd=folder
            )
        eventually(lambda: "listening on" in self.output or self.process.poll() is not None, 120)
        assert self.process.poll() is None, self.output
        super().__init__(re.search(r"listening on (\S+)", self.output)[1])

    @property
    def output(self):
        return self._output.read_text()

    def kill(self):
        """With its workers, and with no chance to clean up."""
        for each in [*psutil.Process(self.process.pid).children(recursive=True), self.process]:
            each.kill()
        self.process.wait()

    def close(self):
        super().close()
        self.process.terminate()
        self.process.wait(60)
