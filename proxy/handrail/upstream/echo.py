"""The built-in model, for when there is no upstream: it answers with what it was sent.

It also obeys each line `/call TOOL {"an": "argument"}`, whoever wrote it, so that tool stages can be tried with it.
"""

import hashlib
import re
import secrets

from handrail import jsonio
from handrail.dialects.base import Traffic
from handrail.dialects.registry import BY_PATH, MODELS_PATH
from handrail.dialects.tools import as_text
from handrail.dialects.view import View
from handrail.jsonio import Json
from handrail.upstream.stand_in import Answer

_MODELS = {"object": "list", "data": [{"id": "echo", "object": "model", "created": 0, "owned_by": "handrail"}]}
_NO_SUCH_ROUTE = {"error": {"message": "The echo model has no such route.", "type": "invalid_request_error"}}
_CALL = re.compile(r"^/call +([\w.-]+)(.*)", re.MULTILINE)


async def echo_model(path: str, body: bytes) -> Answer:
    if path == MODELS_PATH:
        return Answer.of(200, _MODELS)
    dialect = BY_PATH.get(path)
    if dialect is None or dialect.traffic is Traffic.REPLY_TEXT:
        return Answer.of(404, _NO_SUCH_ROUTE)
    view = View(dialect, jsonio.loads(body))
    if dialect.traffic is Traffic.MODEL_TURN:
        return Answer.of(200, _reply(view))
    return Answer.of(200, _vectors(view) if dialect.route == "embeddings" else {"input_tokens": view.tokens})


def _reply(view: View) -> Json:
    """Reads only the new messages, as echoing earlier echoes would double the conversation each turn."""
    new = [part for part in view.parts if part.role == "system" and not view.answered] + view.turns[view.answered :]
    texts = [(part.role, view.message(part).text) for part in new]
    lines = ["[echo] A model would have been sent:", *(f"{role}: {text}" for role, text in texts)]
    calls = []
    for name, written in (each for _, text in texts if view.dialect.tools for each in _CALL.findall(text)):
        if isinstance(arguments := jsonio.parse_leniently(written.strip() or "{}"), dict):
            calls.append((f"call_{secrets.token_hex(12)}", name, arguments))
        else:
            lines.append(f"[echo] {name} was not called: its arguments must be a JSON object, on the same line.")
    reply = view.dialect.answer(view.body, "\n".join(lines))
    return _with_calls(view.dialect.route, reply, calls) if calls else reply


def _with_calls(route: str, reply: Json, calls: list[tuple[str, str, dict[str, Json]]]) -> Json:
    for id, name, arguments in calls:
        function = {"name": name, "arguments": as_text(arguments)}
        if route == "messages":
            reply["stop_reason"] = "tool_use"
            reply["content"].append({"type": "tool_use", "id": id, "name": name, "input": arguments})
        elif route == "responses":
            item = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "status": "completed"}
            reply["output"].append(item | function)
        else:
            (choice,) = reply["choices"]
            choice["finish_reason"] = "tool_calls"
            choice["message"].setdefault("tool_calls", []).append({"id": id, "type": "function", "function": function})
    return reply


def _vectors(view: View) -> Json:
    texts = [view.message(part).text for part in view.turns]
    data = [
        {
            "object": "embedding",
            "index": index,
            "embedding": [byte / 128 - 1 for byte in hashlib.sha256(jsonio.utf8(text)).digest()],
            "echo": text,
        }
        for index, text in enumerate(texts)
    ]
    return {"object": "list", "data": data, "model": "echo", "usage": {"prompt_tokens": 0, "total_tokens": 0}}
