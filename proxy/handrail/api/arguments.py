"""A tool call's arguments, read only if every client would read them the same way."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal

from handrail import jsonio
from handrail.jsonio import Json, RawNumber

_NUMBERS = (int, float, RawNumber)


class Unreadable(Exception):
    """A stage needed arguments that cannot be read. The message completes "its arguments …"."""


def read_arguments(text: str) -> dict[str, Json]:
    try:
        args = jsonio.loads(_encoded(text), strict=True)
    except ValueError as error:
        raise Unreadable("repeat a key" if "duplicate" in str(error) else "are not complete, valid JSON") from None
    if not isinstance(args, dict):
        raise Unreadable("are not a JSON object")
    if len(set(map(str.casefold, args))) < len(args):  # Clients written in Go ignore letter case.
        raise Unreadable("repeat a key")
    return args


def exact_arguments(text: str) -> dict[str, Json]:
    """The arguments with every number as it was written. For writing them again, not for judging them."""
    read_arguments(text)
    args: dict[str, Json] = jsonio.loads_exactly(_encoded(text))
    return args


def with_original_digits(new: Mapping[str, Json], old: Mapping[str, Json], exact: Mapping[str, Json]) -> Json:
    """`new`, in which each number that a stage took over from `old` is spelled as in `exact`."""
    spellings = dict(_spellings(old, exact))  # By identity, so that a number may move.

    def spelled(value: Json, before: Json) -> Json:
        is_same = type(before) is RawNumber and repr(value) == repr(jsonio.parse(bytes(before)))
        return spellings.get(id(value), before if is_same else value)

    return _map_numbers(new, exact, spelled)


def without_rounding(new: Mapping[str, Json], exact: Mapping[str, Json]) -> Json:
    """`new`, in which a number is as in `exact` if a service only read it as a double and wrote it back."""

    def spelled(value: Json, before: Json) -> Json:
        if type(before) not in _NUMBERS:
            return value
        double = float(str(before))
        with suppress(ArithmeticError):  # An exponent of twenty digits.
            if Decimal(str(value)) == Decimal(repr(double)):
                return before
        return value

    return _map_numbers(new, exact, spelled)


def _spellings(old: Json, exact: Json) -> Iterator[tuple[int, RawNumber]]:
    if type(old) is float and type(exact) is RawNumber and old == float(exact):  # A stage may have edited `old`.
        yield id(old), exact
    elif isinstance(old, dict) and isinstance(exact, dict):
        for key in old.keys() & exact.keys():
            yield from _spellings(old[key], exact[key])
    elif isinstance(old, list) and isinstance(exact, list):
        for pair in zip(old, exact, strict=False):
            yield from _spellings(*pair)


def _map_numbers(new: Json, old: Json, change: Callable[[Json, Json], Json]) -> Json:
    """Maps each number in `new` through `change`, which also gets what `old` has in the same place."""
    if isinstance(new, Mapping):
        fields = old if isinstance(old, dict) else {}
        return {key: _map_numbers(item, fields.get(key), change) for key, item in new.items()}
    if isinstance(new, list | tuple):
        items = dict(enumerate(old)) if isinstance(old, list) else {}
        return [_map_numbers(item, items.get(at), change) for at, item in enumerate(new)]
    return change(new, old) if type(new) in _NUMBERS else new


def _encoded(text: str) -> bytes:
    return jsonio.utf8(text.strip() or "{}", "backslashreplace")
