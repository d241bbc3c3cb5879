"""JSON inside any text: how many strings stand around an offset, and where each string of a document is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from handrail.api import mapping, sequence
from handrail.jsonio import Json, Path

_REACH = 512
_IN_VALUE = re.compile(r'"\s*:\s*"(?:[^"\\\n]|\\.)*+\Z')
_IN_NESTED_VALUE = re.compile(r'\\"\s*:\s*\\"(?:[^"\\\n]|\\\\\\"|\\[^"n])*+\Z')
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|\[[A-Z][A-Z0-9_]*_[0-9a-f]{8,32}\]|[\[\]{},:]', re.DOTALL)
_KEY = re.compile(r'"([^"\\]*)\\?"\s*:\s*(?:\\?")?\Z')


def depth_at(text: str, offset: int, *, in_string: bool = False) -> int:
    """In how many JSON strings the offset is: 0, 1 or 2. Outside a document, only a key before it shows one."""
    before = text[max(0, offset - _REACH) : offset]
    if '"' not in before:
        return int(in_string)
    if '\\"' in before and _IN_NESTED_VALUE.search(before):
        return 2
    return int(in_string or _IN_VALUE.search(before) is not None)


def is_after_quote(text: str, offset: int) -> bool:
    return text.endswith('"', 0, offset) and not text.endswith('"""', 0, offset)


def key_before(text: str, offset: int) -> str:
    key = _KEY.search(text[max(0, offset - 96) : offset])
    return key[1] if key else ""


class Token(NamedTuple):
    path: Path
    start: int
    end: int
    is_key: bool


def strings_in(document: str) -> Iterator[Token]:
    """The strings of a JSON document, and the placeholders that stand in it without quotes."""
    path: list[str | int] = []
    awaits_key = False
    for token in _TOKEN.finditer(document):
        mark = token[0]
        if len(mark) > 1:
            yield Token(tuple(path), *token.span(), awaits_key)
            if awaits_key:
                path[-1] = mark[1:-1]
        elif mark in "[{":
            path.append("" if (awaits_key := mark == "{") else 0)
        elif mark in "]}":
            del path[-1:]
            awaits_key = False
        elif path and isinstance(path[-1], int):
            path[-1] += mark == ","
        else:
            awaits_key = mark == "," and bool(path)


def types_at(schema: Json, path: Path) -> set[str]:
    """The types that a JSON Schema allows at a path. None at all if it does not say."""
    found = _alternatives(schema, schema)
    for step in path:
        inner = (
            mapping(each.get("properties")).get(step, each.get("additionalProperties"))
            if isinstance(step, str)
            else dict(enumerate(sequence(each.get("prefixItems")))).get(step, each.get("items"))
            for each in found
        )
        found = [alternative for each in inner for alternative in _alternatives(each, schema)][:64]
    kinds = (each.get("type") for each in found)
    return {
        kind
        for each in kinds
        for kind in ([each] if isinstance(each, str) else sequence(each))
        if isinstance(kind, str)
    }


def _alternatives(schema: Json, root: Json) -> list[dict[str, Json]]:
    found: list[dict[str, Json]] = []
    waiting = [schema]
    while waiting and len(found) < 64:  # A schema may refer to itself.
        found.append(each := mapping(waiting.pop()))
        waiting += (inner for key in ("anyOf", "oneOf", "allOf") for inner in sequence(each.get(key)))
        if isinstance(reference := each.get("$ref"), str):
            target = root
            for step in reference.split("/")[1:]:
                target = mapping(target).get(step)
            waiting.append(target)
    return found
