"""Reads a Responses request. The engine has already put any stored history into its `input`."""

from collections.abc import Iterator

from handrail.dialects.blocks import is_readable, text_of
from handrail.dialects.parts import as_items, mapping, sequence, string
from handrail.dialects.tools import as_text
from handrail.dialects.translate import openai
from handrail.dialects.translate.request import (
    Call,
    Content,
    Media,
    Reasoning,
    Request,
    Result,
    Role,
    Sealer,
    Text,
    Untranslatable,
    blocks_in,
    given_fields,
    of_type,
)
from handrail.dialects.translate.tool_names import Kind
from handrail.jsonio import Json

FIELDS = openai.FIELDS | (
    {"input", "instructions", "max_output_tokens", "reasoning", "text", "previous_response_id"}
    | {"include", "truncation", "context_management", "max_tool_calls", "client_metadata", "storage_routing"}
)
_NEUTRAL = {"background": False, "top_logprobs": 0}
_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_CALLS: dict[str, Kind] = {"function_call": "function", "custom_tool_call": "custom", "tool_search_call": "search"}
_SEARCH = "tool_search"
_USUAL_MAX_TOKENS = 32_000  # Coding agents set no limit, and write whole files in one call.
_ASK_FOR_SUMMARY = (
    "This conversation is about to be replaced by a summary. Write it now, and call no tool. Keep all that is needed "
    "to go on: what was asked for and ruled out, decisions, what has been done and with what result, and what is left. "
    "Copy names, paths, numbers and anything in [square brackets] exactly."
)


def read(body: dict[str, Json], sealer: Sealer) -> Request:
    return _Reader(given_fields(body, FIELDS, _NEUTRAL), sealer).request


def ask_for_summary(request: Request) -> None:
    request.add("user", [Text(_ASK_FOR_SUMMARY)])
    request.compacts, request.tool_choice, request.forced_tool, request.format = True, "none", "", None


class _Reader:
    def __init__(self, fields: dict[str, Json], sealer: Sealer) -> None:
        self._sealer = sealer
        self.request = request = openai.read_settings(fields)
        request.max_tokens, request.usual_max_tokens = fields.get("max_output_tokens"), _USUAL_MAX_TOKENS
        self._configure(fields)
        self._tools(fields.get("tools"), "tools")
        request.add("system", _content(fields.get("instructions"), "instructions"))
        items = as_items(fields.get("input"))
        for index, item in enumerate(items):
            self._item(item, f"input[{index}]")
        self._choice(fields.get("tool_choice"))
        if any(item.get("type") == "compaction_trigger" for item in items[-1:]):
            ask_for_summary(request)

    def _configure(self, fields: dict[str, Json]) -> None:
        request, reasoning = self.request, mapping(fields.get("reasoning"))
        request.effort = reasoning.get("effort") or request.effort
        if form := mapping(mapping(fields.get("text")).get("format")):
            request.format = openai.read_format(form.get("type"), form, "'text.format'")

    def _tools(self, tools: Json, where: str, namespace: str = "") -> None:
        request = self.request
        for index, tool in enumerate(map(mapping, sequence(tools))):
            kind, name, place = tool.get("type"), string(tool.get("name")), f"{where}[{index}]"
            if kind == "function" and name:
                request.add_tool(openai.function_tool(request.names.function_for(name, namespace), tool))
            elif kind == "custom" and name:
                request.add_tool(openai.custom_tool(request.names.function_for(name, namespace, "custom"), tool))
            elif kind == "namespace":
                self._tools(tool.get("tools"), f"{place}.tools", name)
            elif kind == _SEARCH and tool.get("execution") == "client":
                request.add_tool(openai.function_tool(request.names.function_for(_SEARCH, kind="search"), tool))
            elif not _can_do_without(tool):
                raise of_type(place, kind)

    def _function(self, fields: dict[str, Json], kind: Kind = "function") -> str:
        name = _SEARCH if kind == "search" else string(fields.get("name"))
        return self.request.names.function_for(name, string(fields.get("namespace")), kind)

    def _choice(self, choice: Json) -> None:
        fields = mapping(choice)
        if choice in (None, "auto", "none", "required"):
            self.request.tool_choice = choice or ""
        elif fields.get("type") in ("function", "custom"):
            self.request.forced_tool = self._function(fields)
        else:
            allowed = {self._function(mapping(tool)) for tool in sequence(fields.get("tools"))}
            self.request.allow_only(allowed, fields.get("mode"))

    def _item(self, item: dict[str, Json], place: str) -> None:
        request, kind, id = self.request, string(item.get("type")) or "message", string(item.get("call_id"))
        if kind == "message" and (role := _ROLES.get(string(item.get("role")))):
            request.begin_message()
            request.add(role, _content(item.get("content"), f"{place}.content"))
        elif kind == "agent_message":
            request.add("user", _content(item.get("content"), f"{place}.content"))
        elif kind in _CALLS:
            arguments = openai.custom_arguments(item.get("input")) if "input" in item else item.get("arguments")
            request.add("assistant", [Call(id, self._function(item, _CALLS[kind]), as_text(arguments) or "{}", place)])
        elif kind in ("function_call_output", "custom_tool_call_output"):
            request.add_result(Result(id, list(_content(item.get("output"), f"{place}.output"))))
        elif kind == "tool_search_output":
            known = set(request.tools)
            self._tools(item.get("tools"), f"{place}.tools")
            found = ", ".join(name for name in request.tools if name not in known) or "none"
            request.add_result(Result(id, [Text(f"New tools that can now be called: {found}.")]))
        elif kind == "reasoning":
            state = self._sealer.open(token := string(item.get("encrypted_content")))
            text = text_of(item.get("content") or item.get("summary"), "")
            if state is not None or (text and not token):
                request.add("assistant", [Reasoning(text, state)])
        elif kind == "compaction" and (state := self._sealer.open(string(item.get("encrypted_content")))):
            request.add("user", [Text(f"Summary of the conversation so far:\n{state.get('summary')}")])
        elif kind == "additional_tools":
            self._tools(item.get("tools"), f"{place}.tools")
        elif kind == "configuration_update":
            self._configure(item)
            self._update_tools(mapping(item.get("tools")), f"{place}.tools")
        elif kind == "current_time_reminder":
            request.add("user", [Text(f"The time is now {string(item.get('current_time'))}.")])
        elif kind not in ("compaction_trigger", "web_search_call"):  # What a search found is in the message after it.
            raise Untranslatable(f"the role of {place}") if kind == "message" else of_type(place, kind)

    def _update_tools(self, update: dict[str, Json], place: str) -> None:
        if "replace" in update:
            self.request.tools.clear()
        for key in ("replace", "add"):
            entries = map(mapping, sequence(update.get(key)))
            self._tools([entry.get("definition", entry) for entry in entries], f"{place}.{key}")
        for tool in sequence(update.get("remove")):
            self.request.tools.pop(self._function(mapping(tool)), None)


def _can_do_without(tool: dict[str, Json]) -> bool:
    """Whether a hosted tool is Codex's search, which it offers unasked, or a search among tools that are all shown."""
    return tool.get("type") == _SEARCH or (tool.get("type") == "web_search" and "external_web_access" in tool)


def _content(content: Json, where: str) -> Iterator[Content]:
    for part, place in blocks_in(content, where):
        kind = part.get("type")
        if kind in ("text", "input_text", "output_text", "refusal"):
            yield Text(string(part.get("text") or part.get("refusal")))
        elif is_readable(part):
            yield Text(part["encrypted_content"])
        elif kind == "input_image" and (url := string(part.get("image_url"))):
            yield Media("image", url, place, detail=part.get("detail"))
        elif kind == "input_file" and (url := string(part.get("file_data") or part.get("file_url"))):
            yield Media("file", url, place, string(part.get("filename")))
        else:
            raise Untranslatable(f"the 'file_id' of {place}") if part.get("file_id") else of_type(place, kind)
