"""Reads a Kubernetes Secret, whose every entry is one, whatever its name."""

import re

from handrail.detect.rules import Found, Reader, Span
from handrail.detect.source import Source
from handrail.detect.structure.margins import BETWEEN_LINES, Margin
from handrail.detect.structure.secret_values import is_reference
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import judged
from handrail.detect.structure.vocabulary import Kind

_Q = r"""(?:\\?["']|\n)?"""
_KIND = re.compile(rf"\bkind{_Q}: ?{_Q}(\w+)")
_ENTRY = re.compile(rf"""[\w.-]{_Q}: ?{_Q}([^\s"',}}\\]+)(?=[\s"',}}\\]|\Z)""")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}")
_IN_BRACES = re.compile(r"[^{}]*")
_LONGEST = 1 << 20  # As Kubernetes has it.


def _read(source: Source, anchor: int, after: int) -> Found:
    source = source.unescaped_at(anchor, after)
    text = source.text
    document = source.before(anchor).rpartition("\n---")[2]
    # kubectl sorts the keys, so that the kind follows the data.
    is_sorted = re.search(rf"apiVersion{_Q}: ?{_Q}v1(?:{BETWEEN_LINES}|[\"',])*+\Z", document[-160:])
    if not is_sorted and _KIND.findall(document)[-1:] != ["Secret"]:
        return Found()
    end = (
        source.match(_IN_BRACES, after, _LONGEST).end() if text[after - 1] == "{" else _block_end(source, anchor, after)
    )
    if is_sorted and _KIND.findall(text, end, source.ahead(end, 80))[:1] != ["Secret"]:
        return Found((), end)
    spans: list[Span] = []
    for entry in _ENTRY.finditer(text, after, end):
        if text[anchor] == "s":
            spans += judged(Kind.SECRET, text, *entry.span(1), Syntax.QUOTED)
        elif _BASE64.fullmatch(entry[1]) and not is_reference(entry[1]):
            spans.append(Span(*entry.span(1), "SECRET"))
    return Found(spans, end)


def _block_end(source: Source, anchor: int, start: int) -> int:
    """The end of the lines that are indented under the anchor's."""
    text, line_start = source.text, source.line_start(anchor)
    margin = Margin(text[line_start:start])
    depth = anchor - margin.end(text, line_start, anchor)
    while source.ahead(start, 1) > start:
        end = source.line_end(start, _LONGEST)
        line = text[margin.end(text, start, end) : end]
        if line.strip() and len(line) - len(line.lstrip()) <= depth:
            break
        start = end + 1
    return min(start, len(text))


READER = Reader(rf"(?:data|stringData){_Q}: ?(?:\{{|\r?\n|\\+n)", _read)
