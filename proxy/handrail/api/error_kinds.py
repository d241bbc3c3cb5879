"""Which upstream failures a stage reacts to."""

from collections.abc import Collection
from typing import Annotated, Any, get_args

from pydantic import PlainValidator, WithJsonSchema

from handrail.api.options import UnknownName
from handrail.errors import FailureKind, UpstreamError

_KINDS = list(get_args(FailureKind))


def _kind_or_status(value: Any) -> str | int:
    if str(value).isdecimal() and 400 <= int(value) < 600:
        return int(value)
    if value not in _KINDS:
        raise UnknownName("kind of error", str(value), _KINDS)
    return str(value)


Trigger = Annotated[
    str | int,
    PlainValidator(_kind_or_status),
    WithJsonSchema({"anyOf": [{"enum": _KINDS}, {"type": "integer", "minimum": 400, "maximum": 599}]}),
]

TRANSIENT: list[str | int] = ["connection", "timeout", "rate_limit", "server_error"]


def is_triggered(triggers: Collection[str | int], error: UpstreamError) -> bool:
    return error.kind in triggers or (error.answer is not None and error.answer.status in triggers)
