"""What Chat and Responses have in common: free-form tools, formats, and what they lack for a tool's result."""

from collections.abc import Iterable, Mapping

from handrail import jsonio
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.translate.request import (
    SETTINGS,
    Block,
    Content,
    Format,
    Request,
    Result,
    Text,
    Tool,
    filled,
    of_type,
    picked,
)
from handrail.jsonio import Json

CLAUDE_SETTINGS = ("thinking", "output_config", "cache_control")
FIELDS = frozenset(
    {*SETTINGS, *CLAUDE_SETTINGS, "tools", "tool_choice", "parallel_tool_calls", "user", "safety_identifier"}
    | {"stream_options", "store", "metadata", "service_tier"}
    | {"prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"}
)

_LONGEST_USER = 64
_INPUT = {"type": "string", "description": "The tool's whole input, as raw text."}
_CUSTOM_SCHEMA = {"type": "object", "properties": {"input": _INPUT}, "required": ["input"]}


def read_settings(fields: Mapping[str, Json]) -> Request:
    return Request(
        settings=picked(fields, SETTINGS),
        claude_settings=picked(fields, CLAUDE_SETTINGS),
        parallel_calls=fields.get("parallel_tool_calls"),
        user=string(fields.get("safety_identifier") or fields.get("user")),
    )


def write_settings(request: Request) -> dict[str, Json]:
    return {
        **request.settings,
        "parallel_tool_calls": request.parallel_calls if request.tools else None,
        "user": request.user if len(request.user) <= _LONGEST_USER else None,
    }


def function_tool(name: str, fields: Mapping[str, Json]) -> Tool:
    return Tool(name, string(fields.get("description")), mapping(fields.get("parameters")), bool(fields.get("strict")))


def write_function(tool: Tool) -> dict[str, Json]:
    schema = tool.schema or {"type": "object", "properties": {}}
    return filled({"name": tool.name, "description": tool.description, "parameters": schema})


def is_strict(tool: Tool) -> bool:
    return tool.is_strict and _can_be_strict(tool.schema)


def custom_tool(name: str, fields: Mapping[str, Json]) -> Tool:
    """A tool whose input is free text, as a function of one string. Its grammar can only be described."""
    form = mapping(fields.get("format"))
    grammar = mapping(form.get("grammar")) or form
    texts = [string(fields.get("description"))]
    if definition := string(grammar.get("definition")):
        texts.append(f"`input` must match this {string(grammar.get('syntax'))} grammar:\n{definition}")
    return Tool(name, "\n\n".join(filter(None, texts)), _CUSTOM_SCHEMA)


def custom_arguments(input: Json) -> str:
    return jsonio.dumps({"input": string(input)}).decode()


def custom_input(arguments: str) -> str:
    """The text in a call of such a function. A model may rename the argument, or write the bare text."""
    parsed = jsonio.parse_leniently(arguments)
    if not isinstance(parsed, dict):
        return parsed if isinstance(parsed, str) else arguments
    text = parsed.get("input") if len(parsed) > 1 else next(iter(parsed.values()), "")
    return text if isinstance(text, str) else arguments


def read_format(kind: Json, fields: Mapping[str, Json], place: str) -> Format | None:
    if kind in (None, "text"):
        return None
    if kind not in ("json_object", "json_schema"):
        raise of_type(place, kind)
    name, description = string(fields.get("name")) or "response", string(fields.get("description"))
    return Format(place, fields.get("schema"), name, description, bool(fields.get("strict")))


def write_schema(form: Format) -> dict[str, Json]:
    is_strict = _can_be_strict(form.schema) if form.is_strict is None else form.is_strict
    return {**filled({"name": form.name, "description": form.description}), "schema": form.schema, "strict": is_strict}


def _can_be_strict(schema: Json) -> bool:
    """Whether OpenAI's strict mode takes the schema: its objects are closed, and have no optional field."""
    if isinstance(schema, list):
        return all(map(_can_be_strict, schema))
    fields = mapping(schema)
    if fields.get("type") == "object":
        is_all_required = mapping(fields.get("properties")).keys() <= set(map(string, sequence(fields.get("required"))))
        if not is_all_required or fields.get("additionalProperties") is not False:
            return False
    return all(map(_can_be_strict, fields.values()))


def result_content(result: Result) -> list[Content]:
    """The result's content, which says itself that the call failed, as no field does."""
    first, *rest = result.content or [Text("")]
    if not result.is_error or (type(first) is Text and "error" in first.text[:32].lower()):
        return result.content
    return [Text(f"Error: {first.text}"), *rest] if type(first) is Text else [Text("Error:"), first, *rest]


def text_in(blocks: Iterable[Block], separator: str) -> str:
    return separator.join(block.text for block in blocks if type(block) is Text and block.text)
