"""The text that a reader of structure works on. It gives the same answers for a whole text and for a stream."""

import re
from collections.abc import Hashable

from propcache import cached_property

LOOKBACK = 4096
ANY_LENGTH = 1 << 30

_ESCAPE_OR_QUOTE = re.compile(r'\\{1,4}[nrt"]|"')
_UNESCAPED = {"n": "\n", "r": " ", "t": "\t", '"': '"'}


class Unfinished(Exception):
    """A reader needs text that the stream has not brought yet."""


class Source:
    """A reader looks back only through `before`, and ahead only as far as `line_end`, `ahead` or `match` goes."""

    def __init__(self, text: str, *, final: bool) -> None:
        self.text = text
        self.already_read: set[Hashable] = set()  # For a reader whose anchors can lead to the same values.
        self._final = final

    def before(self, anchor: int, limit: int = LOOKBACK) -> str:
        return self.text[max(0, anchor - limit) : anchor]

    def line_start(self, anchor: int) -> int:
        floor = max(0, anchor - LOOKBACK)
        return self.text.rfind("\n", floor, anchor) + 1 or floor

    def line_end(self, start: int, limit: int = 256) -> int:
        """The offset of the next line break, or `start + limit` if that comes first."""
        end = self.text.find("\n", start, start + limit)
        return end if end >= 0 else self.ahead(start, limit)

    def ahead(self, start: int, count: int) -> int:
        """The offset `count` characters on, or that of the text's end."""
        if start + count > len(self.text) and not self._final:
            raise Unfinished
        return min(start + count, len(self.text))

    def match(self, pattern: re.Pattern[str], start: int, limit: int = ANY_LENGTH) -> re.Match[str]:
        """The match of a pattern that always matches, and that runs on to the end of a text that is cut short."""
        match = pattern.match(self.text, start, start + limit)
        assert match
        self.ahead(match.end(), 2)
        return match

    def unescaped_at(self, start: int, end: int) -> "Source":
        """The text to read at an anchor: `unescaped` if its line is in a string that has lines of its own."""
        is_in_string = "\\n" in self.text[max(self.line_start(start), start - 200) : end]
        return self.unescaped if is_in_string else self

    @cached_property
    def unescaped(self) -> "Source":
        """The text as the inside of a string: escapes are decoded, and padded so that offsets stay as they are."""
        return Source(_ESCAPE_OR_QUOTE.sub(_padded, self.text), final=self._final)


def _padded(escape: re.Match[str]) -> str:
    return "\n" if escape[0] == '"' else _UNESCAPED[escape[0][-1]].rjust(len(escape[0]))
