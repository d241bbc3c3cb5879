"""JSON that survives a round trip (huge integers, lone surrogates), and edits that copy only their path."""

import json
import re
from collections.abc import Mapping
from operator import itemgetter
from typing import Any, Final

import jiter
import orjson

Json = Any
Path = tuple[str | int, ...]

REMOVE: Final = object()

_parent_of = itemgetter(slice(-1))
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(rb"(?<=\\u)[dD](?=[89a-fA-F])")
_STRING_OR_INFINITY = re.compile(r'("(?:[^"\\]++|\\.)*+")|Infinity')


def loads(data: bytes, *, strict: bool = False) -> Json:
    """Parse, or raise ValueError. Nesting stops at 200 levels; `strict` also refuses repeated keys and NaN."""
    try:
        if strict:
            return jiter.from_json(data, catch_duplicate_keys=True, allow_inf_nan=False, cache_mode="keys")
        return jiter.from_json(data)  # It reuses short strings, which every frame of a stream repeats.
    except ValueError:
        # JavaScript clients send lone surrogates. Only the standard library keeps them, but it checks less.
        stand_in, found = _SURROGATE_ESCAPE.subn(b"e", data)
        if not found:
            raise
        jiter.from_json(stand_in, catch_duplicate_keys=strict, allow_inf_nan=not strict, cache_mode="none")
        return json.loads(data)


def dumps(value: Json) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:  # A lone surrogate, or an integer past 64 bits.
        return _dumps_slowly(value)


def dumps_exactly(value: Json) -> bytes:
    """For what a rule will judge. `dumps` can turn a number too large for a float, such as 1e999, into null."""
    data = dumps(value)
    return _dumps_slowly(value) if b"null" in data else data


def _dumps_slowly(value: Json) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if "Infinity" in text:
        text = _STRING_OR_INFINITY.sub(lambda match: match[1] or "1e999", text)
    return utf8(text, "backslashreplace")


def canonical(value: Json) -> bytes:
    """The same bytes whatever the order of the keys."""
    return json.dumps(value, sort_keys=True).encode()


def respelled(text: str) -> Json:
    """A tool's arguments, blind to how they are spelled; the text itself if it is not JSON."""
    try:
        return loads(utf8(text or "{}"))
    except ValueError:
        return text


def well_formed(value: Json) -> Json:
    """Without lone surrogates, for a library that cannot take them."""
    if isinstance(value, dict):
        return {well_formed(key): well_formed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(well_formed, value))
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value


def utf8(text: str, errors: str = "surrogatepass") -> bytes:
    return text.encode("utf-8", errors)


def escape(text: str) -> str:
    """`text` as it is spelled between the quotes of a JSON string."""
    is_plain = text.isprintable() and '"' not in text and "\\" not in text
    return text if is_plain else dumps(text)[1:-1].decode()


def patch(value: Json, edits: Mapping[Path, Json]) -> Json:
    """A copy with each path set, or dropped if its new value is REMOVE. What is not edited is shared."""
    if () in edits:
        return edits[()]
    if len(parents := set(map(_parent_of, edits))) == 1 and REMOVE not in edits.values():
        copy = holder = value.copy()
        for key in parents.pop():
            holder[key] = inner = holder[key].copy()
            holder = inner
        for path, new in edits.items():
            holder[path[-1]] = new
        return copy
    copy = value.copy()
    deeper: dict[str | int, dict[Path, Json]] = {}
    removed = False
    for path, new in edits.items():
        if len(path) > 1:
            deeper.setdefault(path[0], {})[path[1:]] = new
        else:
            copy[path[0]] = new
            removed = removed or new is REMOVE
    for key, own in deeper.items():
        if (key,) not in edits:
            copy[key] = patch(value[key], own)
    if not removed:
        return copy
    if isinstance(copy, list):
        return [item for item in copy if item is not REMOVE]
    return {key: item for key, item in copy.items() if item is not REMOVE}
