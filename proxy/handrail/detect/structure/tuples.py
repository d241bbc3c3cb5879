"""Reads tables whose rows are tuples: SQL inserts and dumps, and lists of lists under a list of headers."""

import re
from collections.abc import Iterator

from handrail.detect.rules import Found, Reader, Span
from handrail.detect.source import ANY_LENGTH, Source
from handrail.detect.structure.columns import Cell, Columns
from handrail.detect.structure.literals import CLOSERS, OPENERS, Token, tokens
from handrail.detect.structure.margins import BETWEEN_LINES, Margin

_VALUES = rf"\){BETWEEN_LINES}*(?i:values){BETWEEN_LINES}*\("
_WITHOUT_COLUMNS = r"\b(?i:insert into [^\s(]+ values\s*)\("
_COPY = r"\) FROM stdin;\r?\n"
# The first row of strings, or a list that is called the columns, and then the rows.
_LISTS = r"""["'\n]\s*[\])],\s*(?:["'\n](?:rows|data|values|records|results?)["'\n]: ?\[\s*)?[\[(]"""

_DEFINITION = re.compile(r"""(?:^|,)\s*(?!(?i:primary|unique|key|constraint|foreign|index|check)\b)["`\[]?(\w+)""")
_NAME = re.compile(r"[^\W\d](?:[\w'’. /°-]*\w)?")
_QUOTED_NAME = re.compile(r"""\s*\\?["'\n][^\W\d][\w '’/().-]*(?:\\?["'\n]\s*)?\Z""")
_HAS_STRINGS = re.compile(r"""["'\n],\s*\\?["'\n][^"'\n]*\Z""")
_ANOTHER_INSERT = re.compile(r"(?i:insert into (\S+) values)\s*")


def _read(source: Source, anchor: int, after: int) -> Found:
    if source.text[anchor] in "\"'\n" and not _HAS_STRINGS.search(source.before(anchor, 80)):
        return Found()
    source = source.unescaped_at(anchor, after)
    text, before = source.text, source.before(anchor)
    margin = Margin(text[source.line_start(anchor) : after], is_list=False)
    before = "\n".join(map(margin.removed_from, before.split("\n")))
    table, in_json = "", False
    if text[anchor] == ")":
        listed = before[before.rfind("(") + 1 :].split(",")
    elif text[anchor] in "iI":
        table = text[anchor:after].split()[2]
        listed = _defined_columns(before, table)
    else:
        in_json = text[anchor] == "\n" and text[after - 1] == "["
        opener = max(before.rfind("["), before.rfind("("))
        listed = before[opener + 1 :].split(",") if opener >= 0 else []
        if not all(_QUOTED_NAME.match(each) for each in listed):
            return Found()
    columns = Columns([name[0] if (name := _NAME.search(each)) and len(each) < 100 else "" for each in listed])
    if not columns.labelled:
        return Found()
    rows = _copied_rows(source, after) if text[after - 1] == "\n" else _rows(source, after - 1, table, in_json, margin)
    spans: list[Span] = []
    resume = 0
    for cells in rows:
        if len(cells) != columns.count:
            break
        spans += columns.spans(text, cells)
        resume = max(resume, *(end for _, end in cells))
    return Found(spans, resume)


def _defined_columns(before: str, table: str) -> list[str]:
    """The columns of the CREATE TABLE that a dump has before the rows."""
    name = re.escape(table.strip('`"[]'))
    created = re.search(rf"""(?is:create table (?:if not exists )?[`"\[]?{name}[`"\]]?\s*\((.*?)\)[^()]*;)""", before)
    return _DEFINITION.findall(re.sub(r"\([^()]*\)|'[^']*'", "", created[1])) if created else []


def _rows(source: Source, start: int, table: str, in_json: bool, margin: Margin) -> Iterator[list[Cell]]:
    text, depth = source.text, 0
    cells: list[Cell] = []
    inside: list[Token] = []
    for token in tokens(source, start, in_json=in_json, margin=margin.pattern.pattern):
        if depth == 1 and token.mark in (",", *CLOSERS):
            cells.append(_value_of(text, inside))
            inside = []
        elif depth:
            inside.append(token)
        elif token.mark not in (",", *OPENERS):
            following = _ANOTHER_INSERT.fullmatch(text, token.start, token.end)
            if not table or not (token.mark == ";" or (following and following[1] == table)):
                return
        depth += (token.mark in OPENERS) - (token.mark in CLOSERS)
        if depth == 0 and cells:
            yield cells
            cells = []
        elif depth > 8 or len(inside) > 256:
            return


def _value_of(text: str, inside: list[Token]) -> Cell:
    """A cell's first string, as in `DATE '1985-03-02'`. Without one, a cell counts only if it has a number."""
    if quoted := next((token for token in inside if token.is_quoted), None):
        return quoted.start, quoted.end
    if inside and any(map(str.isdigit, text[inside[0].start : inside[-1].end][:32])):
        return inside[0].start, inside[-1].end
    return 0, 0


def _copied_rows(source: Source, start: int) -> Iterator[list[Cell]]:
    while source.ahead(start, 1) > start:
        end = source.line_end(start, ANY_LENGTH)
        cells = []
        for cell in source.text[start:end].split("\t"):
            cells.append((start, start + len(cell)))
            start += len(cell) + 1
        yield cells


READER = Reader(f"{_VALUES}|{_WITHOUT_COLUMNS}|{_COPY}|{_LISTS}", _read)
