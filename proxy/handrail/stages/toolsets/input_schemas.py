"""An MCP tool's input schema, in a form that providers take. One that they refuse would fail every request."""

from handrail.jsonio import Json

_CHOICES = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_CHOICES, "not", "enum", "const")
_NOT_SCHEMAS = ("enum", "const", "default", "examples")
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")


def for_providers(schema: dict[str, Json]) -> dict[str, Json]:
    """The schema with top-level choices merged into one object. The server still checks the arguments."""
    branches = [each for key in _CHOICES if isinstance(schema.get(key), list) for each in schema[key]]
    tables = (each.get("properties") for each in (*branches, schema) if isinstance(each, dict))
    properties = {name: inner for table in tables if isinstance(table, dict) for name, inner in table.items()}
    top = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    return {key: _mended(key, value) for key, value in {**top, "type": "object", "properties": properties}.items()}


def _mended(keyword: str, value: Json) -> Json:
    if keyword in _BY_NAME and isinstance(value, dict):  # Its keys are names, and one may be `default`.
        return {name: _with_items(schema) for name, schema in value.items()}
    return value if keyword in _NOT_SCHEMAS else _with_items(value)


def _with_items(value: Json) -> Json:
    """The schema with `items` on every array. OpenAI refuses an array that does not say what it holds."""
    if isinstance(value, list):
        return list(map(_with_items, value))
    if not isinstance(value, dict):
        return value
    inner = {key: _mended(key, each) for key, each in value.items()}
    kinds = value["type"] if isinstance(value.get("type"), list) else [value.get("type")]
    return {**inner, "items": {}} if "array" in kinds and "items" not in value else inner
