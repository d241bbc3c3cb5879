"""What a client makes of a reply. It shares no code with Handrail's readers, so it shares none of their faults."""

from dataclasses import dataclass
from typing import Any

import orjson

_LAST_EVENTS = ("response.completed", "message_stop")
_LIMITS = ("model_call_limit", "rate_limit", "budget")


@dataclass(frozen=True)
class Reading:
    ending: str  # `answered`, `refused` by a limit, `error`, or `unfinished` if it has no proper end.
    text: str = ""
    arguments: str = ""
    cause: str = ""


def read(status: int, body: bytes, is_stream: bool) -> Reading:
    try:
        if is_stream and status == 200:
            return _streamed(body)
        reply = orjson.loads(body)
        return Reading("answered", _text_in(reply)) if status == 200 else _failure(reply)
    except (orjson.JSONDecodeError, LookupError):
        return Reading("unfinished", cause=f"unreadable {status}")


def _failure(event: dict[str, Any], text: str = "", arguments: str = "") -> Reading:
    error = event.get("error") or event.get("response", {}).get("error") or event
    code = error.get("code") or error["type"]
    # A limit that cannot reach the store answers under its own name too.
    is_refusal = code in _LIMITS and error.get("type") in ("policy_violation", "rate_limit_error", "permission_error")
    return Reading("refused" if is_refusal else "error", text, arguments, code)


def _text_in(reply: dict[str, Any]) -> str:
    if "choices" in reply:
        return reply["choices"][0]["message"]["content"] or ""
    parts = reply.get("content") or [part for item in reply["output"] for part in item.get("content", ())]
    return "".join(part.get("text", "") for part in parts)


def _streamed(body: bytes) -> Reading:
    text = arguments = ""
    for frame in body.split(b"\n\n")[:-1]:
        data = frame.partition(b"data: ")[2]
        if data == b"[DONE]":
            return Reading("answered", text, arguments)
        event = orjson.loads(data or b"{}")
        kind = event.get("type")
        if kind in _LAST_EVENTS:
            return Reading("answered", text, arguments)
        if "error" in event or kind in ("error", "response.failed"):
            return _failure(event, text, arguments)
        if kind == "response.output_text.delta":
            text += event["delta"]
        elif kind == "response.function_call_arguments.delta":
            arguments += event["delta"]
        elif kind == "content_block_delta":
            text += event["delta"].get("text", "")
            arguments += event["delta"].get("partial_json", "")
        for choice in event.get("choices", ()):
            text += choice["delta"].get("content") or ""
            arguments += "".join(call["function"]["arguments"] for call in choice["delta"].get("tool_calls", ()))
    return Reading("unfinished", text, arguments, "no last event")
