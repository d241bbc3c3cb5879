"""Types for the values in a policy."""

import os
import re
from typing import Annotated, Any, Protocol, TypeVar, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from handrail import jsonio
from handrail.detect.patterns import operator_pattern
from handrail.errors import FailureKind
from handrail.models.catalog import Model
from handrail.periods import Period
from handrail.spelling import nearest, with_hint

# Whose words each choice of `apply_to` covers in a request.
ROLES_AT = {"input": ("system", "user", "assistant", "tool", "other"), "user": ("user",), "tool_results": ("tool",)}

Decoded = TypeVar("Decoded", bound=BaseModel)

_KINDS = list(get_args(FailureKind))
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?P<fraction>(?:\.\d+)?(?:[eE][+-]?\d{1,2})?)", re.ASCII)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


def either_or_both(first: str, second: str) -> Any:
    """A validator, for options that would do nothing with both of these at their defaults."""

    def check(options: Options) -> Options:
        fields = type(options).model_fields
        if all(getattr(options, name) == fields[name].default for name in (first, second)):
            raise ValueError(f"needs {first}, {second} or both")
        return options

    return model_validator(mode="after")(check)


class UnknownName(ValueError):
    """A name that is not one of `known`. The loader adds the nearest spelling."""

    def __init__(self, what: str, given: str, known: list[str]) -> None:
        super().__init__(f"unknown {what} '{given}'")
        self.given = given
        self.known = known


class Unquoted(str):
    """A scalar that may be a number or a boolean, where the schema does not say."""


def typed(value: Any) -> Any:
    """A copy in which unquoted scalars are the numbers and booleans that they spell."""
    return jsonio.mapped(value, Unquoted, _typed_scalar)


def _typed_scalar(value: str) -> Any:
    if number := _NUMBER.fullmatch(value):
        return float(value) if number["fraction"] else int(value)
    return {"true": True, "false": False}.get(value.lower(), str(value))


def text_as_list(given: Any) -> Any:
    """For an option that takes a list, or its one entry alone."""
    return [given] if isinstance(given, str) else given


def check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"\s", url):
        raise ValueError("must be an http or https URL, such as http://localhost:8000/v1")
    return url


def _quantity(units: dict[str, float], example: str) -> BeforeValidator:
    def parse(value: Any) -> float:
        match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]*)", str(value).strip().lower(), re.ASCII)
        if not match or match[2] not in units:
            raise ValueError(f"must be {example}")
        return float(match[1]) * units[match[2]]

    return BeforeValidator(parse)


def check_header_value(value: str) -> str:
    value = value.strip()  # A secret read from a file often ends in a line break.
    if not re.fullmatch(r"[ -~]+", value):
        raise ValueError("must be printable ASCII, and not empty")
    return value


def folder_of(info: ValidationInfo) -> str:
    """The folder of the policy that is being loaded."""
    return str((info.context or {}).get("folder", "."))


class NamedFiles(Protocol):
    """Reads the files that a policy names, so that a change to one reloads the policy. Both raise ValueError."""

    def lines(self, name: str) -> list[str]: ...

    def decoded(self, name: str, model: type[Decoded]) -> Decoded:
        """A YAML file, checked as the policy itself is."""


def files_of(info: ValidationInfo) -> NamedFiles:
    files: NamedFiles = (info.context or {})["files"]
    return files


def _folder(path: str, info: ValidationInfo) -> str:
    folder = os.path.normpath(os.path.join(folder_of(info), path))
    if not os.path.isdir(folder):
        raise ValueError(f"is not a folder: {folder}")
    return folder


def _local_model(name: str, info: ValidationInfo) -> str:
    return _model_named(name, info).name


def _model_named(name: str, info: ValidationInfo) -> Model:
    try:
        return Model.named(name, folder_of(info))
    except OSError as error:
        raise ValueError(f"cannot be looked for as a folder: {error.strerror}") from None


def local_model_in(name: str, info: ValidationInfo) -> Model | None:
    """The local model that an option names, or None if it names one behind an upstream."""
    if name in (info.context or {}).get("aliases", ()):
        return None
    is_local = "/" in name or os.path.isdir(os.path.join(folder_of(info), name))
    return _model_named(name, info) if is_local else None


def _kind_or_status(value: Any) -> str | int:
    if str(value).isdecimal() and 400 <= int(value) < 600:
        return int(value)
    if value not in _KINDS:
        raise UnknownName("kind of error", str(value), _KINDS)
    return str(value)


def check_model_name(model: str, info: ValidationInfo) -> str:
    """Refuses a name that is nearly an alias. Any other could be a model of the default upstream."""
    aliases = (context := info.context or {}).get("aliases", ())
    if model not in aliases and (context.get("denies_unknown_models") or nearest(model, aliases, cutoff=0.8)):
        raise ValueError(with_hint(f"'{model}' is not listed under 'models'", model, aliases))
    return model


def _pattern(source: str) -> str:
    operator_pattern(source)
    return source


def _window(value: Any) -> Any:
    if (word := str(value).strip().lower()) in get_args(Period):
        return word
    try:
        return TypeAdapter(Duration).validate_python(value)
    except ValidationError:
        raise ValueError("must be day, week, month, or a duration of up to ten years, such as 60s, 24h or 7d") from None


_DURATION = _quantity(
    {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400},
    "a duration such as 500ms, 30s, 5m, 24h or 7d",
)
_SIZE = _quantity(
    {"": 1, "b": 1, "kb": 2**10, "kib": 2**10, "mb": 2**20, "mib": 2**20, "gb": 2**30, "gib": 2**30},
    "a size such as 512KB or 32MB",
)
_NUMBER_OR_TEXT = WithJsonSchema({"type": ["string", "number"]})
_TEN_YEARS = 10 * 365 * 86400

Delay = Annotated[float, Field(le=_TEN_YEARS), _DURATION, _NUMBER_OR_TEXT]
Duration = Annotated[float, Field(gt=0, le=_TEN_YEARS), _DURATION, _NUMBER_OR_TEXT]
Window = Annotated[float | Period, PlainValidator(_window), PlainSerializer(lambda window: window), _NUMBER_OR_TEXT]
Size = Annotated[float, Field(ge=1, le=2**30), _SIZE, _NUMBER_OR_TEXT]
OutputSize = Annotated[float, Field(ge=100, le=2**20), _SIZE, _NUMBER_OR_TEXT]
Folder = Annotated[str, AfterValidator(_folder)]
LargeSize = Annotated[float, Field(ge=2**20, le=2**40), _SIZE, _NUMBER_OR_TEXT]
Count = Annotated[int, Field(ge=0, le=10**12)]
NonEmptyText = Annotated[str, Field(pattern=r"\S")]
LocalModel = Annotated[NonEmptyText, AfterValidator(_local_model)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
StageName = Annotated[str, Field(pattern=r"^[\w.:-]+$", max_length=128)]
Pattern = Annotated[str, AfterValidator(_pattern)]
Url = Annotated[str, AfterValidator(check_url)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(typed)]
Globs = Annotated[list[NonEmptyText], Field(min_length=1)]
OneOrMore = Annotated[Globs, BeforeValidator(text_as_list, json_schema_input_type=NonEmptyText | Globs)]
HeaderValue = Annotated[str, AfterValidator(check_header_value)]
Headers = dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], HeaderValue]
ModelName = Annotated[NonEmptyText, AfterValidator(check_model_name)]
_KIND_OR_STATUS = WithJsonSchema({"anyOf": [{"enum": _KINDS}, {"type": "integer", "minimum": 400, "maximum": 599}]})
ErrorKinds = Annotated[
    list[Annotated[str | int, PlainValidator(_kind_or_status), _KIND_OR_STATUS]], Field(min_length=1)
]
