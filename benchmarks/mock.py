"""The benchmark's model: 1 KB of prose, whole or five characters a chunk. Usage: python -m benchmarks.mock PORT"""

import asyncio
import re
import sys
from typing import Any

import orjson
import uvloop
from aiohttp import web

from benchmarks.workloads import DOMAIN, FILTERED_TERM, prose, tool_call

_ENVELOPE = {"id": "chatcmpl-bench", "created": 1, "model": "bench"}
_USAGE = {"prompt_tokens": 250, "completion_tokens": 200, "total_tokens": 450}


def _chunk(delta: dict[str, Any], finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
    return b"data: %b\n\n" % orjson.dumps({**_ENVELOPE, "object": "chat.completion.chunk", "choices": [choice]})


async def _reply(request: web.Request) -> web.StreamResponse:
    raw = await request.read()
    body = orjson.loads(raw)
    # The reply says whether the request was masked, and gives the guards something to restore and to redact.
    placeholder = re.search(rb"\[EMAIL_ADDRESS_\w+\]", raw)
    marks = f"{'RAW' if DOMAIN.encode() in raw else placeholder[0].decode()} {FILTERED_TERM}. "
    text = (prose(400) + " " + marks + prose(600))[:1000]
    if not body.get("stream"):
        message = {**(tool_call(body["next_call"]) if "next_call" in body else {"role": "assistant"})}
        message["reasoning_content" if "next_call" in body else "content"] = text
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "next_call" in body else "stop"}
        reply = {**_ENVELOPE, "object": "chat.completion", "choices": [choice], "usage": _USAGE}
        return web.Response(body=orjson.dumps(reply), content_type="application/json")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    await response.write(_chunk({"role": "assistant", "content": ""}))
    for start in range(0, len(text), 5):
        await response.write(_chunk({"content": text[start : start + 5]}))
        if "pause" in body:
            await asyncio.sleep(body["pause"])
    await response.write(_chunk({}, "stop") + b"data: [DONE]\n\n")
    return response


if __name__ == "__main__":
    app = web.Application(client_max_size=2**27)
    app.router.add_post("/v1/chat/completions", _reply)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), loop=uvloop.new_event_loop(), print=None, access_log=None)
