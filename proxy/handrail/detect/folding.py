"""Characters that read like ASCII are matched as ASCII, and invisible ones are skipped."""

import re

_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_FOLDS: dict[int, str | None] = {
    **{ord(char) + 0xFEE0: char for char in map(chr, range(0x21, 0x7F)) if char.isalnum() or char in "@.-+_()"},
    **dict.fromkeys(map(ord, "\u00a0\u2007\u2009\u202f\u3000"), " "),
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212"), "-"),
    **dict.fromkeys(map(ord, _INVISIBLE)),
}
_FOLDABLE = re.compile(f"[{''.join(map(chr, _FOLDS))}]+")

INVISIBLE = re.compile(f"[{_INVISIBLE}]")


def fold(text: str) -> str:
    if text.isascii():
        return text
    return _FOLDABLE.sub(lambda run: run[0].translate(_FOLDS), text)
