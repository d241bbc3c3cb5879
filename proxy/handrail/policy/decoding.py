"""Strict decoding of options, with pydantic's findings put in a policy author's words."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from handrail.api.options import UnknownName
from handrail.errors import NotInstalled
from handrail.jsonio import Path
from handrail.policy.problems import Problem, Unnamed, described
from handrail.spelling import nearest, with_hint

Model = TypeVar("Model", bound=BaseModel)

_CAUSES = {
    "missing": "is required",
    "list_type": "must be a list, such as [a, b]",
    "dict_type": "must be a mapping of keys to values",
    "model_type": "must be a mapping of keys to values",
    "string_type": "must be text; put it in quotes if it holds ': ', [ or {",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "too_short": "must not be empty",
}


def decode(model: type[Model], value: Any, path: Path, problems: list[Problem], **context: Any) -> Model | None:
    try:
        decoded = model.model_validate(value, context=context)
    except ValidationError as error:
        found = (_problem(model, value, details) for details in error.errors())
        by_path = {problem.path: problem._replace(path=(*path, *problem.path)) for problem in found}
        problems += by_path.values()
        return None
    except Exception as error:  # In a validator of a user's stage.
        problems.append(Problem(path, f"could not be checked: {described(error)}"))
        return None
    # `per_run:` with nothing after it would otherwise mean "no limit".
    problems += (Problem((*path, *where), "has no value") for where in _left_blank(decoded))
    return decoded


def _left_blank(value: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(value, BaseModel):
        for name in value.model_fields_set:
            if getattr(value, name) is None:
                yield (*path, name)
            yield from _left_blank(getattr(value, name), (*path, name))
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _left_blank(item, (*path, key))


def _problem(model: type[BaseModel], value: Any, details: ErrorDetails) -> Problem:
    kind, given, context = details["type"], details["input"], details.get("ctx", {})
    path = details["loc"] if kind == "missing" else _existing(value, details["loc"])
    error = context.get("error")
    if kind == "extra_forbidden":
        key, known = str(path[-1]), _keys_at(model, path[:-1])
        cause = with_hint("unknown key", key, known)
        # A credential whose option's name was lost, or that a comma cut in two, is read as a key.
        if not nearest(key, known) and (given is None or re.search(r"\d|.{30}", key)):
            path = (*path[:-1], Unnamed(key))
    elif isinstance(error, UnknownName):
        path = path or next(_paths_to(error.given, value), ())
        cause = with_hint(str(error), error.given, error.known)
    elif given is None:
        cause = "has no value"
    elif kind == "literal_error":
        cause = with_hint(f"unknown value '{given}'", str(given), re.findall(r"'([^']*)'", context["expected"]))
    elif kind == "string_pattern_mismatch":
        cause = "must not be blank" if context["pattern"] == r"\S" else f"must match {context['pattern']}"
    else:
        cause = str(error or _CAUSES.get(kind) or details["msg"].replace("Input should", "must"))
    return Problem(path, cause, not_installed=isinstance(error, NotInstalled))


def _existing(value: Any, location: Path) -> Path:
    """The steps of an error's location that are in the file. pydantic adds others for the branches of unions."""
    path = []
    for step in location:
        if (isinstance(value, dict) and step in value) or (isinstance(value, list) and isinstance(step, int)):
            path.append(step)
            value = value[step]  # type: ignore[index]
    return tuple(path)


def _paths_to(name: str, value: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if name in (key, item):
                yield (*path, key)
            yield from _paths_to(name, item, (*path, key))


def _keys_at(model: type[BaseModel], path: Path) -> list[str]:
    for step in path:
        if isinstance(step, str) and step in model.model_fields:
            model = next(_models_in(model.model_fields[step].annotation), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if hasattr(annotation, "model_fields"):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)
