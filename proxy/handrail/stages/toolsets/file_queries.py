"""One search of a folder, for paths or for text. It blocks, so it runs in a thread."""

import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from typing import TypeVar

from handrail.jsonio import Json, utf8
from handrail.stages.toolsets.file_patterns import path_matcher, text_pattern
from handrail.stages.toolsets.folder import File, SearchError, TooLarge, Walk
from handrail.stages.toolsets.output import Output, ToolRun

T = TypeVar("T")
MAX_PATTERN = 1000
MAX_LINE = 64 << 10  # A search can be stopped only between lines.
OUTPUT_MODES = ("files_with_matches", "content", "count")


class FileQuery:
    def __init__(self, root: str, is_excluded: Callable[[Sequence[str]], bool], max_file: int, max_output: int) -> None:
        self.stop = threading.Event()
        self._walk = Walk(root, is_excluded, self._check)
        self._max_file = max_file
        self._output = Output(max_output)
        self._left_out: Counter[str] = Counter()

    def paths(self, args: Mapping[str, Json]) -> ToolRun:
        """The files whose paths match a glob, the newest first. Raises SearchError."""
        start = _start_in(args)
        matches = _compiled(args, "pattern", lambda glob: path_matcher(glob, at_any_depth=False))
        with closing(self._files(start, matches)) as files:
            return self._result(file.path for file in sorted(files, key=lambda file: -file.modified))

    def text(self, args: Mapping[str, Json]) -> ToolRun:
        """The files, lines or counts of lines that match a regular expression. Raises SearchError."""
        if (mode := args.get("output_mode") or OUTPUT_MODES[0]) not in OUTPUT_MODES:
            raise SearchError(f"'output_mode' must be one of {', '.join(OUTPUT_MODES)}.")
        start, search = _start_in(args), _compiled(args, "pattern", text_pattern).search
        include = {"include": args.get("include") or "*"}
        is_included = _compiled(include, "include", lambda glob: path_matcher(glob, at_any_depth=True))
        with closing(self._files(start, is_included)) as files:
            return self._result(line for file in files for line in self._report(file, search, mode))

    def _files(self, start: tuple[str, ...], matches: Callable[[Sequence[str]], bool]) -> Generator[File, None, None]:
        """The files that match, by their paths from `start`. Closing it closes the folders that are open."""
        return (file for file in self._walk.files(start) if matches(file.names[len(start) :] or file.names[-1:]))

    def _report(self, file: File, search: Callable[[bytes], object], mode: str) -> Iterator[str]:
        hits = ((number, line) for number, line in self._lines(file) if search(line))
        if mode == "content":
            yield from (f"{file.path}:{number}:{line.decode(errors='replace')}" for number, line in hits)
        elif mode == "count":
            yield from [f"{file.path}:{count}"] if (count := sum(1 for _ in hits)) else ()
        elif any(hits):
            yield file.path

    def _lines(self, file: File) -> Iterator[tuple[int, bytes]]:
        try:
            data = file.read(self._max_file)
        except (TooLarge, OSError) as error:
            is_large = isinstance(error, TooLarge)
            self._left_out[f"files of over {self._max_file} bytes" if is_large else "files that cannot be read"] += 1
            return
        for number, line in enumerate(() if b"\0" in data else data.splitlines(), 1):  # A binary file has no lines.
            self._check()
            if len(line) > MAX_LINE:
                self._left_out[f"lines of over {MAX_LINE} bytes"] += 1
            else:
                yield number, line

    def _result(self, lines: Iterator[str]) -> ToolRun:
        for line in lines:
            self._output.add(utf8(f"{line}\n", "replace"))
        self._left_out["folders that cannot be read or lie too deep"] += self._walk.unread
        notes = [] if self._output.size else ["Nothing matches."]
        notes += (f"Not searched: {what} ({count})." for what, count in self._left_out.items() if count)
        return ToolRun(self._output, " ".join(notes))

    def _check(self) -> None:
        if self.stop.is_set():
            raise SearchError("The search was stopped.")


def _text_in(args: Mapping[str, Json], name: str) -> str:
    text = args.get(name)
    if not isinstance(text, str) or not 0 < len(text) <= MAX_PATTERN:
        raise SearchError(f"'{name}' must be a text of 1 to {MAX_PATTERN} characters.")
    return text


def _compiled(args: Mapping[str, Json], name: str, compile: Callable[[str], T]) -> T:
    try:
        return compile(_text_in(args, name))
    except ValueError as error:
        raise SearchError(f"'{name}' is not a valid pattern: {error}.") from None


def _start_in(args: Mapping[str, Json]) -> tuple[str, ...]:
    path = _text_in(args, "path") if args.get("path") else ""
    names = tuple(name for name in path.split("/") if name not in ("", "."))
    if ".." in names:
        raise SearchError("'path' must stay inside the folder, so it cannot have '..' in it.")
    return names
