"""Reads the admin API's queries and bodies, and writes its answers. A mistake gets a 400 that names it."""

import time
from collections.abc import Collection
from typing import TypeVar

from fastapi import Request, Response
from pydantic import BaseModel, ValidationError

from handrail import jsonio
from handrail.errors import BadRequest
from handrail.jsonio import Json
from handrail.periods import span_of
from handrail.server.body import parse_body, read_body
from handrail.spelling import with_hint

Model = TypeVar("Model", bound=BaseModel)

NO_STORE = {"cache-control": "no-store"}
_MAX_BODY = 4 << 20
_LONGEST_FILTER = 2000


async def body_of(request: Request) -> dict[str, Json]:
    raw = await read_body(request.receive, request.headers, _MAX_BODY)
    body: dict[str, Json] = jsonio.with_exact_arguments(parse_body(raw), raw)
    return body


def validated(model: type[Model], body: dict[str, Json]) -> Model:
    try:
        return model.model_validate(body)
    except ValidationError as error:
        problem = error.errors()[0]
        where = f"'{problem['loc'][0]}'" if problem["loc"] else "A field's name"
        raise BadRequest(f"{where}: {problem['msg'].removeprefix('Value error, ')}.") from None


def unknown_name(cause: str, name: str, known: Collection[str]) -> BadRequest:
    """The error for a name that is not among `known`. The name follows `cause` in its message."""
    problem = with_hint(f"{cause} {name[:64]!r}", name[:64], known)
    return BadRequest(problem if problem.endswith("?") else f"{problem}.")


def query_of(request: Request, known: Collection[str]) -> dict[str, str]:
    """The filters that have a value."""
    given: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        if name not in known:
            raise unknown_name("Unknown filter", name, known)
        if name in given:
            raise BadRequest(f"'{name}' is given twice.")
        if len(value) > _LONGEST_FILTER or ("\0" in value and name not in ("user", "session")):
            raise BadRequest(f"'{name}' is over {_LONGEST_FILTER} characters, or has a NUL.")
        given |= {name: value} if value else {}
    return given


def time_range(query: dict[str, str]) -> tuple[float | None, float | None]:
    """From the start of `since` to the end of `until`."""

    def moment(name: str, side: int) -> float | None:
        try:
            return span_of(query[name], time.time())[side] if name in query else None
        except ValueError as error:
            raise BadRequest(f"'{name}' {error}, or say how long ago, as in 2h.") from None

    since, until = moment("since", 0), moment("until", 1)
    if since is not None and until is not None and since > until:
        raise BadRequest("'since' is after 'until'.")
    return since, until


def json_response(value: Json, status: int = 200) -> Response:
    return Response(jsonio.dumps(value), status, NO_STORE, "application/json")
