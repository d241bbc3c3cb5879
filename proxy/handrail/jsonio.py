"""JSON that survives a round trip (long numbers, lone surrogates), and edits that copy only their path."""

import json
import re
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, Final

import jiter
import orjson

Json = Any
Path = tuple[str | int, ...]

REMOVE: Final = object()

_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(rb"(?<=\\u)[dD](?=[89a-fA-F])")
_STRING_OR_INFINITY = re.compile(r'("(?:[^"\\]++|\\.)*+")|Infinity')
_NUMBER_MARK = secrets.token_hex(16)
_MARKED_NUMBER = re.compile(f'"{_NUMBER_MARK}([^"]+)"')
# Where a tool call has its arguments as an object, and not as text.
_ARGUMENT_KEYS = ("input", "arguments", "action", "actions", "operation")
_ARGUMENTS = re.compile(rb'"(?:%b)"\s*:\s*[\[{]' % "|".join(_ARGUMENT_KEYS).encode())


class RawNumber(bytes):
    """A number as it was written, where a float would be written back differently: 1.50, 1e999, -0.

    It is not a float subclass, since CEL, JSON Schema and `marshal` refuse those. Stages never get one.
    """

    def __str__(self) -> str:
        return self.decode()


def parse(data: bytes, *, unique_keys: bool = False, finite: bool = False) -> Json:
    """Parse into ordinary values, or raise ValueError. Nesting stops at 200 levels."""
    cache: Final = "keys" if finite else "all"  # Every frame of a stream repeats the same short strings.
    try:
        return jiter.from_json(data, catch_duplicate_keys=unique_keys, allow_inf_nan=not finite, cache_mode=cache)
    except ValueError:
        # JavaScript clients send lone surrogates. Only the standard library keeps them, but it checks less.
        cleaned, found = _SURROGATE_ESCAPE.subn(b"e", data)
        if not found:
            raise
        jiter.from_json(cleaned, catch_duplicate_keys=unique_keys, allow_inf_nan=not finite, cache_mode="none")
        return json.loads(data)


def loads(data: bytes, *, strict: bool = False) -> Json:
    """Parse, or raise ValueError. `strict` is for what will be judged, and refuses repeated keys and NaN.

    Anything else may be a reply that is written again, so the arguments of its tool calls keep their digits.
    """
    return parse(data, unique_keys=True, finite=True) if strict else with_exact_arguments(parse(data), data)


def loads_exactly(data: bytes, *, strict: bool = False) -> Json:
    """As `loads`, but every number keeps its digits."""
    parse(data, unique_keys=strict, finite=strict)
    return with_raw_numbers(data)


def loads_request(data: bytes) -> Json:
    """As strict `loads`, for a body that may be edited and written again: its fractions keep their digits.

    A setting such as `temperature: 0.70` is an ordinary float, if that has the same value.
    """
    try:
        body = jiter.from_json(
            data, catch_duplicate_keys=True, allow_inf_nan=False, cache_mode="keys", float_mode="lossless-float"
        )
    except ValueError:
        body = loads_exactly(data, strict=True)  # It takes lone surrogates, and raises for anything else.
    if not isinstance(body, dict):
        return body
    return {key: _as_setting(_with_fractions(value, probes=2)) for key, value in body.items()}


def _with_fractions(value: Json, probes: int) -> Json:
    """`value` with our numbers in place of jiter's. Writing it is the quickest way to learn that it has none."""
    if type(value) is jiter.LosslessFloat:
        return _exact_float(str(value))
    if not isinstance(value, dict | list):
        return value
    if probes > 0:
        with suppress(TypeError):
            orjson.dumps(value)
            return value
    if isinstance(value, list):
        return [_with_fractions(item, probes - 1) for item in value]
    return {key: _with_fractions(item, probes - 1) for key, item in value.items()}


def _as_setting(value: Json) -> Json:
    if type(value) is RawNumber:
        with suppress(ArithmeticError):  # An exponent of twenty digits.
            if Decimal(str(value)) == Decimal(repr(float(value))):
                return float(value)
    return value


def plain(value: Json) -> Json:
    """A copy with ordinary numbers, for a rule or a library to judge."""
    return mapped(value, RawNumber, json.loads)


def mapped(value: Json, kind: type, change: Callable[[Any], Json]) -> Json:
    """A copy in which each scalar of exactly this type has been through `change`. Keys stay as they are."""
    if isinstance(value, dict):
        return {key: mapped(item, kind, change) for key, item in value.items()}
    if isinstance(value, list):
        return [mapped(item, kind, change) for item in value]
    return change(value) if type(value) is kind else value


def with_exact_arguments(value: Json, data: bytes) -> Json:
    """`value`, which was parsed from `data`, with the numbers in tool calls' arguments as they were written."""
    if _ARGUMENTS.search(data) and (exact := with_raw_numbers(data)) != value:
        return _with_arguments_of(exact, value)
    return value


def with_raw_numbers(data: bytes, make_object: Callable[[list[tuple[str, Json]]], Json] | None = None) -> Json:
    """Parses JSON that is known to be valid. Every number keeps its digits."""
    parse_int = _exact_int if b"-0" in data else None
    return json.loads(data, parse_float=_exact_float, parse_int=parse_int, object_pairs_hook=make_object)


def _exact_float(text: str) -> float | RawNumber:
    number, written = float(text), text.encode()
    return number if orjson.dumps(number) == written else RawNumber(written)


def _exact_int(text: str) -> int | RawNumber:
    return RawNumber(b"-0") if text == "-0" else int(text)


def _with_arguments_of(exact: Json, value: Json) -> Json:
    if isinstance(value, list):
        return [_with_arguments_of(*pair) for pair in zip(exact, value, strict=False)]
    if not isinstance(value, dict):
        return value
    return {
        key: item if key in _ARGUMENT_KEYS and isinstance(item, dict | list) else _with_arguments_of(item, value[key])
        for key, item in exact.items()
    }


def dumps(value: Json) -> bytes:
    try:
        return trimmed(orjson.dumps(value, _as_fragment))
    except TypeError:  # A lone surrogate, or an integer past 64 bits.
        return _dumps_slowly(value)


def trimmed(written: bytes) -> bytes:
    """A copy of what orjson wrote, without its 4 KB or more of spare room, which a queue or a cache would keep."""
    return memoryview(written).tobytes()


def _as_fragment(number: object) -> orjson.Fragment:
    return orjson.Fragment(_as_text(number))


def _as_text(value: object) -> str:
    if not isinstance(value, RawNumber):
        raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
    return str(value)


def dumps_exactly(value: Json) -> bytes:
    """As `dumps`, for what a rule will judge: a number too large for a float, such as 1e999, never becomes null."""
    data = dumps(value)
    return _dumps_slowly(value) if b"null" in data else data


def _dumps_slowly(value: Json) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=lambda n: _NUMBER_MARK + _as_text(n))
    text = _MARKED_NUMBER.sub(r"\1", text)  # The standard library can only write it as a string.
    if "Infinity" in text:
        text = _STRING_OR_INFINITY.sub(lambda match: match[1] or "1e999", text)
    return utf8(text, "backslashreplace")


def canonical(value: Json) -> bytes:
    """JSON whose bytes do not depend on the order of the keys."""
    return json.dumps(value, sort_keys=True, default=_as_text).encode()


def parse_leniently(text: str) -> Json:
    """Parses a tool's arguments, so that their spelling does not matter. Gives the text itself if it is not JSON."""
    try:
        return parse(utf8(text or "{}"))
    except ValueError:
        return text


def well_formed(value: Json) -> Json:
    """A copy with lone surrogates replaced, for a library that cannot take them."""
    if isinstance(value, dict):
        return {well_formed(key): well_formed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [well_formed(item) for item in value]
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value


def utf8(text: str, errors: str = "surrogatepass") -> bytes:
    return text.encode("utf-8", errors)


def escape(text: str) -> str:
    """`text` as it is spelled between the quotes of a JSON string."""
    return dumps(text)[1:-1].decode()


def patch(value: Json, edits: Mapping[Path, Json]) -> Json:
    """A copy with each path set, or dropped if its new value is REMOVE. What is not edited is shared."""
    if () in edits:
        return edits[()]
    # Most edits are to fields of one object. With the guard in `RecentCache.set`, this saves 3% of `history`.
    if len(parents := {path[:-1] for path in edits}) == 1 and REMOVE not in edits.values():
        copy = holder = value.copy()
        for key in parents.pop():
            holder[key] = inner = holder[key].copy()
            holder = inner
        for path, new in edits.items():
            holder[path[-1]] = new
        return copy
    copy = value.copy()
    deeper: dict[str | int, dict[Path, Json]] = {}
    for path, new in edits.items():
        if len(path) > 1:
            deeper.setdefault(path[0], {})[path[1:]] = new
        else:
            copy[path[0]] = new
    for key, own in deeper.items():
        if (key,) not in edits:
            copy[key] = patch(value[key], own)
    if REMOVE not in edits.values():
        return copy
    if isinstance(copy, list):
        return [item for item in copy if item is not REMOVE]
    return {key: item for key, item in copy.items() if item is not REMOVE}
