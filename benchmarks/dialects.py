"""The same request and reply in each of the three dialects."""

from collections.abc import Iterator
from typing import Any

import orjson

Json = dict[str, Any]

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


def request(dialect: str, chat: Json) -> Json:
    options = {"model": "bench", "dialect": dialect, **{key: chat[key] for key in chat if key != "messages"}}
    if "tools" in chat:
        options["tools"] = [_tool(dialect, **tool["function"]) for tool in chat["tools"]]
    if dialect == "responses":
        return {**options, "input": [_item(message) for message in chat["messages"]]}
    if dialect == "messages":
        system = [message["content"] for message in chat["messages"] if message["role"] == "system"]
        turns = [_turn(message) for message in chat["messages"] if message["role"] != "system"]
        return {**options, "max_tokens": 1000, "system": "".join(system), "messages": turns}
    return {**options, "messages": chat["messages"]}


def _tool(dialect: str, parameters: Json, **fields: str) -> Json:
    if dialect == "messages":
        return {**fields, "input_schema": parameters}
    function = {**fields, "parameters": parameters, "strict": False}
    return {"type": "function", **(function if dialect == "responses" else {"function": function})}


def _item(message: Json) -> Json:
    if message["role"] == "tool":
        return {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
    for call in message.get("tool_calls", ()):
        return {"type": "function_call", "call_id": call["id"], **call["function"]}
    return message


def _turn(message: Json) -> Json:
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
        return {"role": "user", "content": [result]}
    for call in message.get("tool_calls", ()):
        name, arguments = call["function"]["name"], orjson.loads(call["function"]["arguments"])
        return {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": call["id"], "name": name, "input": arguments}],
        }
    return message


def reply(dialect: str, id: str, text: str, call: Json | None) -> Json:
    """`call` is a Chat message with a tool call."""
    head = {"id": id, "model": "bench"}
    if dialect == "responses":
        part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
        output = [{"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [part]}]
        if call:
            output = [
                {"id": "rs_1", "type": "reasoning", "summary": [{"type": "summary_text", "text": text}]},
                _item(call),
            ]
        usage = {"input_tokens": 250, "output_tokens": 200}
        return {**head, "object": "response", "status": "completed", "output": output, "usage": usage}
    if dialect == "messages":
        content = [{"type": "text", "text": text}, *(_turn(call)["content"] if call else ())]
        stop, usage = "tool_use" if call else "end_turn", {"input_tokens": 250, "output_tokens": 200}
        return {**head, "type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage}
    message = {**call, "reasoning_content": text} if call else {"role": "assistant", "content": text}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 250, "completion_tokens": 200}
    return {**head, "object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def frames(dialect: str, id: str, text: str, call: Json | None) -> Iterator[bytes]:
    whole = reply(dialect, id, text, None)
    if dialect == "chat":
        head = {"id": id, "object": "chat.completion.chunk", "created": 1, "model": "bench"}
        for delta in _chat_deltas(text, call):
            finish = None if delta else "tool_calls" if call else "stop"
            choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
            yield b"data: %b\n\n" % orjson.dumps({**head, "choices": [choice]}) + (
                b"" if delta else b"data: [DONE]\n\n"
            )
        return
    for event in (_responses_events if dialect == "responses" else _messages_events)(whole, text, call):
        yield b"event: %b\ndata: %b\n\n" % (event["type"].encode(), orjson.dumps(event))


def _pieces(text: str) -> list[str]:
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def _chat_deltas(text: str, call: Json | None) -> Iterator[Json]:
    yield {"role": "assistant", "content": ""}
    yield from ({"content": piece} for piece in _pieces(text))
    for each in call["tool_calls"] if call else ():
        yield {"tool_calls": [{"index": 0, **each, "function": {**each["function"], "arguments": ""}}]}
        for piece in _pieces(each["function"]["arguments"]):
            yield {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
    yield {}


def _responses_events(whole: Json, text: str, call: Json | None) -> Iterator[Json]:
    (item,) = whole["output"]
    (part,) = item["content"]
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = [
        ("created", {"response": {**whole, "status": "in_progress", "output": []}}),
        ("output_item.added", {"output_index": 0, "item": {**item, "content": []}}),
        ("content_part.added", {**place, "part": {**part, "text": ""}}),
        *(("output_text.delta", {**place, "delta": piece, "logprobs": []}) for piece in _pieces(text)),
        ("output_text.done", {**place, "text": part["text"], "logprobs": []}),
        ("content_part.done", {**place, "part": part}),
        ("output_item.done", {"output_index": 0, "item": item}),
    ]
    if call:
        made, place = {"id": "fc_1", **_item(call)}, {"item_id": "fc_1", "output_index": 1}
        whole = {**whole, "output": [item, made]}
        events += [
            ("output_item.added", {"output_index": 1, "item": {**made, "arguments": ""}}),
            *(("function_call_arguments.delta", {**place, "delta": piece}) for piece in _pieces(made["arguments"])),
            ("function_call_arguments.done", {**place, "arguments": made["arguments"]}),
            ("output_item.done", {"output_index": 1, "item": made}),
        ]
    for number, (kind, fields) in enumerate([*events, ("completed", {"response": whole})]):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _messages_events(whole: Json, text: str, call: Json | None) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**whole, "content": [], "stop_reason": None}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for piece in _pieces(text):
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}
    yield {"type": "content_block_stop", "index": 0}
    for block in _turn(call)["content"] if call else ():
        yield {"type": "content_block_start", "index": 1, "content_block": {**block, "input": {}}}
        for piece in _pieces(orjson.dumps(block["input"]).decode()):
            delta = {"type": "input_json_delta", "partial_json": piece}
            yield {"type": "content_block_delta", "index": 1, "delta": delta}
        yield {"type": "content_block_stop", "index": 1}
    stop = "tool_use" if call else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 200}}
    yield {"type": "message_stop"}


def whole_text(body: bytes) -> str:
    """The model's words alone: a gateway may add a report that quotes its own rules."""
    match orjson.loads(body):
        case {"choices": [{"message": message}]}:
            return message.get("content") or message.get("reasoning_content") or ""
        case {"output": [{"content": [{"text": text}]} | {"summary": [{"text": text}]}, *_]}:
            return text
        case {"content": [{"text": text}, *_]}:
            return text
    return ""


def streamed_text(stream: bytes) -> str:
    events = (orjson.loads(line[6:]) for line in stream.split(b"\n") if line.startswith(b"data: {"))
    events = (event for event in events if "function_call" not in event.get("type", ""))
    deltas = (event["choices"][0]["delta"] if "choices" in event else event.get("delta", "") for event in events)
    return "".join(each if isinstance(each, str) else each.get("content") or each.get("text", "") for each in deltas)
