"""One text that a session has read, and who wrote it."""

from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import yaml
from propcache import cached_property

from handrail import jsonio
from handrail.effects.tools import Trust
from handrail.jsonio import Json
from handrail.stages.provenance.phrases import phrases_in, words_in
from handrail.stages.provenance.values import lowered, revealed

# `unsure` is a user's or a system message that may be a summary: it came into the history after a stranger's text.
Author = Literal["user", "unsure"] | Trust

_DEEPEST = 64
_LONGEST_FIELD = 2048


class Entry(NamedTuple):
    """A source as it is stored."""

    author: Author
    text: str
    tool: str = ""  # Empty for a message, and for a result whose call is not known.
    arguments: str | None = ""  # Of its call. None if they are not known, and it then vouches for nothing.
    is_local: bool = False  # From a coding agent's own machine.
    is_partial: bool = False  # The model has read more than `text`.

    @property
    def is_strangers(self) -> bool:
        return self.author in ("mixed", "untrusted")


class Source:
    """An entry, and the forms in which it is searched. Each is worked out on first use."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry

    @cached_property
    def text(self) -> str:
        """In lower case, and with the escapes of a text in JSON undone."""
        text = self.entry.text
        scalars = _json_scalars(text) if "\\" in text else None
        return lowered(text if scalars is None else "\n".join(scalars))

    @cached_property
    def plain(self) -> str:
        """With every disguise taken off. It shows where a value stood, and never vouches."""
        return revealed(self.entry.text)

    @cached_property
    def lowered_plain(self) -> str:
        return lowered(self.plain)

    @cached_property
    def arguments(self) -> str:
        return lowered(revealed(self.entry.arguments or ""))

    @cached_property
    def argument_words(self) -> frozenset[str]:
        return frozenset(words_in(self.arguments))

    @cached_property
    def fields(self) -> frozenset[str]:
        """The keys and values of a result in JSON or YAML. Text that is neither has none."""
        scalars = [] if self.entry.is_partial else _json_scalars(self.entry.text)
        scalars = _yaml_scalars(self.entry.text) if scalars is None else scalars
        return frozenset(lowered(each.strip()) for each in scalars if len(each) <= _LONGEST_FIELD)

    @cached_property
    def phrases(self) -> "array[int]":
        return array("q", phrases_in(self.lowered_plain))


def as_text(scalar: Json) -> str:
    """A JSON scalar as a person would write it."""
    if isinstance(scalar, str):
        return scalar
    return str(int(scalar)) if isinstance(scalar, float) and scalar.is_integer() else str(scalar).lower()


def _json_scalars(text: str) -> list[str] | None:
    if not text.lstrip().startswith(("{", "[")):
        return None
    with suppress(ValueError):
        return list(_scalars_of(jsonio.parse(jsonio.utf8(text))))
    with suppress(ValueError):  # One record a line.
        records = [jsonio.parse(line) for line in jsonio.utf8(text).splitlines() if line.strip()]
        return list(_scalars_of(records)) if all(isinstance(each, dict) for each in records) else None
    return None


def _scalars_of(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in (each for pair in value.items() for each in pair) if isinstance(value, dict) else value:
            yield from _scalars_of(item)
    elif value is not None:
        yield as_text(value)


def _yaml_scalars(text: str) -> list[str]:
    """Reads events and builds nothing, so that aliases and tags cost nothing."""
    scalars, depth = [], 0
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                return []
            if depth and isinstance(event, yaml.ScalarEvent):
                scalars.append(event.value)
    except (yaml.YAMLError, ValueError):
        return []
    return scalars
