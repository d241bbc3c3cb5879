"""Where text sits in a Chat Completions request."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from handrail import jsonio
from handrail.dialects.base import check_messages
from handrail.dialects.blocks import text_of
from handrail.dialects.chat.common import OpenAIDialect
from handrail.dialects.chat.reader import REASONING_BLOCKS
from handrail.dialects.chat.repeats import ChoicesRepeats
from handrail.dialects.chat.tools import ChatTools
from handrail.dialects.history import ChatHistory
from handrail.dialects.parts import (
    OPAQUE,
    ROLES,
    Message,
    Part,
    Role,
    Slot,
    ToolUse,
    is_base64_url,
    is_data,
    mapping,
    sequence,
    starts_as_base64,
    string,
    strings,
    tree_slot,
    unknown_slots,
)
from handrail.dialects.seals import Seal, token_of, tokens_in
from handrail.jsonio import REMOVE, Json, Path

# vLLM takes a content part with no `type`, so parts are known by their keys.
_MEDIA = frozenset(
    {"image", "image_url", "image_embeds", "audio", "audio_url", "input_audio", "video", "video_url", "file", "source"}
    | {"document_url", "file_url"}
)
_ENCODED = frozenset({"file_data", "image_embeds"})


class Chat(OpenAIDialect):
    route = "chat"
    path = "/v1/chat/completions"
    input_field = "messages"
    has_history = True
    history = ChatHistory()
    tools = ChatTools()
    repeats = ChoicesRepeats(chat=True)

    def _check_input(self, body: dict[str, Json]) -> None:
        check_messages(body)

    def _input_parts(self, given: Json) -> list[Part]:
        return [Part(("messages", at), ROLES.get(message["role"], "user"), message) for at, message in enumerate(given)]

    def slots(self, part: Part) -> Sequence[Slot]:
        role, message = part.role, part.value
        if len(part.path) == 1:
            return super().slots(part)
        slots = []
        for key, value in message.items():
            if not value or key in OPAQUE:
                continue
            if isinstance(value, str):
                slots.append(Slot((key,), role, value))
            elif key == "function_call":
                slots += _call_slots(value, (key,), role)
            elif key == "audio":
                slots += _content_slots({key: value}, (), role)
            elif key in _LISTS and isinstance(value, list):
                for index, item in enumerate(value):
                    slots += _LISTS[key](item, (key, index), role)
            else:
                slots += unknown_slots(value, (key,), role)
        return slots

    def message(self, part: Part) -> Message:
        if len(part.path) == 1:
            return super().message(part)
        message = part.value
        content = text_of(message.get("content"), "" if part.role == "assistant" else "\n")
        calls = [_tool_use(mapping(call)) for call in sequence(message.get("tool_calls"))]
        if message.get("function_call"):
            calls.append(_tool_use({"function": message["function_call"]}))
        return Message(part.role, content, calls, [string(message.get("tool_call_id"))] if part.role == "tool" else ())

    def media(self, part: Part, note: str) -> Mapping[Path, Json]:
        return {
            (*part.path, "content", index): {"type": "text", "text": note}
            for index, item in enumerate(sequence(mapping(part.value).get("content")))
            if len(part.path) > 1 and not _MEDIA.isdisjoint(mapping(item))
        }

    def seals(self, body: dict[str, Json]) -> Sequence[Seal]:
        found: list[Seal] = []
        for index, message in enumerate(body["messages"]):
            if message["role"] == "assistant":
                found += _seals_in(message, ("messages", index))
        return found

    def without_seals(self, body: dict[str, Json], seals: Sequence[Seal]) -> Mapping[Path, Json]:
        edits: dict[Path, Json] = {seal.path: REMOVE for seal in seals}
        for (_, index, key), count in Counter(path[:3] for path in edits if path[2] in REASONING_BLOCKS).items():
            if count == len(body["messages"][index][key]):
                edits["messages", index, key] = REMOVE
        return edits

    def _pieces(self, choice: dict[str, Json]) -> list[Json]:
        delta = dict(mapping(choice.get("message")))
        if delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(delta["tool_calls"])]
        rest = {key: value for key, value in choice.items() if key != "message"}
        return [{"index": choice["index"], "delta": delta, "finish_reason": None}, {**rest, "delta": {}}]


def _seals_in(message: dict[str, Json], path: Path) -> Iterator[Seal]:
    for key, value in message.items():
        if key == "extra_content":  # Gemini's, on a message, a part or a call.
            yield from (Seal(token, (*path, key)) for token in tokens_in(value))
        elif type(value) is list:
            for at, block in enumerate(value):
                if key != "tool_calls" and _is_signed(block):
                    yield Seal(token_of(block), (*path, key, at))
                elif type(block) is dict and "extra_content" in block:
                    yield from _seals_in({"extra_content": block["extra_content"]}, (*path, key, at))


def _content_slots(item: Json, path: Path, role: Role) -> Iterator[Slot]:
    if not isinstance(item, dict) or (role == "tool" and is_data(item)):
        yield from unknown_slots(item, path, role)
    elif _is_signed(item):
        yield from _reasoning_slots(item, path, role)
    elif _MEDIA.isdisjoint(item) or mapping(item.get("source")).get("type") == "text":
        for key in (key for key in item if key not in OPAQUE):
            yield from unknown_slots(item[key], (*path, key), role)
    else:
        for where, text in strings(item, path):
            is_file = where[-1] in _ENCODED or (where[-1] == "data" and starts_as_base64(text))
            if not (is_file or (where[-1] != "text" and is_base64_url(text))):
                yield Slot(where, role, text)


def _call_slots(call: Json, path: Path, role: Role) -> list[Slot]:
    if not isinstance(call, dict):
        return unknown_slots(call, path, role)
    slots = []
    for key, value in call.items():
        if key in OPAQUE or key == "name":
            continue
        where = (*path, key)
        if key in ("function", "custom"):
            slots += _call_slots(value, where, role)
        elif key == "arguments" and value:
            slots.append(Slot(where, role, value, "json") if isinstance(value, str) else tree_slot(where, role, value))
        elif key == "input" and isinstance(value, dict | list):
            slots.append(tree_slot(where, role, value))
        else:
            slots += unknown_slots(value, where, role)
    return slots


def _reasoning_slots(block: Json, path: Path, role: Role) -> Iterator[Slot]:
    signed = _is_signed(block)
    for where, text in strings(block, path):
        if not (signed and where[-1] == "data"):
            yield Slot(where, role, text, "text", path if signed else None)


_LISTS = {"content": _content_slots, "tool_calls": _call_slots, **dict.fromkeys(REASONING_BLOCKS, _reasoning_slots)}


def _is_signed(block: Json) -> bool:
    fields = mapping(block)
    return bool(fields.get("signature")) or fields.get("type") in ("redacted_thinking", "reasoning.encrypted")


def _tool_use(call: dict[str, Json]) -> ToolUse:
    function = mapping(call.get("function") or call.get("custom"))
    arguments = function.get("arguments", function.get("input")) or ""
    arguments = arguments if isinstance(arguments, str) else jsonio.dumps(arguments).decode()
    return ToolUse(string(call.get("id")), string(function.get("name")), arguments)
