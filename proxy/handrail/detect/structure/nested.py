"""Reads values that stand under their label: in a list or an object, or on the lines that follow."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.rules import Span
from handrail.detect.source import Source
from handrail.detect.structure.literals import CLOSERS, OPENERS, tokens
from handrail.detect.structure.margins import Margin
from handrail.detect.structure.scalars import QUOTE, scalar
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import judged
from handrail.detect.structure.vocabulary import SECRETS, Kind, kind_of_part

KindOfKey = Callable[[str], Kind | None]

_DEEPEST = 3
_PATIENCE = 32  # Tokens in a row that hold no value. It keeps the cost of nested labels linear.
_SKIPPED_LINES = 4
_LONGEST_LINE = 1 << 14
_INDENT = re.compile(r"[ \t]*(?P<item>[*•-] +)?")
_ENTRY = re.compile(r"""["']?(?P<key>[\w$.-]+)["']? ?[:=](?: +|\s*$)|<(?P<tag>[\w:]+)>""")
_LAYOUT = re.compile(r"\s*(?:(?:```|~~~)\w*|[=+-]{3,})?\s*")
_ELEMENT = re.compile(
    r"\s*<!\[CDATA\[(?P<data>.*?)(?:\]\]>\s*|\]{0,2}\Z)|\s*<[!\[CDAT]{0,8}\Z|(?P<text>[^<]*)", re.DOTALL
)
_LONE_WORD = re.compile(r"(?![A-Za-z_]\w*=[^=])\S+(?<!:)\s*")


def in_brackets(source: Source, start: int, kind_of_key: KindOfKey, *, in_json: bool) -> Iterator[tuple[Kind, Span]]:
    """The values in the list or the object that opens at `start`, each with the kind that its key gives it."""
    text, keys, key, idle = source.text, [""], "", 0
    previous = None
    for token in tokens(source, start, in_json=in_json):
        idle += 1
        if previous and token.mark in (":", "="):
            key = text[previous.start : previous.end].strip()
        elif previous:
            kind = kind_of_key(key or keys[-1])
            syntax = (Syntax.QUOTED if key else Syntax.ARGUMENT) if previous.is_quoted else Syntax.LOOSE
            for span in judged(kind, text, previous.start, previous.end, syntax) if kind and token.mark != "(" else ():
                assert kind
                yield kind, span
                idle = 0
            key = ""
        if token.mark in OPENERS:
            keys.append(key or keys[-1])
            key = ""
        elif token.mark in CLOSERS:
            keys.pop()
        if not 1 < len(keys) <= _DEEPEST + 1 or idle > _PATIENCE:
            return
        previous = None if token.mark else token


def on_next_lines(
    source: Source, anchor: int, start: int, kind_of_key: KindOfKey, syntax: Syntax
) -> Iterator[tuple[Kind, Span]]:
    """The values on the lines from `start` on: lone ones, a list, or entries that are indented under the label."""
    text = source.text
    label_start = source.line_start(anchor)
    margin = Margin(text[label_start:start])
    label_start = margin.end(text, label_start, start)
    depth = len(text[label_start:start]) - len(text[label_start:start].lstrip(" \t-"))
    idle, has_values = 0, False
    while idle <= _SKIPPED_LINES and source.ahead(start, 1) > start:
        stop_if_cancelled()
        end = source.line_end(start)
        indent = _INDENT.match(text, low := margin.end(text, start, end), end)
        assert indent
        at, spans, kind = indent.end(), [], None
        if _LAYOUT.fullmatch(text, low, end):
            if has_values:
                return
        elif entry := _ENTRY.match(text, at, end):
            if at - low <= depth:
                return
            if kind := kind_of_key(entry["key"] or entry["tag"]):
                after = entry.end()
                spans = in_element(source, kind, after) if entry["tag"] else scalar(source, kind, after, Syntax.SETTING)
        else:
            kind = kind_of_key("")
            if not (kind and (spans := _lone_value(source, kind, at, end, syntax))):
                return
        if kind in SECRETS and spans:  # Each of a list, such as `password1`, may be a label for all the rest.
            if (place := (start, kind_of_key(""), syntax, margin.pattern, depth)) in source.already_read:
                return
            source.already_read.add(place)
        if kind and spans:
            yield from ((kind, span) for span in spans)
        idle, has_values = 0 if spans else idle + 1, has_values or bool(spans)
        start = source.line_end(end, _LONGEST_LINE) + 1


def in_element(source: Source, kind: Kind, start: int) -> list[Span]:
    """The value in the XML element whose opening tag ends at `start`."""
    element = source.match(_ELEMENT, start, _LONGEST_LINE)
    is_closed = source.text[element.end() : source.ahead(element.end(), 2)] == "</"
    return judged(kind, source.text, *element.span(element.lastgroup or 0), Syntax.QUOTED) if is_closed else []


def _lone_value(source: Source, kind: Kind, start: int, end: int, syntax: Syntax) -> list[Span]:
    text = source.text
    if kind in SECRETS:
        return scalar(source, kind, start, syntax) if _LONE_WORD.fullmatch(text, start, end) else []
    spans = scalar(source, kind, start, Syntax.SETTING, Syntax.ARGUMENT)
    return spans if spans and (QUOTE.match(text, start, end) or not text[spans[-1].end : end].strip()) else []


def parts_of(kind: Kind) -> KindOfKey:
    return partial(kind_of_part, kind)
