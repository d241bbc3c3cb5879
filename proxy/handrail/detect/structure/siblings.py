"""Whether the record around a bare `name` is a person's."""

import re

from handrail.detect.source import Source
from handrail.detect.structure.margins import Margin
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import judged
from handrail.detect.structure.vocabulary import Kind, is_about_person, is_label, kind_of

_REACH = 1500
_BRACE = re.compile("[{}]")
_NO_BRACE = re.compile("[^{}]*")
_LABEL = re.compile(
    r"""(?<![\w.-])(?:((?:[^\W\d][\w'’.-]*+ ){0,3}[^\W\d][\w'’.-]*+)(?:\\*["']|\n|\*\*)?[ \t]*[:=：|]|<(\w+)>)"""
)
_VALUE = re.compile(r"""[\s"'\\*]*+([^\n"'<]*)""")
_INDENT = re.compile(r"[ \t]*(?P<item>- +)?")
_BREAK = re.compile(r"\s*$|---|-\[ RECORD|\*{5}|\[[\w .]+\]\s*$|```")
_GROUPS = frozenset({"contact", "contacts", "contact_info", "contactInfo"})


def is_in_persons_record(source: Source, label: str, anchor: int, after: int, *, in_json: bool) -> bool:
    """`anchor` is in the name's label, and `after` is past its value. The same label again starts another record."""
    again = re.compile(rf"(?<!\w){re.escape(label.rpartition(' ')[2])}\W{{0,3}}[:=：|]")
    before = source.before(anchor, _REACH)
    head = _back_to_brace(before)
    if in_json or len(head) < len(before):
        record = f"{again.split(head)[-1]}\n{again.split(_on_to_brace(source, after), 1)[0]}"
    else:
        record = _block(source, anchor, before, again)
    kinds = []
    for match in _LABEL.finditer(record):
        label = match[1] or match[2]
        if kind := kind_of(label):
            value = _VALUE.match(record, match.end())
            assert value
            if kind is Kind.ADDRESS and (value[1].startswith("{") or judged(kind, record, *value.span(1), Syntax.CELL)):
                return True
            if kind is Kind.PERSON and "/" in value[1]:  # A repository's `full_name`.
                continue
            # A package's `author_email` says nothing about its name.
            is_own = kind is not Kind.DETAIL or is_label(label) or " " in label
            kinds.append(Kind.DETAIL if label in _GROUPS else kind if is_own else None)
    return is_about_person(kinds)


def _back_to_brace(before: str) -> str:
    """The text since the object opened, without the objects inside it."""
    pieces, depth, end = [], 0, len(before)
    for brace in reversed(list(_BRACE.finditer(before))):
        if depth == 0:
            pieces.append(before[brace.end() : end])
        depth += 1 if brace[0] == "}" else -1
        end = brace.end()
        if depth < 0:
            return "".join(reversed(pieces))
    return before


def _on_to_brace(source: Source, start: int) -> str:
    pieces, depth, limit = [], 0, start + _REACH
    while depth >= 0 and start < limit:
        end = source.match(_NO_BRACE, start, limit - start).end()
        if depth == 0:
            pieces.append(source.text[start : min(end + 1, limit)])
        if end >= min(limit, len(source.text)):
            break
        depth += 1 if source.text[end] == "{" else -1
        start = end + 1
    return "".join(pieces)


def _block(source: Source, anchor: int, before: str, again: re.Pattern[str]) -> str:
    """The lines around the anchor's that are indented as it is, up to the next record."""
    text = source.text
    *earlier, head = before.split("\n")
    end = source.line_end(anchor, _REACH)
    own = head + text[anchor:end]
    margin = Margin(own)

    def indent(line: str) -> tuple[int, bool]:
        """The depth of a line, and whether it starts an item. A break between records has no depth."""
        match = _INDENT.match(line, start := margin.end(line, 0, len(line)))
        assert match
        return -1 if _BREAK.match(line, start) else match.end() - start, bool(match["item"])

    depth, is_item = indent(own)
    lines = [again.split(head)[-1], *again.split(text[anchor:end], 2)[:2]]
    for line in reversed(earlier):
        its_depth, starts_item = indent(line)
        if its_depth < depth or (is_item and not starts_item) or (its_depth == depth and again.search(line)):
            break
        if its_depth == depth:
            lines.append(line)
            if starts_item and not is_item:
                break
    while end - anchor < _REACH and source.ahead(end, 2) > end + 1:
        start, end = end + 1, source.line_end(end + 1, _REACH)
        its_depth, starts_item = indent(line := text[start:end])
        if its_depth < depth or (its_depth == depth and ((starts_item and not is_item) or again.search(line))):
            break
        if its_depth == depth:
            lines.append(line)
    return "\n".join(lines)
