"""An operator's JSON Schema. It fetches nothing, and its patterns run in linear time."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from handrail import jsonio
from handrail.api import mapping, sequence
from handrail.jsonio import Json
from handrail.spelling import nearest

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError

_MAX_FAULTS = 5
_MAX_DETAIL = 300
_MANY_VALUES = 10_000

_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"),
    *("unevaluatedItems", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_KEYWORDS = (
    *(*_SCHEMA_MAPS, *_SCHEMAS, "type", "enum", "const", "required", "dependentRequired", "dependencies", "pattern"),
    *("format", "multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties", "maxProperties", "$ref"),
    *("title", "description", "default", "examples", "example", "id", "$id", "$schema", "$anchor", "$comment"),
)


class Fault(NamedTuple):
    rule: str  # From the schema alone, so that it can stand in an error.
    detail: str  # It quotes the value.


class Schema:
    def __init__(self, schema: dict[str, Json]) -> None:
        """Raises ValueError, with the cause."""
        import jsonschema_rs  # It takes memory that few policies need.

        if typo := next(_typos(schema), None):
            raise ValueError(typo)
        self._invalid = jsonschema_rs.ValidationError
        try:
            linear = jsonschema_rs.RegexOptions()
            self._validator = jsonschema_rs.validator_for(
                schema, offline=True, validate_formats=True, ignore_unknown_formats=False, pattern_options=linear
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = str(error).splitlines()[0]
            raise ValueError(
                f"is not a valid JSON Schema, or needs a $ref or a lookaround that is not allowed: {cause}"
            ) from None

    def faults(self, value: Json) -> list[Fault]:
        data = jsonio.dumps(value)
        if b"\\ud" in data:  # The validator takes only well-formed text.
            value = jsonio.well_formed(value)
        if self._validator.is_valid(value):
            return []
        if data.count(b",") < _MANY_VALUES:
            return list(map(_fault, islice(self._validator.iter_errors(value), _MAX_FAULTS)))
        try:  # It would list every error before giving the first.
            self._validator.validate(value)
        except self._invalid as error:
            return [_fault(error)]
        return []


def _fault(error: "ValidationError") -> Fault:
    rule = "/".join(map(str, error.schema_path))
    rule += f" ({error.message})" if error.kind.name == "required" else ""
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.instance_path)
    message = error.message
    if len(message) > _MAX_DETAIL:  # Cutting it could leave half of a value, which masking would miss.
        message = f"it fails the rule at {rule}"
    return Fault(rule, f"${where}: {message}")


def _typos(schema: Json) -> Iterator[str]:
    """Finds misspelt keywords. JSON Schema ignores one that it does not know, so it would check nothing."""
    for key, value in mapping(schema).items():
        if key not in _KEYWORDS and (spelling := nearest(key, _KEYWORDS, cutoff=0.8)):
            yield f"has the unknown keyword '{key}'; did you mean '{spelling}'?"
        if key in _SCHEMA_MAPS or key in _SCHEMAS:
            for inner in mapping(value).values() if key in _SCHEMA_MAPS else sequence(value) or [value]:
                yield from _typos(inner)
