"""Reads the files that a policy names, and notes the state of each, so that a change can be seen."""

import os
import re
from pathlib import Path

from handrail.policy.decoding import Model, decode
from handrail.policy.document import MAX_BYTES, Document
from handrail.policy.problems import PolicyError

MAX_TEXT_BYTES = 8 << 20

Stamps = dict[Path, tuple[int, ...]]

_LINE_BREAK = re.compile(r"\r\n|[\n\r\x85\u2028]")


def stamp_of(path: Path) -> tuple[int, ...]:
    """What changes when a file is saved, replaced or made readable. It is empty for a missing one."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class FileReader:
    def __init__(self, folder: Path, stamps: Stamps) -> None:
        self._folder = folder
        self._stamps = stamps

    def lines(self, name: str) -> list[str]:
        content = self._read(name, MAX_TEXT_BYTES)
        try:
            return _LINE_BREAK.split(content.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            line = len((error.object[: error.start] + b".").splitlines())
            raise ValueError(f"{name}:{line}: is not UTF-8 text; save the file as UTF-8") from None

    def decoded(self, name: str, model: type[Model]) -> Model:
        document = Document(self._read(name, MAX_BYTES), None)
        if document.root is None and document.problems[0].cause.startswith("must be a YAML mapping"):
            raise ValueError(f"{name}:1: must be a YAML mapping, with keys such as {', '.join(model.model_fields)}")
        decoded = None if document.value is None else decode(model, document.value, (), document.problems)
        try:
            return document.checked(decoded, name)
        except PolicyError as error:
            raise ValueError(str(error)) from None

    def _read(self, name: str, limit: int) -> bytes:
        path = self._folder / name
        self._stamps.setdefault(path, stamp_of(path))  # Before it is read, so that no later change is missed.
        try:
            if path.exists() and not path.is_file():  # Opening a pipe would wait for a writer.
                raise ValueError(f"{path} is not a file")
            with path.open("rb") as file:
                content = file.read(limit + 1)
        except OSError as error:
            raise ValueError(f"{path} cannot be read: {error.strerror}") from None
        if len(content) > limit:
            raise ValueError(f"{name} is over {limit >> 20} MB")
        return content
