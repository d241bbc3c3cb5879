"""Reads tables that have a row a line: CSV with any usual separator, markdown, and what databases print."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from handrail.detect.rules import Found, Reader, Span
from handrail.detect.source import ANY_LENGTH, Source
from handrail.detect.structure.anchors import may_head_column
from handrail.detect.structure.columns import Cell, Columns
from handrail.detect.structure.margins import Margin
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.vocabulary import ALPHABETS, CJK, is_label

_SEPARATORS = "|│┃\t;,，"
_WORD = rf"""(?:(?:[{ALPHABETS}0-9_.'’/()#%*`"?&€$°º\[\]-]|\\")+)"""
# Few words, so that a stream does not wait for the end of a sentence.
_HEADER = rf"(?:{_WORD}(?: {_WORD}){{0,5}})?(?:[{CJK}・]{{1,10}}(?:{_WORD}(?:[{CJK}]{{1,6}}\)?)?)?)?"
_GAP = r"(?: *(?:[|│┃\t;]|\\+t) *|[,，]|  +)"
_LOOSE_GAP = ", +"
_LINE_END = r" *(?:\r*\n|\\+[rn])"

_STRAY_LINES = 2  # Empty rows, or "…" where rows were left out.
_SHORT_LINE = 80
_LINES_IN_CELL = 32
_RULE = re.compile(r"[\s|:+=─━│┼├┤╞╪╡═┡╇┩-]*[=─━═-]{2}[\s|:+=─━│┼├┤╞╪╡═┡╇┩-]*")
_JSON_AGAIN = re.compile(r"\s*[}\]][\s}\],]*|: ?")
_NOT_A_HEADER = re.compile(
    r"=|[{}]|/\*|#define|INSERT INTO|\);\s*$|\t\w+;$"
    r"|^(?:import|from|def|return|class|select|SELECT|for|if|with|yield|assert) "
)
_SEPARATOR = re.compile(f"[{_SEPARATORS}]|  ")
_INTRODUCTION = re.compile(r".*(?:: |：)")
_WORDS = re.compile(r"\S+")
_ALIGNED = re.compile(r"\S+(?: \S+)*")
_CELLS = {
    separator: re.compile(
        rf"""[ ]*(?:"((?:[^"]|"")*+)"|'((?:[^'\n]|'')*+)')[ \r]*(?=[{separator}]|\Z)|((?:\\\||[^{separator}])*)"""
    )
    for separator in _SEPARATORS
}


def reader(labels: str) -> Reader:
    rest = rf"""(?:[ (/"*`-]{_WORD}?(?: {_WORD}){{0,2}}|[(]?[{CJK}]{{1,8}}{_WORD}?|\\"|[._](?:[a-z]{{1,8}}|\d))?"""
    return Reader(
        labels,
        _read,
        f"{rest}(?:{_GAP}{_HEADER}|{_LOOSE_GAP}(?:{_WORD}(?: {_WORD}){{0,3}}|[{CJK}]{{1,10}}))*{_LINE_END}",
        may_head_column,
    )


class _Table:
    def __init__(self, text: str, start: int, end: int) -> None:
        self.margin = Margin(text[start:end], is_list=False)
        start = self.margin.end(text, start, end)
        if introduction := _INTRODUCTION.match(text, start, end):
            start = introduction.end()
        header = text[start:end]
        counts = {separator: header.count(separator) for separator in _SEPARATORS}
        self.separator = max(counts, key=counts.__getitem__) if any(counts.values()) else ""
        if self.separator:
            cells = self.cells(text, start, end)
        else:  # A data frame's headers are single words, and stand right of its index.
            pattern = _WORDS if header.startswith("  ") and "_" in header else _ALIGNED
            cells = [match.span() for match in pattern.finditer(text, start, end)]
        self._edges = [(low - start, high - start) for low, high in cells]
        headers = [text[low:high].strip() for low, high in cells]
        # After ", " the line may be a sentence or a list of variables, so there a value must show that it is none.
        is_loose = self.separator in (",", ";") and (f"{self.separator} " in header or "\t" in header)
        self.syntax = Syntax.SETTING if is_loose else Syntax.CELL if self.separator else Syntax.ARGUMENT
        is_code = header.count("(") != header.count(")") or (is_loose and not headers[-1])
        count = sum(map(bool, headers))
        self.columns = Columns([] if is_code or count < 2 else headers)
        if (is_loose or not self.separator) and self.columns.known < 1 + (is_loose or count == 2):
            self.columns.keep_numbers_only()
        self.filled = sum(low < high for low, high in cells)
        # As `bob,reset_password` is, or a line that starts with a time.
        self.may_be_data = not self.columns.known or any(each[:1].isdigit() for each in headers)
        self.needs_rule = count == 2 and " | " in header  # Without one, the labels are in the first column.

    def may_be_ragged(self, count: int, is_proven: bool) -> bool:
        """Whether a line with too few or too many cells is a row all the same."""
        return count > 1 and (is_proven or self.syntax is Syntax.CELL) and 2 * count >= self.columns.count

    def cells(self, text: str, start: int, end: int) -> list[Cell]:
        line = text[start:end]
        if not self.separator:
            return self._aligned_cells(line, start)
        separator = "│" if self.separator == "┃" and "┃" not in line else self.separator
        if '"' not in line and "\\|" not in line and not line.lstrip().startswith("'") and f"{separator}'" not in line:
            lengths = [len(piece) + 1 for piece in line.split(separator)]
            cells = [(low, high - 1) for low, high in pairwise(accumulate(lengths, initial=start))]
        else:
            cells = []
            while start <= end and (cell := _CELLS[separator].match(text, start, end)):
                cells.append(cell.span(cell.lastindex or 0))
                start = cell.end() + 1
        return [_undecorated(text, *cell) for cell in cells] if separator == "|" and re.search("[*`+]", line) else cells

    def _aligned_cells(self, line: str, start: int) -> list[Cell]:
        """The cells of a row whose columns are lined up with spaces, to the left or to the right."""
        edges, padded = self._edges, line.rstrip().ljust(self._edges[-1][1] + 1)
        cells = [match.span() for match in _ALIGNED.finditer(line)]
        has_index = edges[0][0] > 0 and line[:1].isdigit()
        if len(cells) - has_index == len(edges):
            cells = cells[has_index:]
        elif all(padded[high] == " " and padded[high - 1] != " " for _, high in edges):
            cells = list(pairwise([len(line.split(" ")[0]), *(high for _, high in edges)]))
        elif len(cells) > 1 and all(padded[low - 1] == " " for low, _ in edges[1:]):
            cells = list(pairwise([0, *(min(low, len(line)) for low, _ in edges[1:]), len(line)]))
        else:
            cells = []
        return [(start + low, start + high) for low, high in cells]


def _undecorated(text: str, start: int, end: int) -> Cell:
    """A cell without markdown's emphasis, or the plus with which psql continues it on the next line."""
    cell = text[start:end].strip()
    start = text.find(cell, start, end)
    for mark in ("**", "`"):
        if cell.startswith(mark) and cell.endswith(mark):
            return start + len(mark), start + len(cell) - len(mark)
    return start, start + len(cell) - (text[end - 1 : end] == "+")


def _read(source: Source, anchor: int, after: int) -> Found:
    given = source
    if source.text[after - 1] != "\n":
        source = source.unescaped
    text = source.text
    line_start = source.line_start(anchor)
    if source is not given:  # The table is in a string, which may be in single quotes.
        line_start = max(line_start, text.rfind("'", line_start, anchor) + 1)
    header = text[line_start:after].strip(" \t\r\n,")
    if not _SEPARATOR.search(header) or _NOT_A_HEADER.search(header):
        return Found()
    table = _Table(text, line_start, after - 1)
    if table.columns.labelled and table.may_be_data and _follows_rows(source, table, anchor):
        return Found()
    spans: list[Span] = []
    start, resume, strays, is_proven = after, 0, 0, False
    while table.columns.labelled and strays <= _STRAY_LINES and source.ahead(start, 1) > start:
        if strays and table.separator not in text[start : source.line_end(start)]:
            strays += 1 if source.line_end(start) - start < _SHORT_LINE else _STRAY_LINES
            start = source.line_end(start) + 1
            continue
        end = _row_end(source, table, start)
        low = table.margin.end(text, start, end)
        cells = table.cells(text, low, end)
        if _JSON_AGAIN.fullmatch(text, low, end):
            break
        if _RULE.fullmatch(text, low, end) and not strays:
            strays, table.needs_rule = 0 if is_proven else 1, False
        elif table.needs_rule:
            break
        elif len(cells) == table.columns.count or (not strays and table.may_be_ragged(len(cells), is_proven)):
            found = table.columns.spans(text, cells, table.syntax)
            if _is_header(text, cells):
                break
            spans += found
            resume, strays, is_proven = end, 0, True
        else:
            strays += 1
        start = end + 1
    return Found(spans, resume)


def _follows_rows(source: Source, table: _Table, anchor: int) -> bool:
    """Whether the two lines above have as many cells, all filled. One such line could be a title, or a header's top."""
    *above, _ = source.before(anchor).rsplit("\n", 3)
    rows = [table.cells(line, table.margin.end(line, 0, len(line)), len(line)) for line in above[-2:]]
    filled = [sum(low < high for low, high in row) for row in rows if len(row) == table.columns.count]
    return filled == [table.filled] * 2 and not _RULE.fullmatch(above[-1])


def _row_end(source: Source, table: _Table, start: int) -> int:
    """The end of a row. A quoted cell may go on over more lines."""
    first = end = source.line_end(start, ANY_LENGTH)
    quotes = source.text.count('"', start, end)
    if quotes % 2 == 0 or not re.search(f'(?:^|[{table.separator or " "}]) ?"', source.text[start:end]):
        return end
    for _ in range(_LINES_IN_CELL):
        if source.ahead(end, 2) <= end + 1:
            break
        start, end = end + 1, source.line_end(end + 1, ANY_LENGTH)
        if source.text.count('"', start, end) % 2:
            return end
    return first


def _is_header(text: str, cells: Sequence[Cell]) -> bool:
    """Whether a row starts another table. Its own anchor then reads that."""
    words = [text[low:high].strip() for low, high in cells if high - low < 32]
    return not any(word[:1].isdigit() for word in words) and sum(is_label(word) for word in words if word) > 1
