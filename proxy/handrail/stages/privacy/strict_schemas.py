"""Lets a model write a placeholder where a strict schema asks for the value behind it.

A field keeps its constraints, and gains an alternative. That names kinds of placeholders and no single one, so it
stays the same as more values turn up, and so does the provider's cached prompt.
"""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from handrail import jsonio
from handrail.api import View, mapping, sequence
from handrail.detect.patterns import compile_regex
from handrail.jsonio import Json, Path
from handrail.stages.privacy.masked_schemas import ON_STRINGS
from handrail.stages.privacy.placeholders import Value

_VALUES_TRIED = 64  # Of each entity and shape.
_CLAUDES_UNIONS = 16  # Anthropic refuses a request whose strict schemas have more.
_NOTES = ("title", "description", "default")
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})")
_BOUNDS: dict[str, Callable[[int, float], bool]] = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
    "multipleOf": lambda number, step: not step or number % step == 0,
}
# Enough to tell the formats apart. No placeholder has any of them.
_FORMATS = {
    "email": r"^[^@\s]+@[^@\s]+$",
    "idn-email": r"^[^@\s]+@[^@\s]+$",
    "uri": r"^[A-Za-z][\w+.-]*:\S+$",
    "hostname": r"^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+$",
    "ipv4": r"^\d+\.\d+\.\d+\.\d+$",
    "ipv6": r"^[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*$",
    "uuid": r"^[0-9A-Fa-f]{8}-[0-9A-Fa-f-]{27}$",
    "date": r"^\d{4}-\d\d-\d\d$",
    "date-time": r"^\d{4}-\d\d-\d\dT",
    "time": r"^\d\d:\d\d:\d\d",
    "duration": r"^PT?\d+[YMWDHS]",
}


def widened(view: View, values: Sequence[Value], *, is_claude: bool) -> dict[Path, Json]:
    """The edits for the fields that one of the values could fill, and its placeholder could not."""
    fields = [field for path, schema in view.strict_schemas().items() for field in _fields(schema, path)]
    if not fields:
        return {}
    alike = defaultdict(list)
    for value in (value for value in values if value.text):
        alike[value.entity, value.text.isdigit()].append(value)
    tried = [value for group in alike.values() for value in group[:_VALUES_TRIED]]
    edits: dict[Path, Json] = {}
    for path, field in fields:
        if _is_constrained(field) and (entities := {each.entity.upper() for each in tried if _needs(field, each)}):
            placeholder = {"type": "string", "pattern": rf"^\[({'|'.join(sorted(entities))})_[0-9a-f]+\]$"}
            own = {key: item for key, item in field.items() if key not in _NOTES}
            edits[path] = {key: field[key] for key in _NOTES if key in field} | {"anyOf": [own, placeholder]}
    if is_claude:
        room = _CLAUDES_UNIONS - sum("anyOf" in field or isinstance(field.get("type"), list) for _, field in fields)
        # Nor does it take a union directly in an `allOf` of several.
        second = {path[:-1] for path, _ in fields if path[-2:] == ("allOf", 1)}
        allowed = (path for path in edits if path[:-1] not in second)
        strings_first = sorted(allowed, key=lambda path: "string" not in _types(edits[path]["anyOf"][0]))
        return {path: edits[path] for path in strings_first[: max(0, room)]}
    return edits


def _fields(schema: Json, path: Path) -> Iterator[tuple[Path, dict[str, Json]]]:
    """Every schema inside this one. What a `$ref` points to is among them."""
    for key, value in mapping(schema).items():
        inner: dict[Path, Json] = {}
        if key in ("properties", "patternProperties", "$defs", "definitions"):
            inner = {(key, name): each for name, each in mapping(value).items()}
        elif key in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"):
            inner = {(key, at): each for at, each in enumerate(sequence(value))} or {(key,): value}
        for steps, each in inner.items():
            if isinstance(each, dict):
                yield (*path, *steps), each
                yield from _fields(each, (*path, *steps))


def _types(field: dict[str, Json]) -> list[Json]:
    if "type" in field:
        return sequence(field["type"]) or [field["type"]]
    return ["string"] if any(key in field for key in ON_STRINGS) else []


def _is_constrained(field: dict[str, Json]) -> bool:
    """Whether it is a number or a string with constraints. Masking has already seen to a list of choices."""
    if any(key in field for key in ("enum", "const", "anyOf", "properties", "items")):
        return False
    types = _types(field)
    return any(key in field for key in ON_STRINGS) if "string" in types else "integer" in types or "number" in types


def _needs(field: dict[str, Json], value: Value) -> bool:
    types = _types(field)
    fills = "string" in types and _takes_text(field, value.text, if_unsure=True)
    if not fills and ("integer" in types or "number" in types) and _INTEGER.fullmatch(value.text):
        bounds = ((holds, jsonio.plain(field.get(key))) for key, holds in _BOUNDS.items())
        fills = all(holds(int(value.text), bound) for holds, bound in bounds if type(bound) in (int, float))
    return fills and not ("string" in types and _takes_text(field, value.short, if_unsure=False))


def _takes_text(field: dict[str, Json], text: str, *, if_unsure: bool) -> bool:
    least, most = field.get("minLength"), field.get("maxLength")
    if (type(least) is int and len(text) < least) or (type(most) is int and len(text) > most):
        return False
    patterns = (_FORMATS.get(str(field.get("format"))), field.get("pattern"))
    searches = (_search(each) for each in patterns if isinstance(each, str))
    return all(search(jsonio.utf8(text)) if search else if_unsure for search in searches)


@lru_cache(256)
def _search(pattern: str) -> Callable[[bytes], object] | None:
    """A search in linear time, as the pattern is the client's. None if RE2 cannot read it."""
    try:
        search: Callable[[bytes], object] = compile_regex(pattern, max_memory=1 << 18).search
    except ValueError:
        return None
    return search
