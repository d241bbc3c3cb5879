"""Tool calls in Chat. The older `function_call` is treated as a call `{"function_call": …}` with no id."""

import secrets
from collections.abc import Iterable, Mapping, Sequence

from handrail.dialects import sse
from handrail.dialects.blocks import text_of
from handrail.dialects.chat.splice import BETWEEN_TURNS, CALL_KEYS, ChatSplice
from handrail.dialects.parts import OPAQUE, mapping, sequence, string
from handrail.dialects.tools import Answer, Tools, WireCall, after_notice, as_text, joined_envelope, unversioned
from handrail.jsonio import Json, Path


class ChatTools(Tools):
    terminator = sse.DONE

    def splice(self) -> ChatSplice:
        return ChatSplice()

    def frame(self, data: Json) -> bytes:
        return sse.frame(data)

    def declaration(self, name: str, description: str, schema: dict[str, Json]) -> Json:
        return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}

    def said(self, whole: Json, body: dict[str, Json]) -> list[Json]:
        fields = {key: value for key, value in _message(whole).items() if value and key != "role"}
        if _message(whole).get("reasoning_content") == "":  # DeepSeek wants it back, even empty.
            fields["reasoning_content"] = ""
        return [{"role": "assistant", "content": None if fields.keys() & CALL_KEYS else "", **fields}]

    def cut_short(self, whole: Json) -> bool:
        return _choice(whole).get("finish_reason") in ("length", "content_filter")

    def blocks_in(self, item: Json) -> Sequence[Json]:
        older = [{"function_call": item["function_call"]}] if item.get("function_call") else []
        return [*map(mapping, sequence(item.get("tool_calls"))), *older]

    def read_call(self, block: Json) -> WireCall:
        kind = _kind(block)
        fields = mapping(block.get(kind))
        arguments = {"input": fields.get("input") or ""} if kind == "custom" else fields.get("arguments")
        return WireCall(string(block.get("id")), string(fields.get("name")), as_text(arguments), block)

    def with_arguments(self, call: WireCall, arguments: Mapping[str, Json]) -> Json:
        kind = _kind(call.item)
        new = {"input": as_text(arguments.get("input"))} if kind == "custom" else {"arguments": as_text(arguments)}
        return {**call.item, kind: {**mapping(call.item.get(kind)), **new}}

    def is_function(self, call: WireCall) -> bool:
        return _kind(call.item) != "custom"

    def with_name(self, call: WireCall, name: str) -> Json:
        kind = _kind(call.item)
        return {**call.item, kind: {**mapping(call.item.get(kind)), "name": name}}

    def with_call_replaced(self, item: Json, call: WireCall, block: Json) -> Json:
        kind = _kind(block)
        if kind == "function_call":
            return {**item, **block}
        calls = [{**each, kind: block[kind]} if each == call.item else each for each in item["tool_calls"]]
        return {**item, "tool_calls": calls}

    def with_notice(self, item: Json, id: str, notice: str) -> list[Json]:
        return [{**item, "content": after_notice(notice, item.get("content"))}]

    def with_calls(self, whole: Json, calls: Sequence[Json]) -> Json:
        message = {key: value for key, value in _message(whole).items() if key not in CALL_KEYS}
        for call in filter(None, calls):
            if _kind(call) == "function_call":
                message |= call
            else:
                message.setdefault("tool_calls", []).append({key: call[key] for key in call if key != "index"})
        return {**whole, "choices": [{**_choice(whole), "message": message}]}

    def text_block(self, text: str) -> Json:
        return text

    def with_block(self, whole: Json, block: Json) -> Json:
        content = BETWEEN_TURNS.join(filter(None, [text_of(_message(whole).get("content"), ""), block]))
        return {**whole, "choices": [{**_choice(whole), "message": {**_message(whole), "content": content}}]}

    def with_id(self, call: WireCall) -> WireCall:
        if call.id or _kind(call.item) == "function_call":
            return call
        return self.read_call({**call.item, "id": f"call_{secrets.token_hex(12)}"})

    def joined(self, wholes: Sequence[Json]) -> Json:
        messages = list(map(_message, wholes))
        message: dict[str, Json] = {}
        for key, value in (pair for each in messages for pair in each.items()):
            adds_up = isinstance(value, str | list) and type(message.get(key)) is type(value) and key not in OPAQUE
            message[key] = message[key] + value if adds_up else value or message.get(key, value)
        if len(wholes) > 1:
            texts = (text_of(each.get("content"), "") for each in messages)
            message["content"] = BETWEEN_TURNS.join(filter(None, texts)) or None
        # These would spell out a withheld call.
        choice = {key: None if key in ("logprobs", "token_ids") else each for key, each in _choice(wholes[-1]).items()}
        return {**joined_envelope(wholes), "choices": [{**choice, "message": message}]}

    def is_unambiguous(self, whole: Json) -> bool:
        return len(sequence(whole.get("choices"))) <= 1 and not _choice(whole).get("delta")

    def results(self, answers: Sequence[Answer]) -> list[Json]:
        return [
            {"role": "function", "name": call.name, "content": text}
            if _kind(call.item) == "function_call"
            else {"role": "tool", "tool_call_id": call.id, "content": text}
            for call, text, _ in answers
        ]

    def results_in(self, item: Json) -> Sequence[tuple[str, Json]]:
        is_result = item.get("role") in ("tool", "function")
        return [(string(item.get("tool_call_id")), item.get("content"))] if is_result else ()

    def hosted_names(self, tool: dict[str, Json]) -> Sequence[str]:
        kind = string(tool.get("type"))
        return () if kind in ("", "function", "custom") else unversioned(kind)

    def hosted(self, body: dict[str, Json]) -> dict[Path, Sequence[str]]:
        searches = body.get("web_search_options") is not None
        return super().hosted(body) | ({("web_search_options",): ["web_search"]} if searches else {})

    def hosted_calls(self, item: Json) -> Iterable[Sequence[str]]:
        cites = any(mapping(each).get("type") == "url_citation" for each in sequence(item.get("annotations")))
        return [["web_search"]] if cites else ()


def _kind(call: Json) -> str:
    return next((key for key in ("function", "custom", "function_call") if call.get(key)), "function")


def _choice(whole: Json) -> dict[str, Json]:
    return mapping(next(iter(sequence(whole.get("choices"))), None))


def _message(whole: Json) -> dict[str, Json]:
    return mapping(_choice(whole).get("message"))
