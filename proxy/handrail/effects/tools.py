"""Which arguments of which tools are commands, paths and links."""

import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Literal

from handrail import jsonio
from handrail.effects.files import NONE, Entry, Words, load
from handrail.frozen import Frozen
from handrail.jsonio import Json, Path

Form = Literal["shell", "argv", "keys", "javascript", "patch"]
Trust = Literal["trusted", "mixed", "untrusted"]

BARE = "."
"""The name of a custom tool's whole input, which is no JSON object."""

_PREFIX = re.compile(r".*(?:__|[./:])", re.DOTALL)


class ToolUse(Frozen, frozen=True):
    """The names of a tool's arguments, by what it does with them. A dotted name reaches into objects and lists."""

    run: Sequence[str] = ()
    read: Sequence[str] = ()
    write: Sequence[str] = ()
    delete: Sequence[str] = ()
    fetch: Sequence[str] = ()
    # These three are for `provenance`. None is "not said".
    result: Trust | None = None
    targets: Sequence[str] | None = None
    irreversible: bool | None = None

    @property
    def sets_effects(self) -> bool:
        """Whether it replaces a built-in tool's effects. One with only the keys of `provenance` leaves them."""
        is_empty = self.result is None and self.targets is None and self.irreversible is None
        return is_empty or any((self.run, self.read, self.write, self.delete, self.fetch))


class Shape(Entry, frozen=True):
    """A tool's arguments, as `data/tools.toml` describes them."""

    names: Words = NONE
    run: Words = NONE
    args: Words = NONE
    lines: Words = NONE
    keys: Words = NONE
    javascript: Words = NONE
    patch: Words = NONE
    folder: Words = NONE
    env: Words = NONE
    read: Words = NONE
    search: Words = NONE
    only: Words = NONE
    write: Words = NONE
    replace: Words = NONE
    delete: Words = NONE
    move: Words = NONE
    fetch: Words = NONE
    prose: Words = NONE
    switch: Words = NONE
    cases: dict[str, Literal["read", "replace", "delete"]] = {}
    needs_command: bool = False
    idle: Words = NONE
    windows: bool = False


class Command(Frozen, frozen=True):
    """An argument that will be run or applied."""

    form: Form
    """`keys` is typed into a running program, which is often a shell."""
    path: Path
    """Where it stands in the arguments. Empty for bare text."""
    value: Json
    """Text, or a list for `argv`. Anything else cannot be read."""


class ToolTable:
    """The built-in tools, and a policy's own, which override them."""

    def __init__(self, own: Mapping[str, ToolUse] | None = None) -> None:
        self._listed = [(re.compile(fnmatch.translate(glob), re.IGNORECASE), use) for glob, use in (own or {}).items()]
        self._own = [(pattern, _as_shape(use)) for pattern, use in self._listed if use.sets_effects]
        self._names = {glob.lower() for glob in own or ()}

    def listing(self, names: Sequence[str]) -> ToolUse | None:
        """What the policy says of the tool with these names. Each key comes from the first entry that has it."""
        uses = [use for pattern, use in self._listed if any(pattern.match(name.strip()) for name in names)]
        if len(uses) < 2:
            return uses[0] if uses else None
        return next((use for use in uses if use.sets_effects), uses[0])._replace(
            result=next((use.result for use in uses if use.result), None),
            targets=next((use.targets for use in uses if use.targets is not None), None),
            irreversible=next((use.irreversible for use in uses if use.irreversible is not None), None),
        )

    def has_name(self, name: str) -> bool:
        """Whether this very name is listed or built in, so that it is no text of a model's own."""
        return name.lower() in self._names or name.lower() in _built_in()

    def shape_of(self, name: str) -> Shape | None:
        name = name.strip().lower()
        for pattern, shape in self._own:
            if pattern.match(name):
                return shape
        if name in (built_in := _built_in()):
            return built_in[name]
        prefix = _PREFIX.match(name)
        return built_in.get(name[prefix.end() :]) if prefix else None

    def knows(self, name: str) -> bool:
        return self.shape_of(name) is not None

    def commands_in(self, name: str, arguments: str) -> list[Command]:
        """The arguments of this call that are shell commands, argv lists, Codex's JavaScript or patches."""
        shape = self.shape_of(name)
        return list(commands(shape, jsonio.parse_leniently(arguments))) if shape else []


def commands(shape: Shape, arguments: Json) -> Iterator[Command]:
    for path, value in found(arguments, shape.run):
        yield Command("argv" if isinstance(value, list) else "shell", path, value)
    others: dict[Form, Words] = {
        "shell": shape.lines,
        "keys": shape.keys,
        "javascript": shape.javascript,
        "patch": shape.patch,
    }
    for form, names in others.items():
        for path, value in items(arguments, names) if names else ():
            yield Command(form, path, value)


def found(arguments: Json, names: Sequence[str]) -> Iterator[tuple[Path, Json]]:
    """Each value that one of the names reaches, and where it stands."""
    for name in names:
        if name == BARE:
            if isinstance(arguments, str):
                yield (), arguments
        elif not isinstance(arguments, dict) or name in arguments or name.partition(".")[0] in arguments:
            yield from _reach(arguments, name, ())


def items(arguments: Json, names: Sequence[str]) -> Iterator[tuple[Path, Json]]:
    """As `found`, with the items of a list one by one."""
    for path, value in found(arguments, names):
        if isinstance(value, list):
            yield from (((*path, at), item) for at, item in enumerate(value))
        else:
            yield path, value


def _reach(value: Json, name: str, path: Path) -> Iterator[tuple[Path, Json]]:
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from _reach(item, name, (*path, at))
    elif isinstance(value, dict):
        if value.get(name) is not None:
            yield (*path, name), value[name]
        first, _, rest = name.partition(".")
        if rest and first in value:
            yield from _reach(value[first], rest, (*path, first))


def _as_shape(use: ToolUse) -> Shape:
    # A custom tool has one input and no names, so whichever argument was named is that.
    run = Words((*use.run, BARE)) if use.run else NONE
    return Shape(
        run=run,
        read=Words(use.read),
        write=Words(use.write),
        delete=Words(use.delete),
        fetch=Words(use.fetch),
        needs_command=bool(run) and not (use.read or use.write or use.delete or use.fetch),
    )


@cache
def _built_in() -> dict[str, Shape]:
    return {name: shape for shape in load("tools.toml", dict[str, list[Shape]])["tool"] for name in shape.names}
