"""Types for the values in a policy."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from handrail.detect.patterns import operator_pattern


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Misspelt(ValueError):
    """A name that is not one of `known`. The loader adds the nearest spelling."""

    def __init__(self, what: str, given: str, known: list[str]) -> None:
        super().__init__(f"unknown {what} '{given}'")
        self.given = given
        self.known = known


def _quantity(units: dict[str, float], example: str) -> BeforeValidator:
    def parse(value: Any) -> float:
        match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]*)", str(value).strip().lower(), re.ASCII)
        if not match or match[2] not in units:
            raise ValueError(f"must be {example}")
        return float(match[1]) * units[match[2]]

    return BeforeValidator(parse)


def _pattern(source: str) -> str:
    operator_pattern(source)
    return source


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
Size = Annotated[float, Field(ge=1, le=2**30), _SIZE, _NUMBER_OR_TEXT]
Count = Annotated[int, Field(ge=0, le=10**12)]
Words = Annotated[str, Field(pattern=r"\S")]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
Pattern = Annotated[str, AfterValidator(_pattern)]
