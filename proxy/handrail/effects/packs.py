"""The packs of rules in `data/packs`, and how they judge an effect."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal

from handrail.effects import paths
from handrail.effects.files import NONE, Entry, Words, load
from handrail.effects.globs import PathGlobs
from handrail.effects.model import COMPUTED, MARKS, Effect
from handrail.effects.patterns import PackPattern

_UNKNOWN_PROJECT = "/project"
_TEMPORARY = re.compile(
    r"(?:/tmp|/var/tmp|/dev/shm|/var/folders/[^/]+/[^/]+/t|~/appdata/local/temp)/(?!\.?\??\*+(?:/|$))[^/]+"
)
_EVERYTHING = ("*", "**", "**/*", "**/?**", ".*", "*/*")


class Rule(Entry, frozen=True):
    what: str
    instead: str
    run: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    statements: tuple[str, ...] = ()
    read: Words = NONE
    write: Words = NONE
    delete: Words = NONE
    spare: Words = NONE
    where: Literal["anywhere", "project", "outside", "surely outside", "not temporary"] = "anywhere"
    holding: bool = False
    marks: Words = NONE
    unless_marks: Words = NONE


class _File(Entry, frozen=True):
    rule: list[Rule]
    harmless_options: Words = NONE
    harmless: tuple[str, ...] = ()
    lists: dict[str, Words] = {}


class _Rule:
    """A rule, compiled."""

    def __init__(self, rule: Rule, lists: dict[str, Words]) -> None:
        def globs(written: Words) -> PathGlobs:
            return PathGlobs(
                glob.lower() for each in written for glob in (lists[each[1:]] if each[0] == "@" else [each])
            )

        if wrong := {*rule.marks, *rule.unless_marks} - {*MARKS}:
            raise ValueError(f"there is no mark '{wrong.pop()}'")
        self.rule = rule
        self.message = f"{rule.what} {rule.instead}"
        self.unless = [PackPattern(f"* {words}") for words in rule.unless]
        self.statements = re.compile("|".join(rule.statements)) if rule.statements else None
        self.paths = {kind: globs(getattr(rule, kind)) for kind in ("read", "write", "delete") if getattr(rule, kind)}
        self.spare = globs(rule.spare)

    def spares(self, command: Effect, operands: list[str]) -> bool:
        return any(unless.matches(command, operands) for unless in self.unless)

    def fits_marks(self, effect: Effect) -> bool:
        marks = effect.marks | {"recursive"} if "/**" in effect.target else effect.marks
        return marks.issuperset(self.rule.marks) and marks.isdisjoint(self.rule.unless_marks)


class _Place:
    """A path as packs spell it: in lower case, in full, and from `~` where it is in a home folder."""

    def __init__(self, effect: Effect) -> None:
        target, self.project = effect.target.lower(), effect.project.lower()
        self.known = not target.startswith(COMPUTED)
        if not self.known:  # In "$folder/.aws/credentials" the folder is likely the home.
            target = "~" + target.lstrip(COMPUTED) if target.startswith(COMPUTED + "/.") else "/unknown/" + target
        target = target.replace(COMPUTED, "?*")
        self.within = paths.inside(target, self.project)
        if self.within is not None and not self.project:
            target = f"{_UNKNOWN_PROJECT}/{target}".removesuffix("/.")
        self.path = paths.from_home(target)
        self.target = paths.with_home_of(self.project, target)

    def is_in(self, where: str) -> bool:
        if where == "anywhere":
            return True
        if not self.known:
            return False
        if where == "project":
            holds = self.project.startswith(self.target.removesuffix("/*").rstrip("/") + "/")
            return self.within in (".", *_EVERYTHING) or holds
        # A client may be started in a home or at the root, but neither is a project.
        has_project = paths.from_home(self.project) not in ("~", "/")
        if self.within is not None and has_project:
            return where == "not temporary"
        if temporary := _TEMPORARY.match(self.target) or _TEMPORARY.match(self.path):
            return self.project.startswith(temporary[0] + "/")  # What lies beside the project is not scratch.
        return where != "surely outside" or (has_project and bool(self.project))


class Pack:
    def __init__(self, name: str) -> None:
        file: _File = load(f"packs/{name}.toml", _File)
        self._harmless = frozenset(file.harmless_options)
        self._help = [PackPattern(pattern) for pattern in file.harmless]
        self._rules = [_Rule(rule, file.lists) for rule in file.rule]
        self._by_program: dict[str, list[tuple[PackPattern, _Rule]]] = {}
        self._on_paths = {
            kind: [each for each in self._rules if kind in each.paths] for kind in ("read", "write", "delete")
        }
        for rule in self._rules:
            for pattern in map(PackPattern, rule.rule.run):
                for program in pattern.programs:
                    self._by_program.setdefault(program, []).append((pattern, rule))

    def refusals(self, effect: Effect) -> Iterable[str]:
        """What each rule that matches tells the model."""
        if effect.kind == "run":
            return self._of_command(effect)
        if rules := self._on_paths.get(effect.kind):
            place = _Place(effect)
            return (rule.message for rule in rules if rule.fits_marks(effect) and _touches(rule, effect, place))
        return ()

    def _of_command(self, command: Effect) -> Iterator[str]:
        by_program, name = self._by_program, command.target
        candidates = by_program.get(name) or by_program.get(name.partition(".")[0].rstrip("0123456789"), [])
        if command.marks:
            candidates = [*candidates, *by_program.get("*", ())]
        if not candidates and not command.statements:
            return
        operands = [word.lower() for word in command.operands]
        if candidates and (command.marks - {"altered"} or not self._is_harmless(command, operands)):
            for pattern, rule in candidates:
                matches = pattern.matches(command, operands) and rule.fits_marks(command)
                if matches and not rule.spares(command, operands):
                    yield rule.message
        for rule in self._rules if command.statements else ():
            matches = bool(rule.statements and any(map(rule.statements.match, command.statements)))
            if matches and not rule.spares(command, operands):
                yield rule.message

    def _is_harmless(self, command: Effect, operands: list[str]) -> bool:
        """Whether it only asks for help or a dry run."""
        options = command.options[: command.options.index("--")] if "--" in command.options else command.options
        for pattern in self._help if "--" not in command.options else ():
            if command.target in pattern.programs and pattern.matches(command, operands):
                return True
        undone = {"--dry-run=none", "--dry-run=false", "--no-dry-run"}
        return not self._harmless.isdisjoint(options) and undone.isdisjoint(options)


def _touches(rule: _Rule, effect: Effect, place: _Place) -> bool:
    if not place.is_in(rule.rule.where):
        return False
    path, holds = place.path, rule.rule.holding and place.within is None
    if holds and "/**" in path and rule.paths[effect.kind].may_cover(path.partition("/**")[0] or "/", holds=True):
        return not rule.spare.cover(path)
    # In a pack, `**` does not lead into `.git` or `.ssh`: a search of the project would always be refused.
    named = rule.paths[effect.kind].may_cover(path.replace("/**/", "/?*/"), holds and "recursive" in effect.marks)
    return named and not rule.spare.cover(path)


@cache
def pack_named(name: str) -> Pack:
    return Pack(name)
