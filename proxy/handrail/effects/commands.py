"""The effects of one command, from the table of programs."""

import posixpath
import re
from collections.abc import Sequence

from handrail.effects import inline, patches, paths
from handrail.effects.builtins import BUILTINS, Builtin
from handrail.effects.model import COMPUTED, Effect
from handrail.effects.programs import Split, is_listed, name_of
from handrail.effects.scope import DOWNLOAD, FETCHED, MAX_PATH, ON_PATHS, PLAIN, RECURSIVE, Scope, derived
from handrail.effects.statements import statements_in
from handrail.effects.words import CONTENT

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_HOLDS_A_COMMAND = re.compile(r"(?:GIT_\w*)?(?:EDITOR|PAGER)|GIT_SSH_COMMAND|GIT_EXTERNAL_DIFF|PROMPT_COMMAND|VISUAL")
_CHANGES_PROGRAMS = re.compile(r"PATH|BASH_ENV|(?:LD|DYLD)_\w+|GIT_(?:CONFIG\w*|EXEC_PATH|DIR)|NODE_OPTIONS")
_RUNS_A_SETTING = re.compile(
    r"(?:core\.(?:pager|editor|sshcommand|fsmonitor)|sequence\.editor|(?:proxy|local)command)", re.I
)
_LIKE_A_PATH = re.compile(rf"[~./{COMPUTED}][^\n]*|[^\s:=]*[/.][^\s:=]*")
_REMOTE = re.compile(r"(?:[^/@:\s]+@)?[^/@:\s]{2,}:")
_WINDOWS_VARIABLE = re.compile(r"(?i:\$env:(\w+))|%(\w+)%")
_ON_THE_PATH = ("/usr/local/bin", "/usr/bin", "~/.local/bin", "~/bin")
_INSTALLED = re.compile(r"(?:^|/)(?:\.?venv/bin|node_modules/\.bin)/")
_INPUT = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")


def run(words: Sequence[str], scope: Scope, given: str | None) -> str:
    """Notes the effects of a program with its arguments and input, and gives what it prints."""
    if not words:
        return ""
    with scope.reading:
        return _Command(words, scope, given).run()


def assign(name: str, value: str, scope: Scope) -> None:
    scope.variables[name] = value
    if _CHANGES_PROGRAMS.fullmatch(name):
        scope.altered = True
    elif _HOLDS_A_COMMAND.fullmatch(name):
        scope.child().run(value)


def from_windows(script: str) -> str:
    """A simple line of PowerShell or cmd, spelled as Bash."""
    script = _WINDOWS_VARIABLE.sub(lambda name: f"${{{(name[1] or name[2]).upper()}}}", script.replace("\\", "/"))
    script = re.sub(r"(?i)\b(iex|invoke-expression) *\(", r"\1 $(", script).replace("$null", "/dev/null")
    script = re.sub(r"^(?:/[a-zA-Z] +)+", "", script)
    return re.sub(r"(?<= )/([a-zA-Z])(?= |$)", r"-\1", script)


class _Command:
    def __init__(self, words: Sequence[str], scope: Scope, given: str | None) -> None:
        self._words, self._scope, self._given = words, scope, given
        self._sources: list[str] = []
        self._written: list[str] = []
        self._statements: list[str] = []
        self._printed: str | None = None
        self._has_code = False
        shown = [word.replace(FETCHED, "").replace(CONTENT, "") for word in words]
        scope.reading.spend(len(words), sum(map(len, words)))
        name = name_of(shown[0][-MAX_PATH:])
        self._split = split = Split(name, words[1:])
        self._effect = Effect(
            "run",
            name,
            shown[1:],
            marks=frozenset({"altered"}) if scope.altered else PLAIN,
            written=shown[0],
            operands=[word.replace(FETCHED, "") for word in split.operands],
            loose=frozenset(split.loose),
            options=split.options,
            statements=self._statements,
        )
        self._place = len(scope.reading.effects)
        scope.reading.effects.append(self._effect)

    def run(self) -> str:
        scope, split, name = self._scope, self._split, self._effect.target
        self._check_program()
        if name in BUILTINS:
            effect = self._effect._replace(args=self._words[1:]) if FETCHED in "".join(self._words) else self._effect
            return BUILTINS[name](Builtin(effect, split, scope, self._given, run))
        if name in ("apply_patch", "applypatch"):
            patches.read("".join(self._words[1:2]) or self._given or COMPUTED, scope, self._effect)
            return ""
        for role, word in split.uses:
            if role == "folder":
                self._scope = self._scope.child(word)
        for role, word in split.uses:
            if role not in ("text", "pattern", "folder"):
                self._use(role, word)
        program = split.program
        if split.has(program.hides):
            scope.opaque(f"{name} runs code that is encoded")
        if not self._has_code and self._given is not None:
            if program.language and not split.has(("--version", "--help")):
                self._code(self._given)
            elif program.remote or (name in ("sudo", "doas") and split.has(("-s", "-i"))):  # These start a shell.
                self._code(self._given, "shell")
        if "search" in program.operands and self._given is None and not self._sources and self._marks():
            self._read(".")
        return self._output()

    def _check_program(self) -> None:
        scope, written, split = self._scope, self._words[0], self._split
        if FETCHED in written and "/" not in written.rpartition(FETCHED)[2]:
            self._runs_download()
        elif paths.is_link(written):
            self._package(written)
        elif self._effect.target not in ("[", "[[") and paths.is_vague(self._effect.target):
            scope.opaque("the name of a program is computed")
        elif split.top.subcommands and split.operands and split.operands[0].startswith(COMPUTED):
            scope.opaque(f"what {self._effect.target} is told to do is computed")
        elif (scope.reading.files or scope.reading.unpacked) and len(written) < MAX_PATH:
            if "/" in written:
                content = self._content_of(scope.resolve(written))
            else:
                installed = (scope.reading.files.get(f"{folder}/{written}", "") for folder in _ON_THE_PATH)
                content = next((each for each in installed if FETCHED in each), None)
            if content is not None:
                self._code(content, inline.language_of(content), self._words)

    def _use(self, role: str, word: str) -> None:
        scope = self._scope
        match role:
            case "guess":
                if paths.is_link(word):
                    scope.reach(word, self._effect)
                elif len(word) < 512 and _LIKE_A_PATH.fullmatch(word := word.rpartition("=")[2].lstrip("@")):
                    self._read(word)
            case "read" | "search" | "patterns":
                self._read(word)
            case "attach":
                if file := re.match(r"(?:[^=@<]*=)?[@<]([^;]+)|\w+@([~/.].*)", word):
                    self._read(file[1] or file[2])
            case "mount":
                source = re.search(r"(?:^|,)(?:source|src)=([^,]*)|^([~/.][^:]*)", word)
                scope.touch("read", source[1] or source[2] if source else "", self._effect, RECURSIVE)
            case "copy":
                self._copy(word)
            case "move":
                self._read(word, RECURSIVE)
                scope.touch("delete", word, self._effect, RECURSIVE | {"moved"})
            case "fetch" | "host":
                if role == "fetch" or paths.is_link(word) or _REMOTE.match(word):
                    scope.reach(word, self._effect)
            case "setting":
                name, _, value = word.partition("=")
                if value.startswith("!") or _RUNS_A_SETTING.fullmatch(name):
                    scope.child().run(value.removeprefix("!"))
                elif name.lower().startswith("alias."):
                    later = self._split.operands[1:] + [each for each in self._words[1:] if each[:2] == "--"]
                    run([self._words[0], *value.split(), *later], scope, None)
            case "shell":
                scope.child().run(word)
            case "package":
                self._package(word)
            case "statement":
                self._code(word, "sql")
            case "statements":
                self._code(self._read(word), "sql")
            case "command" | "line" | "module" | "script" | "code":
                self._start(role, word)
            case _:
                self._change(role, word)

    def _start(self, role: str, word: str) -> None:
        split, words = self._split, [word, *self._split.rest]
        if role == "code":
            self._code(word)
        elif role == "line":
            self._code(" ".join(each for each in words if each != "--"), split.program.language or "shell", None)
        elif role == "script":
            self._script(word, words)
        else:
            self._has_code = True
            scope = self._inner()
            if split.program.language == "python" and (word == "-" or word.endswith(".py")):  # As in `uv run a.py`.
                words.insert(0, "python")
            while words and (words[0] in ("-", "--") or _ASSIGNMENT.fullmatch(words[0])):
                scope = scope.child() if scope is self._scope else scope
                assign(*words.pop(0).partition("=")[::2], scope)
            if role == "module" and words:
                words[0] = words[0].removesuffix(".__main__").removesuffix(".cli")
            if split.program.prints == "names":  # As in `fd -x`.
                words = [word for word in words if word != "{}"] + self._names().splitlines()
            self._printed = run(words, scope, self._given)

    def _script(self, word: str, words: Sequence[str]) -> None:
        split = self._split
        if split.program.language == "shell" and "-c" in split.options[: len(split.options) - _dashed(split.rest)]:
            self._code(word, "shell", split.rest or ["sh"])
            return
        if word in _INPUT or (split.program.language == "shell" and "-s" in split.options):
            return
        if not self._has_code:
            self._has_code = True
            if word.startswith(CONTENT):
                self._code(word[1:], arguments=words)
            elif (content := self._content_of(self._scope.touch("read", word, self._effect))) is not None:
                self._code(content, arguments=words)
            elif paths.is_link(word):
                self._scope.reach(word, self._effect)
                self._runs_download()
        else:
            self._use("guess", word)
        for each in split.rest:
            self._use("guess", each)

    def _package(self, word: str) -> None:
        """A file or a link whose code is run, and is in no language that can be read."""
        if is_link := paths.is_link(word):
            self._scope.reach(word, self._effect)
        if is_link or FETCHED in self._read(word):
            self._runs_download()

    def _content_of(self, path: str) -> str | None:
        """What the call has put in a file that it runs. A file that was there before is not read."""
        reading = self._scope.reading
        if path in reading.files:
            return reading.files[path] if reading.files[path] != COMPUTED else None
        is_script = self._split.program.language == "shell" or not is_listed(self._effect.target)
        within = any(
            path.startswith(folder + "/") or (paths.inside(path, "") and folder == ".") for folder in reading.unpacked
        )
        return DOWNLOAD if is_script and within and not _INSTALLED.search(path) else None

    def _code(self, code: str, language: str = "", arguments: Sequence[str] | None = None) -> None:
        self._has_code = True
        language, name = language or self._split.program.language, self._effect.target
        given = None if code is self._given else self._given
        if language == "sql":
            self._scope.reading.spend(text=len(code))
            self._statements += statements_in(code)
            if code.lstrip().startswith(COMPUTED) and code in self._words:
                self._scope.opaque(f"what {name} is told to do is computed")
        elif code.lstrip().startswith(DOWNLOAD) or (language == "shell" and f"\n{DOWNLOAD}" in code):
            self._runs_download()
        elif code.lstrip().startswith(COMPUTED) and "/" not in code.split(maxsplit=1)[0]:
            self._scope.opaque(f"{name} runs code that is computed")
            if language == "shell":
                self._inner().child().run(code)
        elif language in ("shell", "powershell"):
            scope = self._inner() if name in ("eval", "source", ".") else self._inner().child()
            scope.arguments = arguments or scope.arguments
            self._printed = scope.run(code if language == "shell" else from_windows(code), given)
        elif inline.read(code, language, self._inner().child(), self._effect, given, run):
            self._runs_download()

    def _inner(self) -> Scope:
        return self._scope.elsewhere() if self._split.program.remote else self._scope

    def _runs_download(self) -> None:
        self._scope.reading.effects[self._place] = self._effect._replace(marks=self._effect.marks | {"fetched"})
        self._scope.opaque("it runs code that it downloads")

    def _marks(self) -> frozenset[str]:
        return RECURSIVE if self._split.has(self._split.program.recursive) else PLAIN

    def _read(self, word: str, marks: frozenset[str] | None = None) -> str:
        if word.startswith(CONTENT):
            content = word[1:]
        elif word in _INPUT:
            content = self._given or ""
        else:
            path = self._scope.touch("read", word, self._effect, self._marks() if marks is None else marks)
            content = self._scope.reading.files.get(path, COMPUTED)
        self._sources.append(content)
        return content

    def _copy(self, word: str) -> None:
        """An operand of a program such as `scp`, which is written to if it is the last, and may be elsewhere."""
        copied = [each for role, each in self._split.uses[-2:] if role == "copy"]
        last = len(copied) == 2 and word is copied[1]
        mirrors = last and any(option.startswith("--del") for option in self._split.options)
        if paths.is_link(word) or _REMOTE.match(word):
            self._scope.reach(word, self._effect)
            self._sources.append(COMPUTED)
        elif not last:
            self._read(word)
        else:
            self._change("write", word)
            if mirrors and not self._split.has(("-n", "--dry-run")):
                self._scope.touch("delete", word, self._effect, RECURSIVE)

    def _change(self, role: str, word: str) -> None:
        split = self._split
        kind, marks = ON_PATHS[role]
        if word == "-":
            return
        if role == "replace" and split.has(("-a", "--append")):
            marks = PLAIN
        copies = role == split.program.last or "copy" in split.program.operands
        path = self._scope.touch(kind, word, self._effect, marks if copies else marks | self._marks())
        if kind == "write" and role != "access":
            self._written.append(path)
            # The target of a copy may be a folder.
            names = [
                posixpath.basename(each) for use, each in split.uses[:16] if copies and use in ("read", "move", "copy")
            ]
            self._written += [posixpath.normpath(f"{path}/{name}") for name in names]

    def _names(self) -> str:
        named = [word for role, word in self._split.uses if role == "text"]
        return _under([path for path in named if path.startswith(("/", "~", "./", "../"))])

    def _output(self) -> str:
        scope, split, program = self._scope, self._split, self._split.program
        if self._printed is not None:
            return self._printed
        match program.prints:
            case "operands":
                printed = "".join(f"{name}\n" for name in split.operands)
            case "input":
                printed = "".join(self._sources) if self._sources else self._given or COMPUTED
                scope.reading.spend(text=len(printed))
                if "search" in program.operands and not split.has(("-v",)):  # Of a list of all files, some are left.
                    printed = printed.replace("/*\n", "/?*\n").replace(f"{COMPUTED}*\n", f"{COMPUTED}\n")
            case "download":
                printed = DOWNLOAD
                for role, link in split.uses if split.has(program.saves) else ():
                    if role == "fetch" and (name := posixpath.basename(link.partition("?")[0])):
                        scope.put(scope.touch("write", name, self._effect), printed)
            case "names":
                printed = self._names()
            case "listing":
                printed = "".join(f"{path}/*\n" for path in split.operands or ["."])
            case "clone":
                folder = split.operands[-1]
                folder = posixpath.basename(folder).removesuffix(".git") if ":" in folder else folder
                if any(":" in word for word in split.operands):
                    scope.reading.unpacked.add(scope.resolve(folder))
                printed = ""
            case "project":
                printed = (scope.project or ".") if "--show-toplevel" in split.options else COMPUTED
            case "temporary":
                printed = f"/tmp/tmp.{self._place}{COMPUTED}"
            case "setup" | "nothing":
                printed = ""
            case _:
                printed = derived(self._given, *self._sources)
        if "search" in program.operands and split.has(("-l", "--files-with-matches", "--files")):
            printed = _under([word for role, word in split.uses if role == "search"])
        if program.unpacks and FETCHED in printed:
            scope.reading.unpacked.add(scope.resolve("."))
        for path in self._written:
            scope.put(path, printed, append=split.has(("-a", "--append")))
        return printed


def _under(folders: Sequence[str]) -> str:
    """Stands for a list of some files in these folders."""
    return "".join(f"{folder}/**/{COMPUTED}\n" for folder in folders or ["."])


def _dashed(words: Sequence[str]) -> int:
    return sum(word.startswith("-") for word in words)
