"""Placeholders as models really write them: without their brackets, in another case, or escaped."""

import re
from collections.abc import Iterator
from functools import lru_cache

from handrail.detect.patterns import any_of, literal, searcher
from handrail.jsonio import utf8

_BETWEEN_WORDS = r"(?:\\{0,2}_|[ -]|%20|%5[Ff])"
_OPENERS = r"(?:[\[<【［]|%5[Bb]|&lt;|\\u(?:3010|003[cC]|ff3b)) ?"
# A backslash before the bracket is Markdown's only if the placeholder has another. In `C:\Users\[…]` it must stay.
_MARKDOWN = r"(?P<escape>\\{1,2})(?=\[[^\]\\]*+(?P=escape)[_\]])"
_CLOSERS = r" ?(?:\\{0,2}\]|[>】］]|%5[Dd]|&gt;|\\u(?:3011|003[eE]|ff3d))"
_CODE = "[0-9a-fA-F]{7,32}"


class Spellings:
    """The ways to write a placeholder of these entities. Of other names, `rows[ORDER_9f8e7d6c]` is just code."""

    def __init__(self, entities: frozenset[str]) -> None:
        spelled = (_BETWEEN_WORDS.join(map(literal, each.split("_"))) for each in sorted(entities, key=len)[::-1])
        name = f"(?i:{any_of(spelled) or 'CONTINUED'})"
        self.candidates = rf"(?:\\{{0,2}}{_OPENERS}|\b|_){name}{_BETWEEN_WORDS}{_CODE}(?:{_CLOSERS})?"  # For RE2.
        self._search = searcher(f"{name}{_BETWEEN_WORDS}[0-9a-fA-F]{{7}}")
        self._pattern = re.compile(
            rf"(?P<open>(?:{_MARKDOWN})?{_OPENERS})?(?(open)|(?:(?<![A-Za-z0-9])|(?<=\\[nrt])))"
            rf"(?P<name>{name}){_BETWEEN_WORDS}(?P<code>{_CODE})"
            rf"(?(open){_CLOSERS}|(?![A-Za-z0-9]))"
        )

    def may_be_in(self, text: str) -> bool:
        """Far quicker than `find`, on the long files that calls write."""
        return self._search(data := utf8(text), 0, len(data))[0][0] >= 0

    def find(self, text: str, start: int = 0, end: int | None = None) -> Iterator[re.Match[str]]:
        return self._pattern.finditer(text, start, len(text) if end is None else end)

    def hidden(self, text: str) -> str:
        """The text without its placeholders, for a message that the model will read as a tool's result."""
        return self._pattern.sub("…", text)


@lru_cache(256)
def spellings_of(entities: frozenset[str]) -> Spellings:
    return Spellings(entities)


def entity_of(match: re.Match[str]) -> str:
    return re.sub(_BETWEEN_WORDS, "_", match["name"]).upper()


def is_surely_placeholder(match: re.Match[str]) -> bool:
    """Whether it is one even if it stands for no value. "phone number 12345678" and `secret_1234abcd` are not."""
    if len(match["code"]) not in (7, 8, 9, 32):
        return False
    is_joined = " " not in match[0] and match["name"].isupper()
    return is_joined or (bool(match["open"]) and not match["code"].isdigit())
