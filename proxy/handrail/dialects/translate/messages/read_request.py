"""Reads a Messages request."""

from collections.abc import Iterator

from handrail.dialects.blocks import THINKING_TYPES
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.seals import token_of
from handrail.dialects.tools import as_text
from handrail.dialects.translate.messages.call_ids import unwrapped
from handrail.dialects.translate.request import (
    SETTINGS,
    Call,
    Content,
    Format,
    Media,
    Reasoning,
    Request,
    Result,
    Role,
    Sealer,
    Text,
    Tool,
    Untranslatable,
    blocks_in,
    given_fields,
    of_type,
    picked,
)
from handrail.jsonio import Json

FIELDS = frozenset(
    {*SETTINGS, "messages", "system", "tools", "tool_choice", "max_tokens", "stop_sequences", "thinking"}
    | {"output_config", "output_format", "metadata", "cache_control", "context_management", "service_tier", "speed"}
    | {"diagnostics", "server_timeout_minutes", "thread"}
)
_CHOICES = {"auto": "auto", "none": "none", "any": "required"}
_EFFORTS = ((4096, "low"), (16384, "medium"))  # By the most tokens of thinking.
# Claude Code opens its system prompt with this line for Anthropic. It changes, and would spoil any prefix cache.
_BILLING_LINE = "x-anthropic-billing-header:"


def read(body: dict[str, Json], sealer: Sealer) -> Request:
    return _Reader(given_fields(body, FIELDS, {}), sealer).request


class _Reader:
    def __init__(self, fields: dict[str, Json], sealer: Sealer) -> None:
        self._sealer = sealer
        self._deferred: dict[str, Tool] = {}  # The model is shown these once a search has found them.
        self.request = request = Request(
            settings=picked(fields, SETTINGS),
            max_tokens=fields.get("max_tokens"),
            stop=fields.get("stop_sequences"),
            stop_field="stop_sequences",
            user=string(mapping(fields.get("metadata")).get("user_id")),
        )
        self._thinking(mapping(fields.get("thinking")))
        self._output({"format": fields.get("output_format"), **mapping(fields.get("output_config"))})
        for index, tool in enumerate(map(mapping, sequence(fields.get("tools")))):
            self._tool(tool, f"tools[{index}]")
        system = self._contents(fields.get("system"), "system")
        request.add("system", (each for each in system if not _is_billing_line(each)))
        messages = fields["messages"]
        last_user = max((at for at, each in enumerate(messages) if each["role"] == "user"), default=0)
        for index, message in enumerate(messages):
            self._output(mapping(message.get("output_config")))
            if message.get("clear_at") != "next_user_message" or index > last_user:
                self._message(message, f"messages[{index}]")
        self._choice(mapping(fields.get("tool_choice")))

    def _thinking(self, thinking: dict[str, Json]) -> None:
        is_on = thinking.get("type") in ("enabled", "adaptive")
        self.request.shows_reasoning = is_on and thinking.get("display") != "omitted"
        if isinstance(budget := thinking.get("budget_tokens"), int):
            self.request.effort = next((effort for most, effort in _EFFORTS if budget <= most), "high")

    def _output(self, config: dict[str, Json]) -> None:
        self.request.effort = config.get("effort") or self.request.effort
        if form := mapping(config.get("format")):
            if form.get("type") != "json_schema":
                raise of_type("'output_config.format'", form.get("type"))
            self.request.format = Format("'output_config.format'", form.get("schema"))

    def _tool(self, fields: dict[str, Json], place: str) -> None:
        if fields.get("type") not in (None, "custom"):
            raise of_type(place, fields["type"])
        name, description = self._function(fields.get("name")), string(fields.get("description"))
        tool = self._deferred[name] = Tool(name, description, mapping(fields.get("input_schema")))
        tool.is_strict = bool(fields.get("strict"))
        if not fields.get("defer_loading"):
            self.request.add_tool(tool)

    def _function(self, name: Json) -> str:
        return self.request.names.function_for(string(name))

    def _load(self, name: Json) -> str:
        if tool := self._deferred.get(function := self._function(name)):
            self.request.add_tool(tool)
        return function

    def _choice(self, choice: dict[str, Json]) -> None:
        request, kind = self.request, string(choice.get("type"))
        if kind == "tool":
            request.forced_tool = self._load(choice.get("name"))
        elif choice and kind not in _CHOICES:
            raise Untranslatable("this form of 'tool_choice'")
        request.tool_choice = _CHOICES.get(kind, "")
        request.parallel_calls = False if choice.get("disable_parallel_tool_use") else None

    def _message(self, message: dict[str, Json], where: str) -> None:
        request = self.request
        role: Role = message["role"]
        if role not in ("system", "user", "assistant"):
            raise Untranslatable(f"the role of {where}")
        request.begin_message()
        for block, place in blocks_in(message.get("content"), f"{where}.content"):
            kind = block.get("type")
            if kind == "tool_result":
                content = list(self._contents(block.get("content"), f"{place}.content"))
                id = unwrapped(string(block.get("tool_use_id")))
                request.add_result(Result(id, content, bool(block.get("is_error"))))
            elif kind == "tool_use" and role == "assistant":
                id, arguments = unwrapped(string(block.get("id"))), as_text(block.get("input") or {})
                request.add(role, [Call(id, self._load(block.get("name")), arguments, place)])
            elif kind in THINKING_TYPES and role == "assistant":
                state = self._sealer.open(token := token_of(block))
                if state is not None or not token:
                    request.add(role, [Reasoning(string(block.get("thinking")), state)])
            elif kind in ("tool_addition", "tool_removal"):
                self._change_tools(mapping(block.get("tool")), place, is_added=kind == "tool_addition")
            else:
                request.add(role, self._content(block, place))

    def _change_tools(self, tool: dict[str, Json], place: str, *, is_added: bool) -> None:
        if definition := mapping(tool.get("definition")):
            self._tool(definition, place)
        function = self._load((definition or tool).get("name"))
        if not is_added:
            self.request.tools.pop(function, None)

    def _contents(self, content: Json, where: str) -> Iterator[Content]:
        for block, place in blocks_in(content, where):
            yield from self._content(block, place)

    def _content(self, block: dict[str, Json], place: str) -> Iterator[Content]:
        kind, source = block.get("type"), mapping(block.get("source"))
        if kind == "text":
            yield Text(string(block.get("text")))
        elif kind == "image":
            yield Media("image", _url_of(source, place), place)
        elif kind == "tool_reference":
            yield Text(f"The tool {self._load(block.get('tool_name'))} can now be called.")
        elif kind in ("document", "search_result"):
            yield from map(Text, filter(None, (string(block.get(key)) for key in ("title", "source", "context"))))
            if kind == "search_result" or source.get("type") in ("text", "content"):
                yield from self._contents(block.get("content") or source.get("content") or source.get("data"), place)
            else:
                yield Media("file", _url_of(source, place), place)
        else:
            raise of_type(place, kind)


def _url_of(source: dict[str, Json], place: str) -> str:
    if source.get("type") == "base64":
        return f"data:{string(source.get('media_type'))};base64,{string(source.get('data'))}"
    if source.get("type") != "url":
        raise of_type(f"the source of {place}", source.get("type"))
    return string(source.get("url"))


def _is_billing_line(block: Content) -> bool:
    return type(block) is Text and block.text.startswith(_BILLING_LINE) and "\n" not in block.text.strip()
