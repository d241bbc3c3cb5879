"""The text that a reader of structure works on. It gives the same answers for a whole text and for a stream."""

LOOKBACK = 2048


class Unfinished(Exception):
    """A reader needs text that the stream has not brought yet."""


class Source:
    """A reader looks back only through `before`, and ahead only as far as `line_end` or `ahead` has said."""

    def __init__(self, text: str, *, final: bool) -> None:
        self.text = text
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
