"""Keeps a JSON Schema valid and satisfiable when it names a masked value: in an enum, a bound or a pattern."""

import re
from collections.abc import Callable

from handrail.api import sequence
from handrail.detect.reading import Edit, apply_edits
from handrail.jsonio import Json
from handrail.stages.privacy.placeholders import placeholders_in

ON_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
ON_STRINGS = ("format", "minLength", "maxLength", "pattern")

_SCHEMA_KEYS = ("parameters", "input_schema", "output_schema", "schema")
_SPECIAL = re.compile(r"[][\\^$.|?*+(){}]")
# One character that stands for itself (the group), or a piece of syntax.
_PIECE = re.compile(r"\\(\W)|\[([.+@-])\]|\\.|\[(?:\\.|[^]\\[])*+\]|\{[\d,]*+\}|[\^$|?*+()]|(.)", re.DOTALL)

Find = Callable[[str], list[Edit]]


def mended(old: Json, new: Json, find: Find, *, in_schema: bool = False) -> Json:
    """`new`, which is `old` masked as text, with its schemas put right. `find` masks a pattern's literal text."""
    if isinstance(old, list) and isinstance(new, list):
        return [mended(*pair, find, in_schema=in_schema) for pair in zip(old, new, strict=True)]
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    fields = {
        key: mended(before, after, find, in_schema=in_schema or key in _SCHEMA_KEYS)
        for before, (key, after) in zip(old.values(), new.items(), strict=True)
    }
    return _mended_schema(old, fields, find) if in_schema else fields


def _mended_schema(old: dict[str, Json], new: dict[str, Json], find: Find) -> dict[str, Json]:
    # A bound that was masked is text now, which no provider takes.
    new = _without(new, *(key for key in ON_NUMBERS if isinstance(new.get(key), str) and new[key] != old.get(key)))
    if isinstance(pattern := old.get("pattern"), str) and "pattern" in new:
        new["pattern"] = _masked_pattern(pattern, find) or _with_literal_placeholders(new["pattern"], pattern)
        if new["pattern"] != pattern:
            new = _without(new, "format", "minLength", "maxLength")
    pairs = list(zip(_choices(old), _choices(new), strict=False))
    if all(before == after or not isinstance(after, str) for before, after in pairs):
        return new
    new = _without(new, *ON_STRINGS, *ON_NUMBERS)  # The choices say it all.
    if "type" not in new or "string" in (sequence(new["type"]) or [new["type"]]):
        return new
    texts = [after for _, after in pairs if isinstance(after, str)]
    if others := [after for _, after in pairs if not isinstance(after, str)]:
        either = [{"type": new["type"], "enum": others}, {"type": "string", "enum": texts}]
        return {**_without(new, "type", "enum"), "anyOf": either}
    return {**new, "type": "string"}


def _choices(schema: dict[str, Json]) -> list[Json]:
    return [schema["const"]] if "const" in schema else sequence(schema.get("enum"))


def _without(fields: dict[str, Json], *keys: str) -> dict[str, Json]:
    return {key: value for key, value in fields.items() if key not in keys}


def _masked_pattern(pattern: str, find: Find) -> str | None:
    pieces = list(_PIECE.finditer(pattern))
    edits = find("".join(piece[piece.lastindex] if piece.lastindex else " " for piece in pieces))
    moved = [(pieces[start].start(), pieces[end - 1].end(), _literal(new)) for start, end, new in edits]
    return apply_edits(pattern, moved) if moved else None


def _with_literal_placeholders(masked: str, pattern: str) -> str:
    for placeholder in placeholders_in([masked]) - placeholders_in([pattern]):
        masked = masked.replace(placeholder, _literal(placeholder))
    return masked


def _literal(text: str) -> str:
    """Unlike `re.escape`, it escapes only what every dialect of regular expressions allows to be."""
    return _SPECIAL.sub(r"\\\g<0>", text)
