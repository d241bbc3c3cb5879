"""One search of a folder, for paths or for text. It blocks, so it runs in a thread."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import TypeVar

from handrail.api import decoded
from handrail.jsonio import Json, utf8, well_formed
from handrail.stages.toolsets.file_masking import FileMasking
from handrail.stages.toolsets.file_patterns import PathTest, path_matcher, text_pattern
from handrail.stages.toolsets.folder import File, SearchError, TooLarge, Walk
from handrail.stages.toolsets.output import Output, ToolRun

T = TypeVar("T")
MAX_PATTERN = 1000
MAX_LINE = 64 << 10  # A search can be stopped only between lines.
OUTPUT_MODES = ("files_with_matches", "content", "count")

_BATCH = 1 << 20  # Characters that are masked together, with `_PER_TEXT` more for each text.
_PER_TEXT = 500
_UNPRINTABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")  # A name with a line break could pass for two results.


class FileQuery:
    def __init__(self, root: str, is_excluded: PathTest, max_file: int, max_output: int, masking: FileMasking) -> None:
        self.stop = threading.Event()
        self._new_walk = partial(Walk, root, is_excluded, self._check)
        self._max_file = max_file
        self._masking = masking
        self._output = Output(max_output)
        self._left_out: Counter[str] = Counter()

    def paths(self, args: Mapping[str, Json]) -> ToolRun:
        """The files whose paths match a glob, the newest first. Raises SearchError."""
        start = _start_in(args)
        matches = _compiled(args, "pattern", lambda glob: path_matcher(glob, at_any_depth=False))
        found = sorted(self._matching(start, matches), key=lambda each: -each[0].modified)
        return self._result(path for _, path in found)

    def text(self, args: Mapping[str, Json]) -> ToolRun:
        """The files, lines or counts of lines that match a regular expression. Raises SearchError."""
        if (mode := args.get("output_mode") or OUTPUT_MODES[0]) not in OUTPUT_MODES:
            raise SearchError(f"'output_mode' must be one of {', '.join(OUTPUT_MODES)}.")
        start, search = _start_in(args), _compiled(args, "pattern", text_pattern).search
        include = {"include": args.get("include") or "*"}
        is_included = _compiled(include, "include", lambda glob: path_matcher(glob, at_any_depth=True))
        # Paths are masked in batches, and a file can be read only until its walk goes on. So there are two walks.
        paths = {file.names: path for file, path in self._matching(start, is_included)}
        with closing(self._files(start)) as files:
            texts = self._masked((paths[file.names], self._text_of(file)) for file in files if file.names in paths)
            return self._result(line for path, text in texts for line in self._report(path, text, search, mode))

    def _files(self, start: tuple[str, ...]) -> Generator[File, None, None]:
        """One walk. Closing it closes the folders that are open."""
        walk = self._new_walk()
        yield from walk.files(start)
        self._left_out["folders that cannot be read or lie too deep"] = walk.unread

    def _matching(self, start: tuple[str, ...], matches: PathTest) -> Iterator[tuple[File, str]]:
        """The files that match, by their masked paths from `start`, with those paths in full."""
        with closing(self._files(start)) as files:
            for file, path in self._masked((file, _UNPRINTABLE.sub("?", file.path)) for file in files):
                names = self._masking.searchable(path).split("/")[1:]
                if matches(names[len(start) :] or names[-1:]):
                    self._masking.keep_values(path)
                    yield file, path

    def _masked(self, texts: Iterable[tuple[T, str]]) -> Iterator[tuple[T, str]]:
        for batch in _batches(texts):
            masked = self._masking.texts([text for _, text in batch], self._check)
            yield from zip((owner for owner, _ in batch), masked, strict=True)

    def _text_of(self, file: File) -> str:
        try:
            data = file.read(self._max_file)
        except (TooLarge, OSError) as error:
            is_large = isinstance(error, TooLarge)
            self._left_out[f"files of over {self._max_file} bytes" if is_large else "files that cannot be read"] += 1
            return ""
        text, _ = decoded(data, "")
        if "\0" in text:  # A binary file has no lines.
            return ""
        readable: str = text if text.isascii() else well_formed(text)
        self._left_out["all but ASCII in files that are not in UTF-8"] += readable != text
        return readable

    def _report(self, path: str, text: str, search: Callable[[bytes], object], mode: str) -> Iterator[str]:
        hits = (number for number, line in self._lines(self._masking.searchable(text)) if search(line))
        if mode == "content":
            lines: list[bytes] = []
            for number in hits:
                lines = lines or utf8(text).splitlines()
                self._masking.keep_values(line := lines[number - 1].decode())
                yield f"{path}:{number}:{line}"
        elif mode == "count":
            yield from [f"{path}:{count}"] if (count := sum(1 for _ in hits)) else ()
        elif any(hits):
            yield path

    def _lines(self, text: str) -> Iterator[tuple[int, bytes]]:
        for number, line in enumerate(utf8(text).splitlines(), 1):
            self._check()
            if len(line) > MAX_LINE:
                self._left_out[f"lines of over {MAX_LINE} bytes"] += 1
            else:
                yield number, line

    def _result(self, lines: Iterator[str]) -> ToolRun:
        for line in lines:
            self._output.add(utf8(f"{line}\n"))
        notes = [] if self._output.size else ["Nothing matches."]
        if notes and self._masking.has_hidden:
            notes.append("Personal data and secrets can be found only as a whole, by their placeholders.")
        notes += (f"Not searched: {what} ({count})." for what, count in self._left_out.items() if count)
        return ToolRun(self._output, " ".join(notes))

    def _check(self) -> None:
        if self.stop.is_set():
            raise SearchError("The search was stopped.")


def _batches(texts: Iterable[tuple[T, str]]) -> Iterator[Sequence[tuple[T, str]]]:
    batch, size = [], 0
    for each in texts:
        batch.append(each)
        if (size := size + len(each[1]) + _PER_TEXT) >= _BATCH:
            yield batch
            batch, size = [], 0
    yield from [batch] if batch else ()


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
