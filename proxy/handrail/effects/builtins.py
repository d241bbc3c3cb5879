"""Commands that no table can describe: those that change the shell itself, print their words, or have a grammar."""

import posixpath
import re
from collections.abc import Callable, Sequence

from handrail.effects.escapes import unescape
from handrail.effects.model import COMPUTED, Effect
from handrail.effects.programs import Split
from handrail.effects.scope import RECURSIVE, REPLACES, Scope, derived

Run = Callable[[Sequence[str], Scope, str | None], str]
SETS_VARIABLES = ("read", "cd", "mapfile", "readarray")

_FORMAT = re.compile(r"%[-\d.]*[a-zA-Z%]")
_NARROWS = re.compile(r"-(?:empty|[acm](?:time|min)|newer\w*|size|i?regex|user|group|perm|links|inum|samefile|xtype)")
_ITEM = re.compile(r"[^\s\0]+")
_LINE = re.compile(r"[^\n\0]+")
_MOST_ITEMS = 64


class Builtin:
    """One use of such a command. Each method gives what it prints."""

    def __init__(self, command: Effect, split: Split, scope: Scope, given: str | None, run: Run) -> None:
        self._command, self._args, self._split = command, list(command.args), split
        self._scope, self._given, self._run = scope, given, run

    def cd(self) -> str:
        scope = self._scope
        folder = next(iter(self._split.operands), "~")
        if folder == "-" or self._command.target == "popd":
            folder = scope.variables.get("OLDPWD", COMPUTED)
        else:
            folder = scope.resolve(folder)
        scope.variables["OLDPWD"], scope.folder = scope.folder or ".", folder
        return ""

    def pwd(self) -> str:
        return (self._scope.folder or ".") + "\n"

    def echo(self) -> str:
        args, options = self._args, ""
        while args and re.fullmatch("-[neE]+", args[0]):
            options += args.pop(0)
        return (unescape if "e" in options else str)(" ".join(args)) + "\n" * ("n" not in options)

    def printf(self) -> str:
        args = self._args[1:] if self._args[:1] == ["--"] else self._args
        if args[:1] == ["-v"]:
            self._scope.variables.update(dict.fromkeys(args[1:2], derived(*args)))
            return ""
        form, values, printed = unescape("".join(args[:1])), args[:0:-1], ""

        def filled(field: re.Match[str]) -> str:
            value = "%" if field[0] == "%%" else values.pop() if values else ""
            return unescape(value) if field[0] == "%b" else derived(value) if "." in field[0] else value

        while True:
            left = len(values)
            self._scope.reading.spend(text=len(form))
            printed += _FORMAT.sub(filled, form)
            if len(values) in (0, left):
                return printed

    def read(self) -> str:
        lines = set(_LINE.findall(self._given or ""))
        names = self._split.operands or ["REPLY"]
        value = lines.pop() if len(lines) == 1 and len(names) == 1 else derived(self._given)
        self._scope.variables.update(dict.fromkeys(names, value))
        return ""

    def set(self) -> str:
        if "--" in self._args:
            self._scope.arguments = ["sh", *self._args[self._args.index("--") + 1 :]]
        return ""

    def shift(self) -> str:
        known = self._scope.arguments
        self._scope.arguments = [known[0], *known[2:]] if known and not self._args else None
        return ""

    def alias(self) -> str:
        for definition in self._split.operands:
            self._scope.child().run(definition.partition("=")[2])
        self._scope.altered = True
        return ""

    def dirname(self) -> str:
        path = "".join(self._split.operands[:1])
        return derived(path) if path.endswith(COMPUTED) else posixpath.dirname(path.rstrip("/")) or "."

    def realpath(self) -> str:
        return "".join(f"{self._scope.resolve(path)}\n" for path in self._split.operands)

    def xargs(self) -> str:
        split = self._split
        words = [*(word for role, word in split.uses if role == "command"), *split.rest] or ["echo"]
        given = COMPUTED if self._given is None else self._given
        for role, path in split.uses:
            if role == "read":
                given = self._scope.reading.files.get(self._scope.touch("read", path, self._command), COMPUTED)
        if ":::" in words:
            words, given = words[: words.index(":::")], "\n".join(words[words.index(":::") + 1 :])
        if self._command.target == "parallel":
            words = ["sh", "-c", " ".join(words) + " {}" * all("{}" not in word for word in words)]
        marks = [option.partition("=")[2] for option in split.options if option.startswith(("-I=", "--replace="))]
        mark = next(iter(marks), "") or "{}"
        if not any(mark in word for word in words):
            return self._run([*words, *_ITEM.findall(given)], self._scope.child(), None)
        return self._for_each(words, mark, _LINE.findall(given))

    def find(self) -> str:
        args = [word for word in self._args if word not in ("-H", "-L", "-P")]
        first = next((at for at, word in enumerate(args) if word.startswith(("-", "(", "!"))), len(args))
        tests, commands, words = list[str](), [], iter(args[first:])
        for word in words:
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                commands.append(list(iter(lambda: {"+": ";"}.get(each := next(words, ";"), each), ";")))
            elif word in ("-fprint", "-fprint0", "-fprintf", "-fls"):
                self._scope.touch("write", next(words, ""), self._command, REPLACES)
            else:
                tests.append(word)
        names = _names_found(tests)
        self._scope.reading.spend(first * len(names))
        found = [f"{root}/**/{name or COMPUTED + '*'}" for root in args[:first] or ["."] for name in names]
        for path in found if "-delete" in tests else ():
            self._scope.touch("delete", path, self._command, RECURSIVE)
        printed = [self._for_each(command, "{}", found) for command in commands]
        return "".join(printed or (f"{path}\n" for path in found))

    def dd(self) -> str:
        settings = dict(word.partition("=")[::2] for word in self._args)
        source = self._scope.touch("read", settings.get("if", ""), self._command)
        content = self._scope.reading.files.get(source) or derived(self._given)
        self._scope.put(self._scope.touch("write", settings.get("of", ""), self._command, REPLACES), content)
        return content

    def _for_each(self, words: Sequence[str], mark: str, items: Sequence[str]) -> str:
        if len(items) > _MOST_ITEMS:
            items = [*items[:_MOST_ITEMS], derived(*items)]
        printed = []
        for item in items:
            self._scope.reading.spend(len(words), sum(len(word) + word.count(mark) * len(item) for word in words))
            printed.append(self._run([word.replace(mark, item) for word in words], self._scope.child(), None))
        return "".join(printed)


def _names_found(tests: Sequence[str]) -> list[str]:
    """Globs for the names that `find` picks, or "" for all that is under its folders."""
    names, narrowed = [], False
    for at, test in enumerate(tests[:-1]):
        negated, pruned = tests[max(at - 1, 0)] in ("!", "-not"), tests[at + 2 : at + 4] == ["-prune", "-o"]
        if test in ("-name", "-iname", "-path", "-ipath", "-wholename") and not negated and not pruned:
            name = tests[at + 1].removeprefix("./").removeprefix("*/").removesuffix("/*")
            names.append("" if name == "*" else name)
        narrowed = narrowed or bool(_NARROWS.fullmatch(test)) or tests[at : at + 2] == ["-type", "l"]
    return names or [COMPUTED if narrowed else ""]


BUILTINS: dict[str, Callable[[Builtin], str]] = {
    name: method
    for names, method in {
        "cd pushd popd chdir set-location": Builtin.cd,
        "pwd": Builtin.pwd,
        "echo write-output": Builtin.echo,
        "printf": Builtin.printf,
        "read mapfile readarray": Builtin.read,
        "set": Builtin.set,
        "shift": Builtin.shift,
        "alias": Builtin.alias,
        "dirname": Builtin.dirname,
        "realpath readlink": Builtin.realpath,
        "xargs parallel": Builtin.xargs,
        "find gfind": Builtin.find,
        "dd": Builtin.dd,
    }.items()
    for name in names.split()
}
