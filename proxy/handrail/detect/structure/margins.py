"""What tools put before each line of a file: line numbers, a file's name, the marks of a diff or a quotation."""

import re

_NUMBERED = re.compile(r"[ \t]*(?:[\w./-]+\.\w+[:-])?\d+(?:[\t→]|[:|-] ?| \| )")
_NAMED = re.compile(r"[\w./-]+\.\w+[:-](?=\S)")
_MARKED = re.compile(r"[+ -]?|> ?")
_QUOTED = re.compile(r"(?:> ?)?")
_NONE = re.compile("")


class Margin:
    """The margin of one line, which the lines after it are taken to have too."""

    def __init__(self, line: str, *, is_list: bool = True) -> None:
        """With `is_list`, a hyphen and a space start an item. Otherwise they show a line that a diff removes."""
        if _NUMBERED.match(line):
            self._pattern = _NUMBERED
        elif line.startswith("> "):
            self._pattern = _QUOTED
        elif line.startswith(("+", "-")) and not (line.startswith("--") or (is_list and line.startswith("- "))):
            self._pattern = _MARKED
        else:
            self._pattern = _NAMED if _NAMED.match(line) else _NONE

    def end(self, text: str, start: int, end: int) -> int:
        """Where the margin of the line `text[start:end]` ends."""
        match = self._pattern.match(text, start, end)
        return match.end() if match else start
