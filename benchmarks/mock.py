"""The benchmark's model: 1 KB of prose, whole or five characters a chunk. Usage: python -m benchmarks.mock PORT

A request may direct it: see `load.body_of`.
"""

import asyncio
import math
import secrets
import sys

import orjson
import uvloop
from aiohttp import web

from benchmarks import dialects
from benchmarks.workloads import FILTERED_TERM, MASKED, RAW_EARLIER, RAW_LAST, RAW_SIGNS, REPLY_LENGTH, prose, tool_call


def _is_raw(text: bytes) -> bool:
    return any(sign in text for sign in RAW_SIGNS)


def _mark(raw: bytes, body: dialects.Json) -> str:
    """Says whether the request was masked, and gives a guard something to restore."""
    if _is_raw(raw):
        return RAW_LAST if _is_raw(orjson.dumps((body.get("messages") or body["input"])[-1])) else RAW_EARLIER
    start = raw.rfind(b"[EMAIL_ADDRESS_")  # The last is a customer's; the code in `history` may hold its author's.
    return raw[start : raw.index(b"]", start) + 1].decode() if start >= 0 else MASKED


async def _reply(request: web.Request) -> web.StreamResponse:
    raw = await request.read()
    body = orjson.loads(raw)
    if "stop" in body:
        body |= orjson.loads(body["stop"][0])
    if body["model"] == body.get("failing_model"):
        return web.json_response({"error": {"message": "Failing as directed."}}, status=503)
    dialect, length = body.get("dialect", "chat"), body.get("reply_length", REPLY_LENGTH)
    own_address = f" {body['mailbox']}@example.com" if "mailbox" in body else ""
    text = f"{prose(400)} {_mark(raw, body)}{own_address} {FILTERED_TERM}. {prose(length - 400)}"[:length]
    id = f"reply_{secrets.token_hex(12)}"
    call = tool_call(body["next_call"]) if "next_call" in body else None
    if not body.get("stream"):
        return web.Response(body=orjson.dumps(dialects.reply(dialect, id, text, call)), content_type="application/json")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for number, frame in enumerate(dialects.frames(dialect, id, text, call)):
        await response.write(frame)
        if "pause" in body and number < body.get("paused_chunks", math.inf):
            await asyncio.sleep(body["pause"])
    return response


async def _health(_: web.Request) -> web.Response:
    return web.Response()


if __name__ == "__main__":
    app = web.Application(client_max_size=2**27)
    for path in dialects.PATHS.values():  # The body names its dialect, since the relay knows only one path.
        app.router.add_post(path, _reply)
    app.router.add_get("/health", _health)  # A router waits for this.
    web.run_app(
        app,
        backlog=1024,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        loop=uvloop.new_event_loop(),
        print=None,
        access_log=None,
    )
