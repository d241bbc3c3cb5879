"""A scripted model server on a real socket."""

import asyncio
import json
import re
import threading
from dataclasses import dataclass, field

from aiohttp import web

PLACEHOLDER = re.compile(r"\[[A-Z_]+_[0-9a-f]{8}\]")
DONE = b"data: [DONE]\n\n"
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
        return self.body["messages"][-1]["content"]

    @property
    def placeholders(self):
        return PLACEHOLDER.findall(self.text)


@dataclass
class Raw:
    """Steps are bytes to write, seconds to wait, a threading.Event to wait for, HANG or DROP."""

    steps: list
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "text/event-stream"})
    wait_before_headers: object = 0


@dataclass
class Say:
    """A model's reply, whole or streamed as the request asks. A list is a text, cut into chunks."""

    content: object = None
    calls: list = field(default_factory=list)  # Of (id, name, arguments).
    reasoning: object = None

    def render(self, seen):
        if seen.path.endswith("/embeddings"):
            return whole({"object": "list", "data": [{"index": 0, "embedding": [0.5]}], "usage": {"prompt_tokens": 3}})
        chat = seen.path.endswith("/chat/completions")
        choices = range(seen.body.get("n", 1))
        finish = "tool_calls" if self.calls else "stop"
        if not seen.body.get("stream"):
            said = {"message": self._message()} if chat else {"text": "".join(self.content)}
            listed = [{"index": index, **said, "finish_reason": finish} for index in choices]
            return whole({**ENVELOPE, "object": "chat.completion", "choices": listed, "usage": USAGE})
        if not chat:
            pieces = [*((piece, None) for piece in _pieces(self.content)), ("", finish)]
            listed = [{"index": 0, "text": text, "finish_reason": reason} for text, reason in pieces]
            return Raw([*(frame({**ENVELOPE, "choices": [choice]}) for choice in listed), DONE])
        steps = [chunk(delta, index=index) for delta in self._deltas() for index in choices]
        return Raw([*steps, *(chunk({}, finish, index) for index in choices), DONE])

    def _message(self):
        message = {"role": "assistant", "content": self.content and "".join(self.content)}
        if self.reasoning:
            message["reasoning_content"] = "".join(self.reasoning)
        if self.calls:
            message["tool_calls"] = [tool_call(id, name, "".join(arguments)) for id, name, arguments in self.calls]
        return message

    def _deltas(self):
        yield {"role": "assistant", "content": None}
        yield from ({"reasoning_content": piece} for piece in _pieces(self.reasoning))
        yield from ({"content": piece} for piece in _pieces(self.content))
        for index, (id, name, arguments) in enumerate(self.calls):
            yield {"tool_calls": [{"index": index, **tool_call(id, name, "")}]}
            for piece in _pieces(arguments):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


ENVELOPE = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
USAGE = {"prompt_tokens": 7, "completion_tokens": 5, "total_tokens": 12}


def _pieces(text):
    return text if isinstance(text, list) else [text[start : start + 3] for start in range(0, len(text or ""), 3)]


def tool_call(id, name, arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def encode(data):
    return json.dumps(data, ensure_ascii=False).encode("utf-8", "backslashreplace")


def frame(data):
    return b"data: " + encode(data) + b"\n\n"


def chunk(delta, finish=None, index=0, **more):
    return frame({**ENVELOPE, "choices": [{"index": index, "delta": delta, "finish_reason": finish, **more}]})


def whole(data, status=200, headers=None):
    body = data if isinstance(data, bytes) else encode(data)
    return Raw([body], status, {"content-type": "application/json", **(headers or {})})


def failure(status, message="It failed.", headers=None):
    return whole({"error": {"message": message, "type": "server_error"}}, status, headers)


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
