"""What tools put before each line of a file: a line number, a file's or a service's name, a time, or a mark."""

import re

_TIME = r"\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,:Z+-]*\]? "
_SERVICE = r"[a-z][\w.-]*[-_]\d+ +\| ?"  # As Compose prints logs.
_NUMBER = r"[ \t]*(?:[\w./-]+\.\w+[:-])?\d+(?:[\t→]|[:|-] ?| \| )"
_FILE = r"[\w./-]+\.\w+[:-]"
# For anchors that go on over a line break. The break may be an escape, in a string inside other text.
BETWEEN_LINES = rf"(?:\s|\\+[nrt]|[>+-]|{_TIME}|{_SERVICE}|{_FILE}|\d+(?:[\t→:|-]| \|))"

_TOOLS = [re.compile(each) for each in (_TIME, _SERVICE, _NUMBER, "> ?", rf"{_FILE}(?!/)(?=.*\S)(?! \S)")]
_MARKED = re.compile(r"[+ -]?")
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
