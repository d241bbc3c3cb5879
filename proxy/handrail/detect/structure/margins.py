"""What tools put before each line of a file: a line number, a file's or a service's name, a time, or a mark."""

import re
from collections.abc import Iterator

from handrail.detect.rules import CONTEXT

_TIME = r"\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,:Z+-]*\]? "
_SERVICE = r"[a-z][\w.-]*[-_]\d+ +\| ?"  # As Compose prints logs.
_NUMBER = r"[ \t]*(?:[\w./-]+\.\w+[:-])?\d+(?:[\t→]|[:|-] ?| \| )"
_FILE = r"[\w./-]+\.\w+[:-]"
# For anchors that go on over a line break. The break may be an escape, in a string inside other text.
BETWEEN_LINES = rf"(?:\s|\\+[nrt]|[>+-]|{_TIME}|{_SERVICE}|{_FILE}|\d+(?:[\t→:|-]| \|))"

_TOOLS = [re.compile(each) for each in (_TIME, _SERVICE, _NUMBER, "> ?", rf"{_FILE}(?!/)(?=.*\S)(?! \S)")]
_LONGEST_HEAD = 2048  # A key may start late in a row.
_MARKED = re.compile(r"[+ -]?")
_LINE = re.compile(r"[^\n]+")
_CONTENT = re.compile(r"\S(?:.*\S)?")
_NONE = re.compile("")


class Margin:
    """The margin of one line, which the lines after it are taken to have too."""

    def __init__(self, line: str, *, is_list: bool = True) -> None:
        """With `is_list`, a hyphen and a space start an item. Otherwise they show a line that a diff removes."""
        is_marked = line.startswith(("+", "-")) and not (line.startswith("--") or (is_list and line.startswith("- ")))
        self.pattern = _MARKED if is_marked else next((each for each in _TOOLS if each.match(line)), _NONE)

    def end(self, text: str, start: int, end: int) -> int:
        """Where the margin of the line `text[start:end]` ends."""
        match = self.pattern.match(text, start, end)
        return match.end() if match else start

    def removed_from(self, line: str) -> str:
        return line[self.end(line, 0, len(line)) :]


def lines_of(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Where each line of `text[start:end]` is, without its margin and its indentation."""
    head = text[max(0, start - _LONGEST_HEAD) : start].rpartition("\n")[2][:CONTEXT]
    # In a diff, a line that starts with a space may be followed by ones that are added or removed.
    margin = Margin("+" if head[:1] in ("+", "-", " ") and not head.strip("+- ") else f"{head}x")
    for line in _LINE.finditer(text, start, end):
        low = line.start() if line.start() == start else margin.end(text, *line.span())
        if content := _CONTENT.search(text, low, line.end()):
            yield content.span()
