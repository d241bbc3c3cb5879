"""One conversation, written as Chat messages, as a request to each API."""

import json
import secrets
from collections.abc import Iterator, Sequence
from typing import Literal

from handrail.dialects.parts import ToolUse
from handrail.jsonio import Json

Api = Literal["chat", "responses", "messages"]
PATHS: dict[Api, str] = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


def system(text: str) -> Json:
    return {"role": "system", "content": text}


def user(content: Json) -> Json:
    return {"role": "user", "content": content}


def assistant(content: Json, *calls: ToolUse | dict[str, Json]) -> Json:
    listed = [call if isinstance(call, dict) else tool_call(*call) for call in calls]
    return {"role": "assistant", "content": content, **({"tool_calls": listed} if calls else {})}


def result(call_id: str, content: Json) -> Json:
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def tool_use(name: str, arguments: str | None = None, /, **named: Json) -> ToolUse:
    """A call with a new id. Give its arguments by name, or as text."""
    return ToolUse(f"call_{secrets.token_hex(12)}", name, json.dumps(named) if arguments is None else arguments)


def tool_call(id: str, name: str, arguments: str) -> dict[str, Json]:
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def body_in(api: Api, messages: Sequence[Json]) -> dict[str, Json]:
    if api == "chat":
        return {"messages": messages}
    if api == "responses":
        return {"input": [item for message in messages for item in _items(message)]}
    prompt = "".join(each["content"] for each in messages if each["role"] == "system")
    turns = [_blocks(message) for message in messages if message["role"] != "system"]
    return {"messages": turns, "max_tokens": 100, **({"system": prompt} if prompt else {})}


def tools_in(api: Api, descriptions: dict[str, str]) -> list[Json]:
    tools = [{"name": name, "description": about} for name, about in descriptions.items()]
    if api == "messages":
        return [{**tool, "input_schema": {"type": "object"}} for tool in tools]
    functions = [{**tool, "parameters": {"type": "object"}} for tool in tools]
    return [{"type": "function", **({"function": each} if api == "chat" else each)} for each in functions]


def _items(message: Json) -> Iterator[Json]:
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
    elif message["content"] is not None:
        yield {"role": message["role"], "content": message["content"]}
    for call in message.get("tool_calls", ()):
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _blocks(message: Json) -> Json:
    if message["role"] == "tool":
        return user([{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}])
    if "tool_calls" not in message:
        return {"role": message["role"], "content": message["content"]}
    calls = ((each["id"], each["function"]) for each in message["tool_calls"])
    uses = [{"type": "tool_use", "id": id, "name": f["name"], "input": json.loads(f["arguments"])} for id, f in calls]
    return assistant([{"type": "text", "text": message["content"]}] * bool(message["content"]) + uses)
