"""Characters that read like ASCII are matched as ASCII, and invisible ones are skipped."""

import re

# Soft hyphen, joiners, direction marks, fillers, variation selectors and tags.
_INVISIBLE = (
    "\u00ad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\u3164\ufe00-\ufe0f"
    "\ufeff\uffa0\U000e0000-\U000e007f"
)
_ZEROS = (0x0660, 0x06F0, 0x0966)  # Arabic, Persian, Devanagari.
_FOLDS: dict[int, str] = {
    **{ord(char) + 0xFEE0: char for char in map(chr, range(0x21, 0x7F)) if char.isalnum() or char in "@.-+_()/%"},
    **{zero + digit: str(digit) for zero in _ZEROS for digit in range(10)},
    **dict.fromkeys([*range(0x2000, 0x200B), *map(ord, "\u00a0\u202f\u205f\u3000")], " "),
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212\ufe63"), "-"),
    0xFE52: ".",
    0xFE6B: "@",
}
_FOLDABLE = re.compile(f"[{''.join(map(chr, _FOLDS))}{_INVISIBLE}]+")

INVISIBLE = re.compile(f"[{_INVISIBLE}]")


def fold(text: str) -> str:
    if text.isascii():
        return text
    return _FOLDABLE.sub(lambda run: INVISIBLE.sub("", run[0]).translate(_FOLDS), text)
