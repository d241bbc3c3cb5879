"""Reads a folder without ever leaving it.

No path is resolved and then opened, as a link could be put in its place between the two. Each name is opened from its
parent's descriptor, and the open itself refuses a symbolic link.
"""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

MAX_DEPTH = 64
MAX_ENTRIES = 200_000


class SearchError(Exception):
    """A search cannot be made, or cannot go on. The message is for the model."""


class TooLarge(Exception):
    pass


class File(NamedTuple):
    """A file that a walk has reached. It can be read until the walk goes on."""

    names: tuple[str, ...]  # From the top of the folder.
    parent: int
    modified: float

    @property
    def path(self) -> str:
        return "/" + "/".join(self.names)

    def read(self, most: int) -> bytes:
        """Raises TooLarge, or OSError if it is no longer a plain file that can be read."""
        # Without O_NONBLOCK, a pipe that has taken its place would never open.
        with _opened(self.names[-1], self.parent, os.O_NONBLOCK) as descriptor:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise OSError("not a plain file")
            with open(descriptor, "rb", closefd=False) as file:
                if status.st_size > most or len(data := file.read(most + 1)) > most:  # It may be growing.
                    raise TooLarge
        return data


class Walk:
    """The plain files at or under one path, in the order of their paths."""

    def __init__(self, root: str, is_excluded: Callable[[Sequence[str]], bool], check: Callable[[], None]) -> None:
        """`check` is called for each entry, and raises to stop the walk."""
        self.unread = 0  # Folders that could not be opened, or lie too deep.
        self._root, self._is_excluded, self._check = root, is_excluded, check
        self._entries = 0

    def files(self, start: tuple[str, ...]) -> Iterator[File]:
        try:
            root = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise SearchError(f"The folder cannot be opened: {error.strerror}.") from None
        try:
            yield from self._inside(root, (), start)
        finally:
            os.close(root)

    def _inside(self, folder: int, names: tuple[str, ...], start: tuple[str, ...]) -> Iterator[File]:
        is_on_the_way = len(names) < len(start)
        entries = self._listed(folder, names, start[len(names)] if is_on_the_way else None)
        is_last_name = len(names) + 1 == len(start)
        if is_on_the_way and not any(is_last_name or stat.S_ISDIR(status.st_mode) for _, status in entries):
            raise SearchError("There is no such path. Symbolic links are not followed.")
        for inner, status in entries:
            self._check()
            if stat.S_ISREG(status.st_mode):
                yield File(inner, folder, status.st_mtime)
            elif len(inner) > MAX_DEPTH:
                self.unread += 1
            else:
                try:
                    with _opened(inner[-1], folder, os.O_DIRECTORY) as descriptor:
                        yield from self._inside(descriptor, inner, start)
                except OSError:
                    self.unread += 1

    def _listed(
        self, folder: int, names: tuple[str, ...], only: str | None
    ) -> list[tuple[tuple[str, ...], os.stat_result]]:
        """The plain files and folders in a folder, or `only` that one."""
        found = []
        with os.scandir(folder) as entries:
            for entry in entries:
                self._check()
                if only not in (None, entry.name) or self._is_excluded(inner := (*names, entry.name)):
                    continue
                self._entries += 1
                if self._entries > MAX_ENTRIES:
                    raise SearchError(f"The search stopped after {MAX_ENTRIES} files. Give a narrower 'path'.")
                with suppress(OSError):  # It has just been removed.
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                        found.append((inner, status))
        return sorted(found, key=lambda each: each[0][-1] + "/" * stat.S_ISDIR(each[1].st_mode))


@contextmanager
def _opened(name: str, parent: int, flags: int) -> Iterator[int]:
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | flags, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
