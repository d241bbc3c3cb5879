"""Texts with planted values, and the frames that they are made from.

While a text is built, «these marks» hold a value that must be hidden, and ‹these› text that may be masked or not.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

FRAMES = Path(__file__).parent / "frames"
MARKS = "«»‹›"
CONTROLS = str.maketrans({"¶": "\n", "⇥": "\t", "␛": "\x1b"})

Range = tuple[int, int]


class Sample(NamedTuple):
    text: str
    origin: str  # What --misses groups by.
    planted: tuple[Range, ...] = ()
    optional: tuple[Range, ...] = ()
    size: int = 1  # What false hits are divided by: bytes of code, or cells of a table.


def unmark(marked: str, origin: str, size: int = 1) -> Sample:
    text, start = "", 0
    ranges: dict[str, list[Range]] = {"»": [], "›": []}
    for piece in re.split(f"([{MARKS}])", marked):
        if piece in ("«", "‹"):
            start = len(text)
        elif piece in ranges:
            ranges[piece].append((start, len(text)))
        else:
            text += piece
    return Sample(text, origin, tuple(ranges["»"]), tuple(ranges["›"]), size)


def fill(frame: str, value_for: Callable[[str], str]) -> str:
    """The frame with a marked value in each «slot»."""
    return re.sub(r"«(\w+)»", lambda slot: f"«{value_for(slot[1])}»", frame.translate(CONTROLS))


def read_lines(path: Path) -> list[str]:
    """A file's frames, one a line. A line that starts with ※ is a comment."""
    return [line for line in path.read_text("utf-8-sig").splitlines() if line.strip() and not line.startswith("※")]


def read_yaml(path: Path) -> Any:
    return yaml.safe_load(path.read_text("utf-8-sig"))
