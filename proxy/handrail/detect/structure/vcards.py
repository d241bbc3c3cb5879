"""Reads the lines of a vCard."""

import re

from handrail.detect.rules import Found, Reader, Span
from handrail.detect.source import Source
from handrail.detect.structure.margins import Margin
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import ENTITIES, judged
from handrail.detect.structure.vocabulary import Kind

# A property's kind, and how many of its components hold the value. The others are titles, towns and countries.
_PROPERTIES = {
    "FN": (Kind.PERSON, 1),
    "N": (Kind.PERSON, 3),
    "TEL": (Kind.PHONE, 1),
    "BDAY": (Kind.BIRTH, 1),
    "ADR": (Kind.STREET, 3),
    "LABEL": (Kind.ADDRESS, 1),
}
_NAMES = "|".join(_PROPERTIES)
_PARAMETER = r""";[A-Za-z0-9-]+(?:=(?:\\?"[^"\n]*"|[\w,.-]+))?"""
_NAME = re.compile("[A-Za-z]+")
_COMPONENT = re.compile(r"(?:\\.|[^;\\])*")
_PIECE = re.compile(r"(?:(?!\\+[nN])[^\n])+")
_LABEL = re.compile(r'LABEL="([^"]*)"')
_GROUP = re.compile(r"\s*(?:[\w-]+\.)?")


def _read(source: Source, anchor: int, after: int) -> Found:
    if source.before(anchor, 2) == "\\n":
        source = source.unescaped
    text, line_start = source.text, source.line_start(anchor)
    margin = Margin(text[line_start:after])
    if not _GROUP.fullmatch(text, min(anchor, margin.end(text, line_start, after)), anchor):
        return Found()
    name = _NAME.match(text, anchor)
    assert name
    kind, count = _PROPERTIES[name[0].upper()]
    end = source.line_end(after, 1024)
    if text[line_start] != " " and kind is Kind.STREET and text[end : source.ahead(end, 2)] == "\n ":
        end = source.line_end(end + 1, 1024)
    if (name[0].upper() == "N" and ";" not in text[after:end]) or text[after : after + 1] == " ":
        return Found()
    values = [label.span(1) for label in _LABEL.finditer(text, anchor, after)]
    for _ in range(count):
        if after < end and (component := _COMPONENT.match(text, after, end)):
            values.append(component.span())
            after = component.end() + 1
    is_encoded = "QUOTED-PRINTABLE" in text[anchor:after].upper()
    return Found([span for value in values for span in _spans(kind, text, *value, is_encoded)])


def _spans(kind: Kind, text: str, start: int, end: int, is_encoded: bool) -> list[Span]:
    value = text[start:end].rstrip()
    if is_encoded and "=" in value:
        return [Span(start, start + len(value), ENTITIES[kind])]
    if kind is Kind.STREET or (kind is Kind.ADDRESS and "\\" in value):  # Its place in the line leaves no doubt.
        has_placeholder = value.startswith(("[", "{", "$", "<", "%"))
        pieces = () if has_placeholder else _PIECE.finditer(re.sub(r"\\[nN]", "\n\n", value).replace("\r", "\n"))
        return [Span(start + piece.start(), start + piece.end(), ENTITIES[kind]) for piece in pieces]
    return judged(kind, text, start, end, Syntax.CELL)


READER = Reader(rf"(?:{_NAMES}|\b(?:{_NAMES.lower()}))(?:{_PARAMETER})*:", _read)
