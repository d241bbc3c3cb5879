"""Reads this package's data files."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from handrail.frozen import Frozen

DATA = Path(__file__).parent / "data"


class Entry(Frozen, frozen=True, forbid_unknown_fields=True):
    """A table of a data file. A misspelt key is an error."""


class Words(tuple[str, ...]):
    """A list that a data file writes as one string, with spaces between its items."""

    __slots__ = ()


NONE = Words()


def load(name: str, shape: Any) -> Any:
    """The data file `name` as `shape`, or ValueError."""
    try:
        content = tomllib.loads((DATA / name).read_text("utf-8-sig"))
        return msgspec.convert(content, shape, dec_hook=lambda _, text: Words(msgspec.convert(text, str).split()))
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise ValueError(f"{DATA / name}: {error}") from None
