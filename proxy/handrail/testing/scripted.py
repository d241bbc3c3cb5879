"""A scripted server on a real socket."""

import asyncio
import json
import re
import threading
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from aiohttp import web

from handrail.dialects.parts import Message
from handrail.dialects.registry import BY_PATH
from handrail.dialects.view import View
from handrail.jsonio import Json
from handrail.testing.replies import Raw, Say, whole

T = TypeVar("T")

UPSTREAM_HEADER = "x-scripted-upstream"
PLACEHOLDER = re.compile(r"\[[A-Z][A-Z0-9_]*_[0-9a-f]{8}\]")
HANG = object()  # Fall silent until the gateway closes the connection.
DROP = object()  # Cut the connection.


@dataclass
class Seen:
    """One request, as it arrived."""

    method: str
    path: str
    headers: dict[str, str]
    raw: bytes
    abandoned: threading.Event = field(default_factory=threading.Event)

    @property
    def body(self) -> Json:
        return json.loads(self.raw)

    @property
    def text(self) -> str:
        """All of the body."""
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def upstream(self) -> str:
        """Where the policy sent it."""
        return self.headers.get(UPSTREAM_HEADER, "")

    @property
    def system(self) -> str:
        return self._view.system

    @property
    def messages(self) -> Sequence[Message]:
        return self._view.messages

    @property
    def tools(self) -> set[str]:
        return self._view.tools_declared

    @property
    def last(self) -> str:
        """The text of the last message or tool result."""
        return self.messages[-1].text

    @property
    def placeholders(self) -> list[str]:
        return PLACEHOLDER.findall(self.text)

    @property
    def _view(self) -> View:
        return View(BY_PATH[self.path.partition("?")[0]], self.body)


class Script:
    """Gives its replies in order, and the last one ever after."""

    def __init__(self, reply: object = "ok") -> None:
        self.seen: list[Seen] = []
        self._replies = [reply]

    def says(self, *replies: object) -> None:
        """Each is a text, a Say, a `failure`, a dict to send as JSON, or a function from a Seen to one of these."""
        self._replies = list(replies)

    def reply_to(self, seen: Seen) -> Raw:
        self.seen.append(seen)
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(seen) if callable(reply) else reply
        reply = Say(reply) if isinstance(reply, str | list) else reply
        if isinstance(reply, Say):
            return reply.render(seen)
        return reply if isinstance(reply, Raw) else whole(reply)


class ScriptedServer(Script):
    def __init__(self) -> None:
        super().__init__()
        self.url = _wait_for(self._start())

    def stop(self) -> None:
        _wait_for(self._stop())

    async def _start(self) -> str:
        self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _stop(self) -> None:
        for connection in self._runner.server.connections if self._runner.server else ():
            connection.force_close()
        await self._runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        headers = {name.lower(): value for name, value in request.headers.items()}
        seen = Seen(request.method, request.raw_path, headers, await request.content.read())
        reply = self.reply_to(seen)
        response = web.StreamResponse(status=reply.status, headers=reply.headers)
        transport = request.transport
        assert transport
        try:
            if reply.wait_before_headers is DROP:
                transport.close()
                return response
            await _wait(reply.wait_before_headers)
            await response.prepare(request)
            for step in reply.steps:
                if isinstance(step, bytes):
                    await response.write(step)
                elif step is DROP:
                    transport.close()
                    break
                else:
                    await _wait(step)
        except (asyncio.CancelledError, ConnectionError):
            seen.abandoned.set()
            raise
        return response


async def _wait(step: object) -> None:
    if step is HANG:
        await asyncio.Event().wait()
    while isinstance(step, threading.Event) and not step.is_set():
        await asyncio.sleep(0.005)
    await asyncio.sleep(step if isinstance(step, float | int) else 0)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _wait_for(work: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()
