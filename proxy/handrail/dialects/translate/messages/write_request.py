"""Writes a Messages request."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from handrail import jsonio
from handrail.dialects.parts import mapping
from handrail.dialects.translate.messages.call_ids import IdsForUpstream
from handrail.dialects.translate.request import (
    Block,
    Call,
    Media,
    Reasoning,
    Request,
    Result,
    Text,
    Tool,
    Turn,
    Untranslatable,
    filled,
)
from handrail.jsonio import Json

_LEAST_THINKING = 1024
_LONGEST_USER_ID = 256
_DATA_URL = re.compile(r"data:([\w.+/-]+)(?:;[\w-]+=[\w-]+)*;base64,")


def write(request: Request) -> dict[str, Json]:
    settings = {**request.settings, **request.claude_settings}
    if "temperature" in settings:
        settings.pop("top_p", None)  # Claude takes one or the other.
        if isinstance(settings["temperature"], int | float):  # OpenAI's scale goes on to 2, and Anthropic's ends at 1.
            settings["temperature"] = min(settings["temperature"], 1)
    limit = _limit(request, settings)
    # Older models take no system message within the conversation. One that ends it is what the model is to answer.
    turns = list(request.turns)
    if [turn.role for turn in turns[-2:]] == ["assistant", "system"] and not turns[-2].results:
        turns[-1] = Turn("user", turns[-1].blocks)
    system = (block for turn in turns if turn.role == "system" for block in turn.blocks)
    fields = {
        **settings,
        "max_tokens": limit,
        "system": list(_content(system)),
        "messages": _messages([turn for turn in turns if turn.role != "system"]),
        "stop_sequences": request.stop,
        "metadata": request.user and {"user_id": _user_id(request.user)},
        "tools": list(map(_tool, request.tools.values())),
        "tool_choice": _tool_choice(request) if request.tools else None,
        "output_config": _output_config(request),
    }
    return filled(fields)


def _limit(request: Request, settings: dict[str, Json]) -> Json:
    """The limit on the reply. A budget for thinking must be below it, and is lowered in `settings` if it is not."""
    thinking, limit = mapping(settings.get("thinking")), request.max_tokens
    budget = thinking["budget_tokens"] if type(thinking.get("budget_tokens")) is int else 0
    if type(limit) is int and 0 < limit <= budget:
        settings["thinking"] = {**thinking, "budget_tokens": limit // 2} if limit // 2 >= _LEAST_THINKING else None
    return request.usual_max_tokens + budget if limit is None else limit


def _user_id(user: str) -> str:
    """Anthropic refuses an e-mail address, and any long id."""
    return hashlib.sha256(jsonio.utf8(user)).hexdigest() if "@" in user or len(user) > _LONGEST_USER_ID else user


def _messages(turns: Sequence[Turn]) -> list[Json]:
    messages: list[Json] = []
    ids = IdsForUpstream()

    def add(role: str, blocks: list[Json]) -> None:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})

    for turn in turns:
        blocks: list[Json] = []
        given: dict[str, list[str]] = defaultdict(list)
        for block in turn.blocks:
            if type(block) is Call:
                given[block.id].append(id := ids.new(block.id))
                input = _input(block, is_answered=bool(turn.results))
                blocks.append({"type": "tool_use", "id": id, "name": block.name, "input": input})
            else:
                blocks += _content([block])
        add(turn.role, blocks)
        add("user", [_result(result, given[result.id].pop(0)) for result in turn.results])
    if messages and messages[-1]["role"] != "user" == turns[-1].role:  # Or Claude would continue its own last words.
        add("user", [{"type": "text", "text": "(The message is empty.)"}])
    if not messages:
        raise Untranslatable("a conversation with no user message")
    return messages


def _content(blocks: Iterable[Block]) -> Iterator[Json]:
    for block in blocks:
        if type(block) is Text and block.text.strip():  # Anthropic refuses a blank block.
            yield filled({"type": "text", "text": block.text, "cache_control": block.mark})
        elif type(block) is Media:
            kind = "image" if block.kind == "image" else "document"
            yield filled({"type": kind, "source": _source(block), "cache_control": block.mark})
        elif type(block) is Reasoning and block.state:
            yield block.state


def _source(media: Media) -> Json:
    if inline := _DATA_URL.match(media.url):
        if media.kind == "file" and inline[1] != "application/pdf":
            raise Untranslatable(f"{media.place}, which is a file and no PDF")
        return {"type": "base64", "media_type": inline[1], "data": media.url[inline.end() :]}
    if not media.url.startswith(("http://", "https://")):
        raise Untranslatable(f"{media.place}, which is neither base64 data nor a web address")
    return {"type": "url", "url": media.url}


def _input(call: Call, *, is_answered: bool) -> Json:
    try:
        arguments = jsonio.loads_exactly(jsonio.utf8(call.arguments, "backslashreplace"))
    except ValueError:
        arguments = None
    if isinstance(arguments, dict):
        return arguments
    if not is_answered:
        raise Untranslatable(f"{call.place}, whose arguments are not a JSON object")
    return {"unreadable_arguments": call.arguments}  # Its result has told the model so.


def _result(result: Result, id: str) -> Json:
    content = list(_content(result.content))
    marks = [block.pop("cache_control") for block in content if "cache_control" in block]  # Not allowed inside.
    fields = {"content": content, "is_error": result.is_error or None, "cache_control": marks[-1] if marks else None}
    return {"type": "tool_result", "tool_use_id": id, **filled(fields)}


def _tool(tool: Tool) -> Json:
    fields = {"name": tool.name, "description": tool.description, "strict": tool.is_strict or None}
    return {**filled({**fields, "cache_control": tool.mark}), "input_schema": {"type": "object", **tool.schema}}


def _tool_choice(request: Request) -> Json:
    if request.tool_choice == "none":
        return {"type": "none"}
    choice: Json = {"type": "any" if request.tool_choice == "required" else "auto"}
    choice = {"type": "tool", "name": request.forced_tool} if request.forced_tool else choice
    return choice | ({"disable_parallel_tool_use": True} if request.parallel_calls is False else {})


def _output_config(request: Request) -> Json:
    config = dict(mapping(request.claude_settings.get("output_config")))
    if form := request.format:
        if not form.schema:
            raise Untranslatable(f"a {form.place} without a JSON Schema")
        config["format"] = {"type": "json_schema", "schema": form.schema}
    if request.effort:
        config["effort"] = "low" if request.effort in ("none", "minimal") else request.effort
    return config
