"""An MCP tool's input schema, in a form that providers take. One that they refuse would fail every request."""

from handrail.jsonio import Json

_CHOICES = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_CHOICES, "not", "enum", "const")
_NOT_SCHEMAS = ("enum", "const", "default", "examples")


def for_providers(schema: dict[str, Json]) -> dict[str, Json]:
    """The schema with top-level choices merged into one object. The server still checks the arguments."""
    branches = [each for key in _CHOICES if isinstance(schema.get(key), list) for each in schema[key]]
    tables = (each.get("properties") for each in (*branches, schema) if isinstance(each, dict))
    properties = {name: inner for table in tables if isinstance(table, dict) for name, inner in table.items()}
    top = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    return {key: _with_items(value) for key, value in {**top, "type": "object", "properties": properties}.items()}


def _with_items(value: Json) -> Json:
    """The schema with `items` on every array. OpenAI refuses an array that does not say what it holds."""
    if isinstance(value, list):
        return list(map(_with_items, value))
    if not isinstance(value, dict):
        return value
    inner = {key: each if key in _NOT_SCHEMAS else _with_items(each) for key, each in value.items()}
    kinds = value["type"] if isinstance(value.get("type"), list) else [value.get("type")]
    return {**inner, "items": {}} if "array" in kinds and "items" not in value else inner
