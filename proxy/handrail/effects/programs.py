"""The table of what programs do with their arguments, and how it splits a command."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Literal, get_args

from handrail.effects.files import DATA, NONE, Entry, Words, load

Role = Literal[
    "text", "pattern", "patterns", "guess", "read", "search", "attach", "mount", "copy", "write", "replace", "access",
    "delete", "move", "fetch", "host", "folder", "command", "line", "shell", "setting", "script", "code", "module",
    "statement", "statements", "package",
]  # fmt: skip
ROLES = get_args(Role)
_TAKES_THE_REST = ("command", "line", "script", "module")
_VERSION = re.compile(r"\.(?:exe|cmd|bat)$|(?<=.)@.*")
_DIGITS = "0123456789.-"


class Program(Entry, frozen=True):
    """A program or a subcommand, as the files in `data/programs` describe it."""

    operands: Words = Words(["guess"])
    last: Role | None = None
    modes: dict[str, Words] = {}
    values: Words = NONE
    flags: Words = NONE
    takes: dict[Role, Words] = {}
    recursive: Words = NONE
    whole_options: bool = False
    subcommands: bool = False
    notable: Words = NONE
    starts: Words = NONE
    language: str = ""
    hides: Words = NONE
    remote: bool = False
    unpacks: bool = False
    saves: Words = NONE
    prints: Literal[
        "", "input", "operands", "download", "setup", "names", "listing", "clone", "project", "temporary", "nothing"
    ] = ""


class _Known:
    """A program's entry, indexed."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.roles: dict[str, str] = dict.fromkeys(program.values, "text")
        self.roles |= {option: role for role, options in program.takes.items() for option in options}
        self.flags = {*program.flags, *program.recursive, *program.saves, *" ".join(program.modes).split()}
        self.modes = {option: roles for options, roles in program.modes.items() for option in options.split()}
        self.following: dict[str, _Known] = {}


class Split:
    """A command's arguments, by what they are."""

    def __init__(self, name: str, args: Sequence[str]) -> None:
        table = _table()
        self._known = table.get(name) or table.get(name.rstrip(_DIGITS)) or table["*"]
        self.top = self._known.program
        self.options: list[str] = []
        self.operands: list[str] = []
        self.loose: set[int] = set()
        self.uses: list[tuple[str, str]] = []
        """Each role with its argument, those of options first."""
        self.rest: Sequence[str] = ()
        """The words after one whose role takes them all."""
        self._own: list[str] = []
        self._roles: Sequence[str] = self._known.program.operands
        self._read(args)
        self.program = self._known.program
        self._present = {"always", *self.options}
        self._give_roles()

    def _read(self, args: Sequence[str]) -> None:
        at, after_option, ended = 0, False, False
        while at < len(args):
            word = args[at]
            at += 1
            if word == "--" and not ended:
                ended, after_option = True, False
                self.options.append(word)
            elif word[:1] == "-" and len(word) > 1 and not ended:
                taken, after_option = self._option(word, args[at] if at < len(args) else None)
                at += taken
                if self.uses and self.uses[-1][0] in _TAKES_THE_REST:
                    return self._leave(args[at:])
            else:
                if after_option:
                    self.loose.add(len(self.operands))
                self.operands.append(word)
                following = self._known.following.get(word)
                if following and len(self._own) <= len(self.loose):
                    self._known, self._own, self._roles = following, [], following.program.operands
                elif word in self._known.program.starts and len(self._own) <= len(self.loose):
                    self.uses.append(("command", word))
                    return self._leave(args[at:])
                elif (role := self._role_at(len(self._own))) in _TAKES_THE_REST:
                    self.uses.append((role, word))
                    return self._leave(args[at:])
                else:
                    self._own.append(word)
                after_option = False
        return None

    def _leave(self, rest: Sequence[str]) -> None:
        self.rest = rest
        for word in rest:
            (self.options if word.startswith("-") else self.operands).append(word)

    def _option(self, word: str, following: str | None) -> tuple[bool, bool]:
        """Whether it took the next word, and whether it may have."""
        known, value = self._known, None
        if known.program.whole_options:
            word = word.lower() if known.program.language == "powershell" else word
        if word[1] == "-" or known.program.whole_options or word in known.roles:
            name, equals, rest = word.partition("=")
            value = rest if equals else None
            self._note(name)
        else:
            for at in range(1, len(word)):
                self._note(name := "-" + word[at])
                if name in known.roles or not word[at].isalnum():
                    value = word[at + 1 :].removeprefix("=") or None
                    break
        taken = value is None and name in known.roles and following is not None
        if (value := following if taken else value) is not None:
            self.options.append(f"{name}={value}")
            role = known.roles.get(name) or ("guess" if "guess" in self._roles else "text")
            self.uses.append((role, value))
        return taken, value is None and name not in known.flags

    def _note(self, option: str) -> None:
        self.options.append(option)
        self._roles = self._known.modes.get(option, self._roles)

    def _role_at(self, place: int) -> str:
        return self._roles[min(place, len(self._roles) - 1)]

    def _give_roles(self) -> None:
        given = {role for role, _ in self.uses}
        # `grep -e a file` and `python -c code file` have no first operand of the usual kind.
        shift = self._roles[0] == "pattern" and not given.isdisjoint(("pattern", "patterns"))
        uses = [(self._role_at(at + shift), word) for at, word in enumerate(self._own)]
        if self.program.last and len(uses) > 1 and self._roles is self.program.operands:
            uses[-1] = (self.program.last, uses[-1][1])
        if not given.isdisjoint(_TAKES_THE_REST):
            self.uses[-1:-1] = uses
        else:
            self.uses += uses

    def has(self, options: Sequence[str]) -> bool:
        return not self._present.isdisjoint(options)


def name_of(written: str) -> str:
    """A program's name without its folder, its version or Windows' ending. Some systems ignore its case."""
    name = written.replace("\\", "/").rpartition("/")[2].lower()
    return _VERSION.sub("", name) if "." in name or "@" in name else name


def is_listed(name: str) -> bool:
    return name in _table()


@cache
def _table() -> dict[str, _Known]:
    entries: dict[tuple[str, ...], Program] = {}
    for file in sorted((DATA / "programs").glob("*.toml")):
        for names, program in load(f"programs/{file.name}", dict[str, Program]).items():
            if wrong := {*program.operands, *(role for roles in program.modes.values() for role in roles)} - {*ROLES}:
                raise ValueError(f"{file}: '{names}' has no such role as '{wrong.pop()}'")
            for key in product(*(choices.split("|") for choices in names.split())):
                if entries.setdefault(key, program) is not program:
                    raise ValueError(f"{file}: '{' '.join(key)}' is described twice")
    table: dict[str, _Known] = {}
    for key in sorted(entries, key=len):
        level = table
        for word in key[:-1]:
            level = level.setdefault(word, _Known(Program(subcommands=True))).following
        level[key[-1]] = _Known(entries[key])
    return table
