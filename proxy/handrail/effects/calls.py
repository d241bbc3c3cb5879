"""The effects of one call of a known tool, from its arguments. Importing this loads the parsers."""

import re
import shlex
from collections.abc import Iterator, Sequence

from handrail.effects import codex, commands, patches, shell, tools
from handrail.effects.model import COMPUTED
from handrail.effects.scope import ON_PATHS, PLAIN, RECURSIVE, REPLACES, PastLimit, Reading, Scope
from handrail.effects.tools import Command, Shape, ToolTable
from handrail.jsonio import Json

_KEYS = re.compile(r"\x1b\[[0-9;]*[A-Za-z~]|[\0-\x07\x0e-\x14\x16\x18-\x1f]")
_EDITING_KEYS = re.compile("[\b\x7f\x15\x17]")
_WINDOWS = re.compile(r"\s*(?:(?:Get|Set|Remove|New|Copy|Move|Invoke)-[A-Z]|(?i:rd|rmdir|del|type) .*(?:\\|/[sSqQ]\b))")
_LINK = re.compile(r"https?://[^\s<>\"']+", re.IGNORECASE)


def read(shape: Shape, arguments: Json, table: ToolTable, project: str) -> Reading:
    scope = Scope(Reading(shell.run), project, project)
    try:
        _Call(shape, arguments, table, scope).read()
    except PastLimit as limit:
        scope.opaque(str(limit))
    except Exception as error:  # A tree that no reader foresaw must hold the call, and not fail the request.
        scope.opaque(f"reading it failed with {type(error).__name__}")
    return scope.reading


class _Call:
    def __init__(self, shape: Shape, arguments: Json, table: ToolTable, scope: Scope, scripted: bool = False) -> None:
        self._shape, self._arguments, self._table, self._scope = shape, arguments, table, scope
        self._scripted = scripted

    def read(self) -> None:
        shape, arguments = self._shape, self._arguments
        for folder in self._texts(shape.folder):
            self._scope.folder = self._scope.resolve(folder)
        for _, variables in tools.found(arguments, shape.env):
            for name, value in variables.items() if isinstance(variables, dict) else ():
                commands.assign(name, str(value), self._scope)
        found = list(tools.commands(shape, arguments))
        for command in found:
            self._command(command, self._scope.child())
        if not found and not isinstance(arguments, dict):
            if shape != Shape(names=shape.names):
                self._scope.opaque("its arguments cannot be read")
        elif not found and shape.needs_command and not any(tools.found(arguments, shape.idle)):
            self._scope.opaque("it has no command where one is expected")
        if shape.read or shape.search or shape.write or shape.replace or shape.delete or shape.move or shape.fetch:
            self._files()

    def _command(self, command: Command, scope: Scope) -> None:
        value = command.value
        if command.form == "argv" and all(isinstance(word, str | int | float) for word in value):
            words = [*map(str, value), *self._texts(self._shape.args)]
            if len(words) == 1:
                scope.run(words[0])
            else:
                commands.run(words, scope, None)
            value = " ".join(words)
        elif not isinstance(value, str):
            return scope.opaque("its command is not text")
        elif command.form == "javascript":
            codex.read(value, scope, self._from_script)
        elif command.form == "patch":
            return patches.read(value, scope)
        elif command.form == "keys":
            if _EDITING_KEYS.search(value):
                scope.opaque("it edits what it types")
            scope.run(_KEYS.sub("", value).replace("\r", "\n"))
        elif not command.path and value.lstrip().startswith(('{"', "{'")):
            scope.opaque("its arguments are not valid JSON")
        else:
            line = " ".join([value, *map(shlex.quote, self._texts(self._shape.args))])
            scope.run(commands.from_windows(line) if self._shape.windows or _WINDOWS.match(line) else line)
        if self._scripted and COMPUTED in value:
            scope.opaque("a script computes its command")
        return None

    def _from_script(self, name: str, arguments: Json) -> None:
        self._scope.reading.scripted.append((name, arguments))
        if shape := self._table.shape_of(name):
            with self._scope.reading:
                _Call(shape, arguments, self._table, self._scope.child(), scripted=True).read()

    def _files(self) -> None:
        shape, scope = self._shape, self._scope
        for path in self._texts(shape.read):
            scope.touch("read", path)
        if shape.search:
            only = [glob for glob in self._texts(shape.only) if not glob.startswith("!") and "{" not in glob]
            for path in list(self._texts(shape.search)) or ["."]:
                for each in [f"{path}/**/{glob}" for glob in only] or [path]:
                    scope.touch("read", each, None, PLAIN if only else RECURSIVE)
                if only and path != ".":
                    scope.touch("read", path)
        case = next((shape.cases[word] for word in self._texts(shape.switch) if word in shape.cases), "write")
        kind, marks = ON_PATHS[case]
        for path in self._texts(shape.write):
            scope.touch(kind, path, None, marks)
        for path in self._texts(shape.replace):
            scope.touch("write", path, None, REPLACES)
        for path in self._texts(shape.delete):
            scope.touch("delete", path, None, RECURSIVE)
        for path in self._texts(shape.move):
            scope.touch("read", path, None, RECURSIVE)
            scope.touch("delete", path, None, RECURSIVE | {"moved"})
        links = list(self._texts(shape.fetch))
        for link in links or [link for text in self._texts(shape.prose) for link in _LINK.findall(text)]:
            scope.reading.spend(text=len(link))
            scope.reach(link.strip())

    def _texts(self, names: Sequence[str]) -> Iterator[str]:
        for _, value in tools.items(self._arguments, names) if names else ():
            if isinstance(value, str | int | float):
                yield str(value)
            elif isinstance(value, dict) and isinstance(value.get("path"), str):
                yield value["path"]
            else:
                self._scope.opaque("an argument that names a path or a link is not text")
