"""A Chat request as a Messages request. What would change the answer and has no counterpart is an error."""

import re
from collections import Counter
from collections.abc import Iterator

from handrail import jsonio
from handrail.dialects.blocks import is_signed
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.translate import Untranslatable
from handrail.jsonio import Json

DEFAULT_MAX_TOKENS = 4096

_COPIED = ("model", "stream", "top_p", "top_k", "thinking", "output_config", "cache_control")
_TRANSLATED = frozenset(
    {*_COPIED, "messages", "tools", "tool_choice", "parallel_tool_calls", "max_tokens", "max_completion_tokens"}
    | {"temperature", "stop", "response_format", "reasoning_effort", "user", "safety_identifier"}
)
_NO_EFFECT_ON_THE_ANSWER = frozenset(
    {"stream_options", "store", "metadata", "service_tier", "prompt_cache_key", "prompt_cache_retention"}
    | {"litellm_session_id"}
)
_NEUTRAL = {"n": 1, "frequency_penalty": 0, "presence_penalty": 0, "logprobs": False, "modalities": ["text"]}
_DATA_URL = re.compile(r"data:([\w.+/-]+)(?:;[\w-]+=[\w-]+)*;base64,")
_SAFE_NAME = re.compile(r"[a-z_]{1,32}")


def to_messages(chat: dict[str, Json]) -> dict[str, Json]:
    chat = {key: value for key, value in chat.items() if value not in (None, {}, [])}
    for key, value in chat.items():
        if key not in _TRANSLATED and key not in _NO_EFFECT_ON_THE_ANSWER and _NEUTRAL.get(key) != value:
            name = f"'{key}'" if _SAFE_NAME.fullmatch(key) else "an unknown field"
            raise Untranslatable(f"{name}, which an alias can remove with 'drop'")
    body = {key: chat[key] for key in _COPIED if key in chat}
    body["max_tokens"] = chat.get("max_completion_tokens", chat.get("max_tokens", DEFAULT_MAX_TOKENS))
    system, body["messages"] = _conversation(chat["messages"])
    temperature, stop = chat.get("temperature"), chat.get("stop")
    user = chat.get("safety_identifier") or chat.get("user")
    optional = {
        "system": system,
        # OpenAI's scale goes on to 2, and Anthropic's ends at 1.
        "temperature": min(temperature, 1) if isinstance(temperature, int | float) else temperature,
        "stop_sequences": [stop] if isinstance(stop, str) else stop,
        "metadata": user and {"user_id": user},
        "tools": [_tool(mapping(tool), index) for index, tool in enumerate(sequence(chat.get("tools")))],
        "tool_choice": _tool_choice(chat) if chat.get("tools") else None,
        "output_config": _output_config(chat),
    }
    return body | {key: value for key, value in optional.items() if value not in (None, "", [], {})}


def _conversation(messages: list[dict[str, Json]]) -> tuple[list[Json], list[Json]]:
    system: list[Json] = []
    turns: list[Json] = []
    ids = _CallIds()
    for index, message in enumerate(messages):
        role, where = message["role"], f"messages[{index}]"
        blocks = list(_content(message.get("content"), where))
        if role in ("system", "developer"):
            system += blocks
            continue
        if role == "assistant":
            blocks = _reply(message, blocks, ids, where)
        elif role == "tool":
            result = {"type": "tool_result", "tool_use_id": ids.for_result(string(message.get("tool_call_id")))}
            for block in (block for block in blocks if "cache_control" in block):  # Not allowed inside a result.
                result["cache_control"] = block.pop("cache_control")
            blocks = [{**result, "content": blocks} if blocks else result]
        elif role != "user":
            raise Untranslatable(f"the role of {where}")
        elif string(message.get("name")):
            blocks.insert(0, {"type": "text", "text": f"{message['name']}:"})
        side = "assistant" if role == "assistant" else "user"
        if turns and turns[-1]["role"] == side:  # The results of parallel calls must share one message.
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": side, "content": blocks})
    if not turns:
        raise Untranslatable("a conversation with no user message")
    return system, turns


def _content(content: Json, where: str) -> Iterator[Json]:
    for index, part in enumerate([content] if isinstance(content, str) else sequence(content)):
        part = {"type": "text", "text": part} if isinstance(part, str) else mapping(part)
        kind, place = part.get("type"), f"{where}.content[{index}]"
        mark = {key: part[key] for key in part if key == "cache_control"}
        if kind in ("text", "refusal"):
            if string(part.get(kind)).strip():  # Anthropic refuses a blank block.
                yield {"type": "text", "text": part[kind], **mark}
        elif kind == "image_url":
            url = string(part.get(kind)) or string(mapping(part.get(kind)).get("url"))
            yield {"type": "image", "source": _source(url, place), **mark}
        elif kind == "file" and string(mapping(part.get(kind)).get("file_data")).startswith("data:application/pdf"):
            yield {"type": "document", "source": _source(part[kind]["file_data"], place), **mark}
        else:
            raise Untranslatable(f"{place}, which is not text, an image or an inline PDF")


def _source(url: str, place: str) -> Json:
    if inline := _DATA_URL.match(url):
        return {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}
    if not url.startswith(("http://", "https://")):
        raise Untranslatable(f"{place}, which is neither base64 data nor a web address")
    return {"type": "url", "url": url}


def _reply(message: dict[str, Json], text: list[Json], ids: "_CallIds", where: str) -> list[Json]:
    for field in ("function_call", "audio"):
        if message.get(field):
            raise Untranslatable(f"{where}.{field}")
    signed = filter(is_signed, sequence(message.get("thinking_blocks")))
    blocks = [{key: block[key] for key in block if key != "index"} for block in signed]
    blocks += [*text, *_content(message.get("refusal"), where)]
    for index, call in enumerate(sequence(message.get("tool_calls"))):
        function = mapping(mapping(call).get("function"))
        arguments: Json = function.get("arguments") or {}
        try:
            if string(arguments):
                arguments = jsonio.loads_exactly(jsonio.utf8(arguments, "backslashreplace"))
        except ValueError:
            arguments = None
        if not function or not isinstance(arguments, dict):
            raise Untranslatable(f"{where}.tool_calls[{index}], which is not a function with a JSON object")
        id = ids.new(string(call.get("id")))
        blocks.append({"type": "tool_use", "id": id, "name": function.get("name"), "input": arguments})
    return blocks


class _CallIds:
    """Makes call ids plain and unique, as Anthropic requires. Others write `functions.f:0`, or repeat `call_0`."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()
        self._waiting: dict[str, list[str]] = {}

    def new(self, id: str) -> str:
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", id) or "call"
        self._uses[plain] += 1
        unique = plain if self._uses[plain] == 1 else f"{plain}-{self._uses[plain]}"
        self._waiting.setdefault(id, []).append(unique)
        return unique

    def for_result(self, id: str) -> str:
        return self._waiting[id].pop(0) if self._waiting.get(id) else id


def _tool(tool: dict[str, Json], index: int) -> Json:
    function = mapping(tool.get("function"))
    if not function:
        raise Untranslatable(f"tools[{index}], which is not a function")
    kept = {key: function[key] for key in ("name", "description", "strict") if function.get(key)}
    kept |= {key: tool[key] for key in tool if key == "cache_control"}
    return {**kept, "input_schema": {"type": "object", **mapping(function.get("parameters"))}}


def _tool_choice(chat: dict[str, Json]) -> Json:
    choice = chat.get("tool_choice", "auto")
    if choice == "none":
        return {"type": "none"}
    if name := mapping(mapping(choice).get("function")).get("name"):
        translated = {"type": "tool", "name": name}
    elif choice in ("auto", "required"):
        translated = {"type": "any" if choice == "required" else "auto"}
    else:
        raise Untranslatable("this form of 'tool_choice'")
    return translated | ({"disable_parallel_tool_use": True} if chat.get("parallel_tool_calls") is False else {})


def _output_config(chat: dict[str, Json]) -> Json:
    config = dict(mapping(chat.get("output_config")))
    wanted = mapping(chat.get("response_format"))
    if schema := mapping(wanted.get("json_schema")).get("schema"):
        config["format"] = {"type": "json_schema", "schema": schema}
    elif wanted.get("type") not in (None, "text"):
        raise Untranslatable("a 'response_format' without a JSON Schema")
    if "reasoning_effort" in chat:
        if chat["reasoning_effort"] not in ("low", "medium", "high", "xhigh", "max"):
            raise Untranslatable("a 'reasoning_effort' below low")
        config["effort"] = chat["reasoning_effort"]
    return config
