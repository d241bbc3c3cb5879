"""The benchmark's model: 1 KB of prose, whole or five characters a chunk. Usage: python -m benchmarks.mock PORT"""

import asyncio
import re
import secrets
import sys
from collections import deque

import orjson
import uvloop
from aiohttp import web

from benchmarks import dialects
from benchmarks.workloads import DOMAIN, FILTERED_TERM, MASKED, RAW, REPLY_LENGTH, prose, tool_call

_last_request: deque[bytes] = deque([b""], maxlen=1)


def _mark(raw: bytes) -> str:
    if DOMAIN.encode() in raw:
        return RAW
    placeholder = re.search(rb"\[EMAIL_ADDRESS_\w+\]", raw)
    return placeholder[0].decode() if placeholder else MASKED


async def _show_last_request(_: web.Request) -> web.Response:
    return web.Response(body=_last_request[0])


async def _reply(request: web.Request) -> web.StreamResponse:
    raw = await request.read()
    _last_request.append(raw)
    body = orjson.loads(raw)
    # The reply says whether the request was masked, and gives the guards something to restore and to redact.
    length = body.get("reply_length", REPLY_LENGTH)
    text = f"{prose(400)} {_mark(raw)} {FILTERED_TERM}. {prose(length - 400)}"[:length]
    id = f"reply_{secrets.token_hex(12)}"
    call = tool_call(body["next_call"]) if "next_call" in body else None
    if not body.get("stream"):
        reply = dialects.reply(body["dialect"], id, text, call)
        return web.Response(body=orjson.dumps(reply), content_type="application/json")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for frame in dialects.frames(body["dialect"], id, text, call):
        await response.write(frame)
        if "pause" in body:
            await asyncio.sleep(body["pause"])
    return response


if __name__ == "__main__":
    app = web.Application(client_max_size=2**27)
    for path in dialects.PATHS.values():  # The body names its dialect, since the relay knows only one path.
        app.router.add_post(path, _reply)
    app.router.add_get("/last", _show_last_request)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), loop=uvloop.new_event_loop(), print=None, access_log=None)
