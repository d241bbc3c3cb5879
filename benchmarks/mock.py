"""The benchmark's model: 1 KB of prose, whole or five characters a chunk. Usage: python -m benchmarks.mock PORT"""

import asyncio
import re
import secrets
import sys

import orjson
import uvloop
from aiohttp import web

from benchmarks import dialects
from benchmarks.workloads import DOMAIN, FILTERED_TERM, prose, tool_call


async def _reply(request: web.Request) -> web.StreamResponse:
    raw = await request.read()
    body = orjson.loads(raw)
    # The reply says whether the request was masked, and gives the guards something to restore and to redact.
    placeholder = re.search(rb"\[EMAIL_ADDRESS_\w+\]", raw)
    marks = f"{'RAW' if DOMAIN.encode() in raw else placeholder[0].decode()} {FILTERED_TERM}. "
    text = (prose(400) + " " + marks + prose(600))[:1000]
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
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), loop=uvloop.new_event_loop(), print=None, access_log=None)
