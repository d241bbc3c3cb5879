"""What is known while one call is read: its effects so far, its limits, and a shell's folder and variables."""

from collections.abc import Callable, Sequence
from typing import Final

from handrail.effects import paths
from handrail.effects.model import COMPUTED, Effect, Kind
from handrail.jsonio import Json

MAX_TEXT: Final = 4 << 20
"""Characters of commands, scripts and patches, with all that their variables expand to."""
MAX_SHELL: Final = 64 << 10
"""Characters that the shell's parser is given. Quoted here-documents do not count."""
MAX_STEPS: Final = 20_000
"""Commands, words, paths and nodes of a script."""
MAX_DEPTH: Final = 48
MAX_PATH: Final = 4096

FETCHED: Final = "\ufffc"
"""Follows `COMPUTED` where the part was downloaded, so that this goes wherever the text goes."""
DOWNLOAD: Final = COMPUTED + FETCHED

PLAIN: Final[frozenset[str]] = frozenset()
RECURSIVE: Final = frozenset({"recursive"})
REPLACES: Final = frozenset({"replaces"})
ON_PATHS: Final[dict[str, tuple[Kind, frozenset[str]]]] = {
    "read": ("read", PLAIN),
    "write": ("write", PLAIN),
    "replace": ("write", REPLACES),
    "access": ("write", frozenset({"access"})),
    "delete": ("delete", PLAIN),
}
"""The kind and marks of an effect, by the word that the data files have for it."""

_NO_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin", "/dev/tty")


class PastLimit(Exception):
    """The call is too large, too deep or too ambiguous to read."""


class Reading:
    """The effects of one call, and what reading them has cost."""

    def __init__(self, shell: "Callable[[str, Scope, str | None], str]") -> None:
        self.shell = shell
        """Reads a script with some input, and gives what it prints."""
        self.effects: list[Effect] = []
        self.scripted: list[tuple[str, Json]] = []
        self.files: dict[str, str] = {}
        """What the call has put in files."""
        self.unpacked: set[str] = set()
        """The folders that a download was unpacked in."""
        self._text = self._shell = self._steps = self._depth = 0

    def spend(self, steps: int = 1, text: int = 0, shell: int = 0) -> None:
        self._steps += steps
        self._text += text
        self._shell += shell
        if self._steps > MAX_STEPS or self._text > MAX_TEXT or self._shell > MAX_SHELL:
            raise PastLimit("it is too large to read")

    def __enter__(self) -> None:
        """Goes one level deeper."""
        self.spend()
        if self._depth >= MAX_DEPTH:
            raise PastLimit("it is nested too deeply to read")
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1


class Scope:
    """One shell, or one program that acts on paths."""

    def __init__(self, reading: Reading, project: str, folder: str) -> None:
        self.reading = reading
        self.project = project
        self.folder = folder
        self.variables: dict[str, str] = {}
        self.arguments: Sequence[str] | None = None
        """`$0` and on, where they are known."""
        self.altered = False
        """Whether a program's name may no longer mean that program."""

    def child(self, folder: str | None = None) -> "Scope":
        """A subshell, or a program that this one starts."""
        self.reading.spend(text=len(self.variables))
        child = Scope(self.reading, self.project, self.resolve(folder) if folder else self.folder)
        child.variables, child.arguments, child.altered = self.variables.copy(), self.arguments, self.altered
        return child

    def elsewhere(self) -> "Scope":
        """A shell on another machine or in a container, where the project's folder means nothing."""
        return Scope(self.reading, "", "")

    def resolve(self, path: str) -> str:
        if len(path) + len(self.folder) > MAX_PATH:
            raise PastLimit("a path is too long to read")
        self.reading.spend(text=len(self.folder) + len(path))
        return paths.resolve(path.replace(FETCHED, ""), self.folder)

    def run(self, script: str, given: str | None = None) -> str:
        return self.reading.shell(script, self, given)

    def opaque(self, why: str) -> None:
        self.reading.effects.append(Effect("opaque", why))

    def reach(self, link: str, cause: Effect | None = None) -> None:
        if link[:5].lower() == "file:":
            self.touch("read", paths.in_file_link(link), cause)
        else:
            hosts = paths.hosts_of(link.replace(FETCHED, ""))
            self.reading.effects += [Effect("fetch", host[-MAX_PATH:], (), cause) for host in hosts]

    def touch(self, kind: Kind, path: str, cause: Effect | None = None, marks: frozenset[str] = PLAIN) -> str:
        """Notes an effect on a path, and gives the path in full."""
        if not path or path in _NO_FILES:
            return ""
        target = self.resolve(path)
        if target.startswith(("/dev/tcp/", "/dev/udp/")):
            self.reach(target[9:], cause)
            self.reading.files[target] = DOWNLOAD
            return target
        self.reading.effects.append(Effect(kind, target, (), cause, marks, self.project))
        if kind == "delete" and COMPUTED in target and "moved" not in marks:
            within = paths.inside(target, self.project)
            if target.startswith(COMPUTED) or ("recursive" in marks and within and within.rstrip("/*") == COMPUTED):
                self.opaque("it deletes a path that is computed")
        return target

    def put(self, target: str, content: str, append: bool = False) -> None:
        """Remembers what a file holds, in case the same call runs it."""
        files = self.reading.files
        if target:
            files[target] = files.get(target, "") + content if append else content
            self.reading.spend(text=len(files[target]) if append else 0)


def derived(*sources: str | None) -> str:
    """Text that is not known, and is made from these."""
    return DOWNLOAD if any(source and FETCHED in source for source in sources) else COMPUTED
