"""A scripted model server on a real socket."""

import asyncio
import json
import re
import threading
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.replies import Say

PLACEHOLDER = re.compile(r"\[[A-Z_]+_[0-9a-f]{8}\]")
HANG = object()  # Fall silent until the gateway closes the connection.
DROP = object()  # Cut the connection.


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    raw: bytes
    abandoned: threading.Event = field(default_factory=threading.Event)

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def last(self):
        """The text of the last message or tool result, in any dialect."""
        message = (self.body.get("messages") or self.body["input"])[-1]
        if isinstance(message, str):
            return self.body["input"]
        content = message.get("content", message.get("output"))
        return content if isinstance(content, str) else content[0].get("content") or content[0]["text"]

    @property
    def placeholders(self):
        return PLACEHOLDER.findall(self.text)


class Upstream:
    """Replies come from `script`, in order; the last one repeats. Each is a Say, a Raw, a text or a function."""

    def __init__(self, loop):
        self.seen = []
        self.script = ["ok"]
        self._loop = loop
        self.url = asyncio.run_coroutine_threadsafe(self._start(), loop).result()

    def says(self, *script):
        self.script = list(script)

    def stop(self):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()

    async def _start(self):
        self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _stop(self):
        for connection in self._runner.server.connections if self._runner.server else ():
            connection.force_close()
        await self._runner.cleanup()

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        seen = Seen(request.method, request.path_qs, headers, await request.content.read())
        self.seen.append(seen)
        reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        reply = reply(seen) if callable(reply) else reply
        reply = Say(reply) if isinstance(reply, str | list) else reply
        reply = reply.render(seen) if isinstance(reply, Say) else reply
        response = web.StreamResponse(status=reply.status, headers=reply.headers)
        try:
            if reply.wait_before_headers is DROP:
                request.transport.close()
                return response
            await _wait(reply.wait_before_headers)
            await response.prepare(request)
            for step in reply.steps:
                if isinstance(step, bytes):
                    await response.write(step)
                elif step is DROP:
                    request.transport.close()
                    break
                else:
                    await _wait(step)
        except (asyncio.CancelledError, ConnectionError):
            seen.abandoned.set()
            raise
        return response


async def _wait(step):
    if step is HANG:
        await asyncio.Event().wait()
    while isinstance(step, threading.Event) and not step.is_set():
        await asyncio.sleep(0.005)
    await asyncio.sleep(step if isinstance(step, float | int) else 0)
