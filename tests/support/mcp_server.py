"""A real MCP server, which lists two tools a page. Usage: mcp_server.py [PORT [legacy]]; with no port, stdio."""

# ruff: noqa: E402
import gc

gc.disable()  # A fifth of each start would go to looking for garbage among the libraries.

import json
import os
import sys
import time
from collections import Counter
from pathlib import Path

import anyio
import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

gc.freeze()
gc.enable()

NAMES = ["echo", "about", "flaky", "wait", "die", "big", "picture", "files.read"]
calls = Counter()
running = {"now": 0, "most": 0}


async def list_tools(context, params):
    start = int(params.cursor) if params and params.cursor else 0
    tools = [types.Tool(name=name, description=f"Does {name}.", input_schema={"type": "object"}) for name in NAMES]
    return types.ListToolsResult(tools=tools[start : start + 2], next_cursor=str(start + 2) if start < 6 else None)


async def wait(seconds, note=None):
    running["now"] += 1
    running["most"] = max(running.values())
    try:
        if note:
            Path(note).write_text("started")
        await anyio.sleep(seconds)
    except anyio.get_cancelled_exc_class():
        if note:
            Path(note).write_text("cancelled")
        raise
    finally:
        running["now"] -= 1


async def call_tool(context, params):
    name, args = params.name, params.arguments or {}
    calls[name] += 1
    text, failed = json.dumps(args, ensure_ascii=False), False
    if name == "about":
        headers = dict(context.request.headers) if getattr(context, "request", None) else {}
        text = json.dumps(
            {"pid": os.getpid(), "env": dict(os.environ), "cwd": os.getcwd(), "headers": headers, **running}
        )
    elif name == "echo" and "note" in args:
        Path(args["note"]).write_text(text)
    elif name == "flaky":
        text, failed = f"try {calls[name]}", calls[name] <= args["failures"]
    elif name == "wait":
        await wait(**args)
    elif name == "big" and "block" in args:
        time.sleep(args["block"])
    elif name == "die":
        os._exit(1)
    elif name == "big":
        text = args["text"] * args["times"]
    elif name == "picture":
        image = types.ImageContent(data="AAAA", mime_type="image/png")
        return types.CallToolResult(content=[image], structured_content={"width": 1})
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)


server = Server("tests", on_list_tools=list_tools, on_call_tool=call_tool)


async def over_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


def with_sessions(app):
    """As a server from before the protocol lost its sessions."""

    async def legacy(scope, receive, send):
        if dict(scope.get("headers", ())).get(b"mcp-protocol-version", b"") < b"2026":
            await app(scope, receive, send)
            return
        await send({"type": "http.response.start", "status": 400, "headers": []})
        await send({"type": "http.response.body"})

    return legacy


if len(sys.argv) == 1:
    anyio.run(over_stdio)
else:
    app = server.streamable_http_app()
    uvicorn.run(
        with_sessions(app) if "legacy" in sys.argv else app, port=int(sys.argv[1]), log_level="critical", lifespan="on"
    )
