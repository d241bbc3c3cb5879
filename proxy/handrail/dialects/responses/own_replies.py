"""Responses that we make ourselves.

A client may name one as its `previous_response_id`, and no upstream knows it. So its id holds the last
response that the upstream does know, and the calls there that are still waiting for an output.
"""

import base64
import secrets
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.parts import as_items, mapping, sequence, string
from handrail.jsonio import REMOVE, Json, Path

_PREFIX = "resp_handrail1_"
_NONCE_LENGTH = 16
_TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_NOT_DELIVERED = "The result was not delivered, because a policy stopped the run."


class Origin(NamedTuple):
    previous: str
    unanswered: Sequence[Sequence[str]] = ()  # The type of each output, and its call's id.


def origin(body: dict[str, Json]) -> Origin:
    named = string(body.get("previous_response_id"))
    if not named.startswith(_PREFIX):
        return Origin(named)
    try:
        previous, calls = jsonio.loads(base64.urlsafe_b64decode(named[len(_PREFIX) + _NONCE_LENGTH :] + "=="))
        return Origin(string(previous), [(kind, string(id)) for kind, id in calls if kind in _TEXT_OUTPUTS])
    except (ValueError, TypeError):  # Not ours after all. The upstream will say that it does not know it.
        return Origin(named)


def edits_for_upstream(body: dict[str, Json]) -> dict[Path, Json]:
    previous, unanswered = origin(body)
    if previous == string(body.get("previous_response_id")):
        return {}
    edits: dict[Path, Json] = {("previous_response_id",): previous or REMOVE}
    items = as_items(body.get("input") or [])
    answered = [item.get("call_id") for item in items]
    outputs = [{"type": kind, "call_id": id, "output": _NOT_DELIVERED} for kind, id in unanswered if id not in answered]
    if outputs:
        edits["input",] = outputs + items
    return edits


def response(body: dict[str, Json], text: str) -> Json:
    previous, unanswered = origin(body)
    items = sequence(body.get("input")) if previous else []
    outputs = [(item["type"], string(item.get("call_id"))) for item in items if item.get("type") in _TEXT_OUTPUTS]
    state = base64.urlsafe_b64encode(jsonio.dumps([previous, list(dict.fromkeys([*unanswered, *outputs]))]))
    return {
        "id": f"{_PREFIX}{secrets.token_hex(_NONCE_LENGTH // 2)}{state.decode().rstrip('=')}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "model": body.get("model", ""),
        "output": [message_item(text)],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 0,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": 0,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 0,
        },
    }


def message_item(text: str) -> dict[str, Json]:
    part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
    id = f"msg_{secrets.token_hex(24)}"
    return {"id": id, "type": "message", "role": "assistant", "status": "completed", "content": [part]}


def as_stream(whole: Json) -> list[bytes]:
    started: Json = {**whole, "status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": started}]
    for index, item in enumerate(sequence(whole.get("output"))):
        events += item_events(mapping(item), index)
    events.append({"type": ending_type(whole), "response": whole or {"output": []}})
    return [sse.typed_frame({**event, "sequence_number": number}) for number, event in enumerate(events)]


def ending_type(whole: Json) -> str:
    return f"response.{whole['status'] if whole.get('status') in ('incomplete', 'failed') else 'completed'}"


def item_events(item: dict[str, Json], index: int) -> Iterator[dict[str, Json]]:
    about = {"item_id": item.get("id"), "output_index": index}
    kind = item.get("type")
    unwritten: dict[str, Json] = {"content": []} if kind == "message" else {}
    unwritten |= {"arguments": ""} if kind == "function_call" else {}
    yield {"type": "response.output_item.added", "output_index": index, "item": {**item, **unwritten}}
    if kind == "function_call":
        yield {"type": "response.function_call_arguments.delta", **about, "delta": item.get("arguments")}
        yield {"type": "response.function_call_arguments.done", **about, "arguments": item.get("arguments")}
    for place, part in enumerate(sequence(item.get("content")) if kind == "message" else ()):
        where = {**about, "content_index": place}
        is_text = mapping(part).get("type") == "output_text"
        yield {"type": "response.content_part.added", **where, "part": {**part, "text": ""} if is_text else part}
        if is_text:
            yield {"type": "response.output_text.delta", **where, "delta": part.get("text"), "logprobs": []}
            yield {"type": "response.output_text.done", **where, "text": part.get("text"), "logprobs": []}
        yield {"type": "response.content_part.done", **where, "part": part}
    yield {"type": "response.output_item.done", "output_index": index, "item": item}
