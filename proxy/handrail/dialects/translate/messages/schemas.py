"""A JSON Schema in the subset that Claude can be held to. What it cannot enforce is said in words."""

from handrail import jsonio
from handrail.dialects.parts import mapping, sequence, string
from handrail.jsonio import Json

_UNENFORCED = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
)
_BY_NAME = ("properties", "$defs", "definitions")
_LISTS = ("anyOf", "allOf", "oneOf", "prefixItems")


def within_subset(schema: Json) -> Json:
    if not isinstance(schema, dict):
        return schema
    fields = {key: value for key, value in schema.items() if key not in _UNENFORCED}
    if bounds := {key: schema[key] for key in _UNENFORCED if key in schema}:
        fields["description"] = f"{string(schema.get('description'))} {jsonio.dumps(bounds).decode()}".lstrip()
    for key in fields.keys() & _BY_NAME:
        fields[key] = {name: within_subset(each) for name, each in mapping(fields[key]).items()}
    for key in fields.keys() & _LISTS:
        fields[key] = list(map(within_subset, sequence(fields[key])))
    if "items" in fields:
        fields["items"] = within_subset(fields["items"])
    return {"additionalProperties": False, **fields} if "properties" in fields else fields


def with_schemas_within_subset(body: dict[str, Json]) -> dict[str, Json]:
    tools = enumerate(sequence(body.get("tools")))
    edits: dict[jsonio.Path, Json] = {
        ("tools", at, "input_schema"): within_subset(tool["input_schema"]) for at, tool in tools if tool.get("strict")
    }
    if schema := mapping(mapping(body.get("output_config")).get("format")).get("schema"):
        edits["output_config", "format", "schema"] = within_subset(schema)
    return jsonio.patch(body, edits) if edits else body
