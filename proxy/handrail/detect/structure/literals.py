"""The tokens of lists, objects and tuples, as JSON, SQL and most languages write them.

In a text that is JSON as a whole, the quotes have been read as line breaks; `in_json` says so.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.source import Source

_LONGEST_MARGIN = 128
OPENERS, CLOSERS = ("(", "[", "{"), (")", "]", "}")

# Each runs on to the end of a text that is cut short, as `Source.match` needs.
_REST = r"""(?P<mark>[][(){},:=;])|(?P<bare>[^][(){},:=;'"\n]*)"""
_STRINGS = r"""[NEbu]?'(?P<single>(?:[^'\\]|\\.|'')*+)(?:'|\\?\Z)|"(?P<double>(?:[^"\\]|\\.)*+)(?:"|\\?\Z)"""
# A line break of the layout is followed by indentation or a bracket, and one that was a quote is not.
_JSON_TOKEN = re.compile(
    rf"(?:\n(?=[ \t\]}}])|[ \t\r])*+(?:\n(?P<double>(?:[^\n]|\n(?![,:]|\s*+(?:[\]}}]|\Z)))*+)(?:\n\s*\Z|\n)?|{_REST})"
)


class Token(NamedTuple):
    mark: str  # A bracket or a separator. It is empty for a value.
    start: int
    end: int
    is_quoted: bool


def tokens(source: Source, start: int, *, in_json: bool, margin: str = r" *\d+[\t→]") -> Iterator[Token]:
    pattern = _JSON_TOKEN if in_json else re.compile(rf"(?s:(?:\n(?:{margin})?|\s)*+(?:{_STRINGS}|{_REST}))")
    while (match := source.match(pattern, start)).end() > start:
        if not in_json and "\n" in match[0]:  # A margin that is cut short would be read as a token.
            source.line_end(source.text.rindex("\n", start, match.end()) + 1, _LONGEST_MARGIN)
        stop_if_cancelled()
        group = match.lastgroup or "bare"
        if group != "bare" or match[group]:
            yield Token(match["mark"] or "", *match.span(group), group in ("single", "double"))
        start = match.end()
