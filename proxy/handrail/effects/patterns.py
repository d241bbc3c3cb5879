"""Patterns on commands: a program, and the words that follow it."""

import shlex
from collections.abc import Callable, Sequence
from functools import partial

from handrail.effects.globs import could_fit, fits
from handrail.effects.model import COMPUTED, Effect
from handrail.effects.paths import is_vague
from handrail.effects.programs import Split, is_listed, name_of

Test = Callable[[str], object]

_SYSTEM_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin", "/sbin", "/usr/sbin", "/opt/homebrew/bin")


def in_order(tests: Sequence[Test | None], command: Effect, operands: Sequence[str]) -> bool:
    """Whether the operands start with words that pass the tests. None stands for any number of words."""
    reached = {0}
    for at, word in enumerate(operands):
        reached |= {place + 1 for place in reached if place < len(tests) and tests[place] is None}
        if len(tests) in reached:
            return True
        staying = {place for place in reached if at in command.loose or tests[place] is None}
        reached = staying | {place + 1 for place in reached if (test := tests[place]) and test(word)}
        if not reached:
            return False
    return len(tests) in reached


class PackPattern:
    """A pattern of a pack, such as `git push ... +*|:*`. It takes a word as it is written."""

    def __init__(self, written: str) -> None:
        program, *words = written.split()
        self.programs = program.split("|")
        self._options = [_any_of(word) for word in words if word.startswith("-")]
        self._operands = [None if word == "..." else _any_of(word) for word in words if not word.startswith("-")]

    def matches(self, command: Effect, operands: Sequence[str]) -> bool:
        """`operands` are the command's, in lower case."""
        if self._operands and (first := self._operands[0]) and not any(map(first, operands)):
            return False
        has_options = all(any(map(test, command.options)) for test in self._options)
        return has_options and in_order(self._operands, command, operands)


def _any_of(word: str) -> Test:
    choices = word.split("|")
    if not is_vague(word):
        return frozenset(choices).__contains__
    return lambda text: any(fits(choice)(text) for choice in choices)


class RunPattern:
    """A rule's `run`, such as `git push origin feature/*`."""

    def __init__(self, written: str) -> None:
        try:
            program, *words = shlex.split(written)
        except ValueError:
            cause = "has a quote that is not closed" if written.strip() else "names no program"
            raise ValueError(f"the run pattern '{written}' {cause}") from None
        if program.startswith("-") or {"|", "||", "&&", ";", ">", ">>", "<"} & {*words}:
            raise ValueError(f"the run pattern '{written}' must be one program and its words, with no pipe or list")
        self._written, self._name = program, name_of(program)
        split = Split(self._name, words)
        self._operands, self._options, self._notable = split.operands, split.options, split.program.notable
        self._has_subcommands = split.top.subcommands
        self.as_command = Effect("run", self._name, words, operands=split.operands, options=split.options)
        # Only a subcommand has a fixed place: `git push` is not `git stash push`, but `rm a` is in `rm b a`.
        fixed = split.top.subcommands or not is_listed(self._name)
        self._tests: list[Test | None] = []
        for at, word in enumerate(split.operands):
            if at > 0 or not fixed or not word.replace("-", "").isalpha():
                self._tests.append(None)
            self._tests.append(partial(could_fit, word))

    def may_match(self, command: Effect) -> bool:
        if not could_fit(self._name, command.target):
            return False
        if any(word.startswith(COMPUTED) for word in command.operands[:1]):
            return True
        computed = any(word == COMPUTED for word in command.operands)
        has_options = computed or all(any(could_fit(ours, each) for each in command.options) for ours in self._options)
        return has_options and in_order(self._tests, command, command.operands)

    def surely_matches(self, command: Effect) -> bool:
        if command.marks or any(COMPUTED in word for word in (command.written, *command.args)):
            return False
        if "/" in self._written:
            named = _surely_fits(self._written.removeprefix("./"), command.written.removeprefix("./"))
            named = named and "/" in command.written
        else:
            named = command.written.rpartition("/")[0] in _SYSTEM_FOLDERS and bool(fits(self._name)(command.target))
        ours, theirs = self._operands, command.operands
        open_ended = not ours or (len(ours) == 1 and self._has_subcommands)
        return bool(
            named
            and all(any(map(fits(option), command.options)) for option in self._options)
            and all(option in self._options for option in command.options if option in self._notable)
            and len(theirs) >= len(ours) - (ours[-1:] == ["*"])
            and all(map(_surely_fits, ours, theirs))
            and (open_ended or all(_surely_fits(ours[-1], word) for word in theirs[len(ours) :]))
        )


def _surely_fits(glob: str, word: str) -> bool:
    """A wildcard does not stand for what sends a word elsewhere: `..` in a path, or `:` and `+` in a refspec."""
    if glob == "*":
        return True
    return bool(fits(glob)(word)) and all(word.count(mark) <= glob.count(mark) for mark in ("..", ":", "+"))
