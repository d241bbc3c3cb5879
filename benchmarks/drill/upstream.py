"""The drill's model. Usage: python -m benchmarks.drill.upstream PORT JOURNAL

A request's `drill` field says how to answer. The journal is unbuffered, so a SIGKILL loses none of it.
"""

import asyncio
import os
import random
import secrets
import sys
import time
from collections import deque
from typing import Any

import orjson
import uvloop
from aiohttp import web

from benchmarks import dialects
from benchmarks.drill.policy import FORBIDDEN_TOOL
from benchmarks.drill.values import PLACEHOLDER, holds_raw

TOKENS_IN, TOKENS_OUT = 250, 200  # What `dialects` reports for every reply.
_WRITES = 6


def tool_call(id: str, name: str, to: str) -> dict[str, Any]:
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": orjson.dumps({"to": to}).decode()}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class _Model:
    def __init__(self, journal: str) -> None:
        self._journal = os.open(journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._lately: deque[tuple[int, str]] = deque(maxlen=20)

    async def answer(self, request: web.Request) -> web.StreamResponse:
        raw = (await request.read()).decode()
        body = orjson.loads(raw)
        script, own = body["drill"], list(dict.fromkeys(PLACEHOLDER.findall(raw)))
        is_hidden = "forbidden" in script and raw.count(script["forbidden"]) > 1  # The call has come back, refused.
        note = {**script, "hidden": is_hidden, "revision": body.get("revision")}
        self._note("called", note, raw=holds_raw(f"{raw} {request.raw_headers}"), masked=bool(own))

        text = f"Noted: {' and '.join(own[:2])}, unlike {self._bait(script['person'], own)} before."
        to, call = own[0] if own else "nobody", None
        if "forbidden" in script and not is_hidden:
            call = tool_call(script["forbidden"], FORBIDDEN_TOOL, to)
        elif "call" in script:
            call = tool_call(script["call"], "send_mail", to)

        await asyncio.sleep(script.get("delay", 0))
        id = f"reply_{secrets.token_hex(12)}"
        if body.get("stream"):
            response = await _stream(request, body, list(dialects.frames(body["dialect"], id, text, call)))
        else:
            response = web.json_response(body=orjson.dumps(dialects.reply(body["dialect"], id, text, call)))
            await response.prepare(request)
        await response.write_eof()
        self._note("finished", note)
        return response

    def _bait(self, person: int, own: list[str]) -> str:
        """Somebody else's placeholder, which Handrail must not restore."""
        bait = next((placeholder for owner, placeholder in reversed(self._lately) if owner != person), "nobody")
        if own:
            self._lately.append((person, random.choice(own)))
        return bait

    def _note(self, event: str, note: dict[str, Any], **more: bool) -> None:
        os.write(self._journal, orjson.dumps({"event": event, "time": time.time(), **note, **more}) + b"\n")


async def _stream(request: web.Request, body: dict[str, Any], frames: list[bytes]) -> web.StreamResponse:
    whole = b"".join(frames)
    if body.get("stream_options", {}).get("include_usage"):
        usage = {"choices": [], "usage": {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT}}
        whole = whole.replace(b"data: [DONE]", b"data: %b\n\ndata: [DONE]" % orjson.dumps(usage))
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    # The first write has some text, so that the client's stream opens. The others end anywhere.
    cuts = sorted(random.sample(range(len(b"".join(frames[:5])), len(whole)), _WRITES - 1))
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        if start:
            await asyncio.sleep(body["drill"].get("lasts", 0) / (_WRITES - 1))
        await response.write(whole[start:end])
    return response


if __name__ == "__main__":
    app, model = web.Application(), _Model(sys.argv[2])
    for path in dialects.PATHS.values():
        app.router.add_post(path, model.answer)
    web.run_app(
        app,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        loop=uvloop.new_event_loop(),
        backlog=2048,
        handler_cancellation=True,
        print=None,
        access_log=None,
    )
