"""How a command is to be started, and where its requests would have gone without Handrail."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from handrail.cli import CommandError
from handrail.dialects.parts import mapping
from handrail.jsonio import Json

PROVIDER_HEADER = "x-handrail-provider"  # By which a client with several providers says which one a request is for.


class Provider(NamedTuple):
    url: str
    headers: Sequence[str] = ()  # The names of the client's own that it needs, besides the usual credentials.


@dataclass
class Plan:
    url: str  # The proxy's, with no path.
    client: str  # Its name, if we know it.
    start: list[str]  # The words up to the client's program: any wrappers, then that.
    arguments: list[str]
    given: Mapping[str, str]  # The environment that the client would have had.
    env: dict[str, str]
    providers: dict[str, Provider] = field(default_factory=dict)  # The first is the one it is likeliest to use.
    files: ExitStack = field(default_factory=ExitStack)

    @property
    def words(self) -> list[str]:
        return [*self.start, *self.arguments]

    def folder(self, variable: str, in_home: str) -> Path:
        """The folder that a variable names, or else its default in the home folder."""
        return Path(self.given.get(variable) or Path(self.given.get("HOME") or Path.home(), in_home))

    def private_file(self, text: str) -> str:
        """The path of a new file that only its owner can read. It lasts until `files` is closed."""
        path = Path(self.files.enter_context(TemporaryDirectory(prefix="handrail-")), "settings.json")
        path.write_text(text)
        return str(path)

    def prefer(self, name: str, provider: Provider) -> None:
        self.providers = {name: provider} | self.providers | {name: provider}

    def options(self, *names: str) -> list[tuple[int, str]]:
        """Each use of an option that takes a value: the index of its last word, and the value."""
        found = []
        for at, word in enumerate(self.own_arguments):
            name, equals, value = word.partition("=") if word.startswith("--") else (word[:2], word[2:], word[2:])
            if name in names and equals:
                found.append((at, value.removeprefix("=")))
            elif name in names and at + 1 < len(self.arguments):
                found.append((at + 1, self.arguments[at + 1]))
        return found

    @property
    def own_arguments(self) -> list[str]:
        """The arguments that can be options."""
        return self.arguments[: [*self.arguments, "--"].index("--")]


def parsed(text: str, parse: Callable[[str], Json], origin: object) -> dict[str, Json]:
    """A client's settings. Guessing at broken ones could send its key to the wrong provider."""
    try:
        return mapping(parse(text)) if text.strip() else {}
    except ValueError as error:
        raise CommandError(f"{origin} cannot be read, so Handrail cannot tell which provider to use: {error}") from None


def read_settings(path: Path, parse: Callable[[str], Json]) -> dict[str, Json]:
    """The settings in a client's file, or none if there is no such file."""
    try:
        return parsed(path.read_text("utf-8-sig", "replace"), parse, path)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise CommandError(f"{path} cannot be read: {error.strerror}.") from None


def merged(*layers: Mapping[str, Json]) -> dict[str, Json]:
    """The layers as one, at any depth. A later one wins."""
    result: dict[str, Json] = {}
    for key, value in (pair for layer in layers for pair in layer.items()):
        result[key] = merged(mapping(result.get(key)), value) if isinstance(value, dict) else value
    return result
