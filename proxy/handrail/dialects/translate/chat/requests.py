"""Reads and writes Chat requests."""

from collections.abc import Iterator, Sequence

from handrail.dialects.blocks import is_signed
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.seals import is_ours, token_of
from handrail.dialects.tools import as_text
from handrail.dialects.translate import openai
from handrail.dialects.translate.request import (
    Block,
    Call,
    Content,
    Media,
    Reasoning,
    Request,
    Result,
    Sealer,
    Text,
    Turn,
    Untranslatable,
    blocks_in,
    filled,
    given_fields,
    of_type,
)
from handrail.jsonio import Json

FIELDS = openai.FIELDS | (
    {"messages", "max_tokens", "max_completion_tokens", "stop", "response_format", "reasoning_effort"}
    | {"verbosity", "prediction"}
)
_NEUTRAL = {"n": 1, "frequency_penalty": 0, "presence_penalty": 0, "logprobs": False, "modalities": ["text"]}


def read(body: dict[str, Json], sealer: Sealer) -> Request:
    fields = given_fields(body, FIELDS, _NEUTRAL)
    request = openai.read_settings(fields)
    request.max_tokens = fields.get("max_completion_tokens", fields.get("max_tokens"))
    request.stop = [stop] if isinstance(stop := fields.get("stop"), str) else stop
    request.effort = fields.get("reasoning_effort")
    form = mapping(fields.get("response_format"))
    request.format = openai.read_format(form.get("type"), mapping(form.get("json_schema")), "'response_format'")
    for index, tool in enumerate(map(mapping, sequence(fields.get("tools")))):
        _read_tool(request, tool, f"tools[{index}]")
    _read_choice(request, fields.get("tool_choice"))
    for index, message in enumerate(fields["messages"]):
        _read_message(request, message, f"messages[{index}]", sealer)
    return request


def _read_tool(request: Request, tool: dict[str, Json], place: str) -> None:
    if name := string(mapping(tool.get("function")).get("name")):
        read = openai.function_tool(request.names.function_for(name), tool["function"])
    elif name := string(mapping(tool.get("custom")).get("name")):
        read = openai.custom_tool(request.names.function_for(name, kind="custom"), tool["custom"])
    else:
        raise Untranslatable(f"{place}, which is not a function with a name")
    read.mark = tool.get("cache_control")
    request.add_tool(read)


def _read_choice(request: Request, choice: Json) -> None:
    def name_of(tool: Json) -> str:
        name = string(mapping(mapping(tool).get("function") or mapping(tool).get("custom")).get("name"))
        return name and request.names.function_for(name)

    if choice in (None, "auto", "none", "required"):
        request.tool_choice = choice or ""
    elif name := name_of(choice):
        request.forced_tool = name
    else:
        allowed = mapping(mapping(choice).get("allowed_tools"))
        request.allow_only(set(map(name_of, sequence(allowed.get("tools")))), allowed.get("mode"))


def _read_message(request: Request, message: dict[str, Json], place: str, sealer: Sealer) -> None:
    role, content = message["role"], list(_content(message.get("content"), place))
    if role in ("system", "developer"):
        request.add("system", content)
    elif role == "user":
        request.add("user", [Text(f"{name}:"), *content] if (name := string(message.get("name"))) else content)
    elif role == "tool":
        request.add_result(Result(string(message.get("tool_call_id")), content))
    elif role == "assistant":
        for name in ("function_call", "audio"):
            if message.get(name):
                raise Untranslatable(f"{place}.{name}")
        request.begin_message()
        request.add("assistant", [*_reasoning(message, sealer), *content, *_content(message.get("refusal"), place)])
        for index, call in enumerate(map(mapping, sequence(message.get("tool_calls")))):
            request.add("assistant", [_call(request, call, f"{place}.tool_calls[{index}]")])
    else:
        raise Untranslatable(f"the role of {place}")


def _content(content: Json, where: str) -> Iterator[Content]:
    for part, place in blocks_in(content, f"{where}.content"):
        kind, mark = string(part.get("type")), part.get("cache_control")
        inner = mapping(part.get(kind))
        if kind in ("text", "refusal"):
            yield Text(string(part.get(kind)), mark)
        elif kind == "image_url":
            yield Media("image", string(inner.get("url") or part.get(kind)), place, "", inner.get("detail"), mark)
        elif kind == "file" and (data := string(inner.get("file_data"))):
            yield Media("file", data, place, string(inner.get("filename")), None, mark)
        else:
            raise Untranslatable(f"{place}, which is not text, an image or an inline file")


def _reasoning(message: dict[str, Json], sealer: Sealer) -> Iterator[Reasoning]:
    for block in filter(is_signed, sequence(message.get("thinking_blocks"))):
        if not is_ours(token := token_of(block)):
            yield Reasoning("", {key: block[key] for key in block if key != "index"})
        elif state := sealer.open(token):
            yield Reasoning("", state)


def _call(request: Request, call: dict[str, Json], place: str) -> Call:
    if fields := mapping(call.get("function")):
        name, arguments = request.names.function_for(string(fields.get("name"))), as_text(fields.get("arguments"))
    elif fields := mapping(call.get("custom")):
        name = request.names.function_for(string(fields.get("name")), kind="custom")
        arguments = openai.custom_arguments(fields.get("input"))
    else:
        raise of_type(place, call.get("type"))
    return Call(string(call.get("id")), name, arguments or "{}", place)


def write(request: Request) -> dict[str, Json]:
    tools = [
        {
            "type": "function",
            "function": openai.write_function(tool) | ({"strict": True} if openai.is_strict(tool) else {}),
        }
        for tool in request.tools.values()
    ]
    forced = request.forced_tool and {"type": "function", "function": {"name": request.forced_tool}}
    form: Json = request.format and {"type": "json_object"}
    if request.format and request.format.schema is not None:
        form = {"type": "json_schema", "json_schema": openai.write_schema(request.format)}
    fields = {
        **openai.write_settings(request),
        "messages": [message for turn in request.turns for message in _messages(turn)],
        "tools": tools,
        "tool_choice": (forced or request.tool_choice) if tools else None,
        "max_tokens": request.max_tokens,  # Many servers ignore the newer name.
        "stop": request.stop,
        "response_format": form,
        "reasoning_effort": request.effort,
        "stream_options": {"include_usage": True} if request.settings.get("stream") else None,
    }
    return filled(fields)


def _messages(turn: Turn) -> Iterator[Json]:
    if turn.role != "assistant":
        yield {"role": turn.role, "content": _written(turn.blocks, "\n\n" if turn.role == "system" else "\n")}
        return
    if reply := _reply(turn.blocks):
        yield reply
    attached: list[Block] = []
    for result in turn.results:
        text = openai.text_in(openai.result_content(result), "\n")
        if media := [block for block in result.content if type(block) is Media]:  # A tool's message takes only text.
            attached += [Text(f"From the tool call {result.id}:"), *media]
            text = text or "The result is in the next message."
        yield {"role": "tool", "tool_call_id": result.id, "content": text}
    if attached:
        yield {"role": "user", "content": _written(attached, "")}


def _reply(blocks: Sequence[Block]) -> Json:
    message: dict[str, Json] = {"role": "assistant"}
    extras: dict[str, Json] = {}  # By a call's id.
    for block in blocks:
        if type(block) is Reasoning:
            state = mapping(block.state)
            message |= state.get("message", {})
            extras |= state.get("calls", {})
            if block.text and (block.state is None or "field" in state):
                name = state.get("field", "reasoning_content")
                message[name] = message.get(name, "") + block.text
        elif type(block) is Media:
            raise Untranslatable(f"{block.place}, as an assistant's message takes only text")
    calls = [
        {"id": each.id, "type": "function", "function": {"name": each.name, "arguments": each.arguments}}
        | extras.get(each.id, {})
        for each in blocks
        if type(each) is Call
    ]
    message["content"] = openai.text_in(blocks, "") or None
    return {**message, "tool_calls": calls} if calls else message if message["content"] else None


def _written(blocks: Sequence[Block], separator: str) -> Json:
    """The content as one text if it can be, since some servers take no list."""
    if not any(type(block) is Media for block in blocks):
        return openai.text_in(blocks, separator)
    return [_part(block) for block in blocks if isinstance(block, Media) or (type(block) is Text and block.text)]


def _part(block: Content) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    if block.kind == "image":
        detail = "high" if block.detail == "original" else block.detail
        return {"type": "image_url", "image_url": filled({"url": block.url, "detail": detail})}
    if block.url.startswith(("http://", "https://")):
        raise Untranslatable(f"{block.place}, which is a file at a web address")
    return {"type": "file", "file": {"filename": block.name or "document.pdf", "file_data": block.url}}
