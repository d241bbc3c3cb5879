"""What a tool call does: the commands it runs, the paths it touches and the hosts it reaches."""

from collections.abc import Sequence
from typing import Final, Literal

from handrail.frozen import Frozen
from handrail.jsonio import Json

Kind = Literal["run", "read", "write", "delete", "fetch", "opaque"]

COMPUTED: Final = "\ufffd"
"""Stands in a word for a part that is known only when the command runs."""

MARKS: Final = {
    "fetched": "a command that runs downloaded code",
    "altered": "a command whose environment or function changes what its name means",
    "recursive": "a path, with all that lies under it",
    "replaces": "a write that discards what the file held",
    "access": "a write to permissions or ownership only",
    "moved": "a path that is deleted by being moved",
}


class Effect(Frozen, frozen=True):
    """One thing that a call does."""

    kind: Kind
    target: str
    """The program's name, the path, the host, or why the call is opaque."""
    args: Sequence[str] = ()
    cause: "Effect | None" = None
    """The command whose own arguments have this effect. None for a redirection, a file tool and what is opaque."""
    marks: frozenset[str] = frozenset()
    """Keys of `MARKS`."""
    project: str = ""
    """For a path: the project's folder. A path is relative only where that is not known."""
    written: str = ""
    """For a command: the program as it was written, with its folder."""
    operands: Sequence[str] = ()
    """For a command: the arguments that are neither options nor known to be their values."""
    loose: frozenset[int] = frozenset()
    """The places in `operands` of those that may be the value of the option before them."""
    options: Sequence[str] = ()
    """For a command: each option by itself, and again as `name=value` where it has a value."""
    statements: Sequence[str] = ()
    """For a database's client: what it is told to do, in lower case and without comments or strings."""


class Effects(Frozen, frozen=True):
    """All that one call does, in order."""

    all: Sequence[Effect] = ()
    scripted: Sequence[tuple[str, Json]] = ()
    """For Codex's script: the name and arguments of each tool that it calls, whether or not that tool is known."""

    @property
    def commands(self) -> list[Effect]:
        return [effect for effect in self.all if effect.kind == "run"]

    @property
    def reads(self) -> list[str]:
        return self._targets("read")

    @property
    def writes(self) -> list[str]:
        return self._targets("write")

    @property
    def deletes(self) -> list[str]:
        return self._targets("delete")

    @property
    def hosts(self) -> list[str]:
        return self._targets("fetch")

    @property
    def opaque(self) -> bool:
        return any(effect.kind == "opaque" for effect in self.all)

    def _targets(self, kind: Kind) -> list[str]:
        return list(dict.fromkeys(effect.target for effect in self.all if effect.kind == kind))
