"""Reads HTML tables."""

import re

from handrail.detect.rules import Found, Reader, Span
from handrail.detect.source import Source
from handrail.detect.structure.columns import Columns

_CELL = re.compile(r"<t[hd]\b[^<>]*>(?:\s*<(?!/t[hd])[^<>]*>)*([^<]*)", re.IGNORECASE)
# It runs on to the end of a text that is cut short.
_ROW = re.compile(r"(?:[^<]|<(?!/t(?:r|able)>))*+(?P<end></t(?:r|able)>)?", re.IGNORECASE)


def _read(source: Source, anchor: int, after: int) -> Found:
    text = source.text
    header = re.split(r"<tr\b", source.before(anchor), flags=re.IGNORECASE)[-1]
    columns = Columns([cell.strip() for cell in _CELL.findall(header)])
    spans: list[Span] = []
    while columns.labelled and (row := source.match(_ROW, after))["end"] and len(row["end"]) == len("</tr>"):
        cells = [cell.span(1) for cell in _CELL.finditer(text, *row.span())]
        if len(cells) != columns.count:
            break
        spans += columns.spans(text, cells)
        after = row.end()
    return Found(spans, after)


READER = Reader(r"(?i:</th>\s*</tr>)", _read)
