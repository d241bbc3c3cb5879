"""Reads a value that follows its label: `name: value`, `<name>value` or `name("value")`."""

import re
from collections.abc import Iterable

from handrail.detect.rules import Found, Reader, Span
from handrail.detect.source import Source
from handrail.detect.structure.anchors import is_frequent
from handrail.detect.structure.joints import (
    AFTER_FREQUENT_LABEL,
    AFTER_LABEL,
    BARE_NAME,
    LONGEST_LABEL,
    joint_of,
    label_ending_at,
)
from handrail.detect.structure.margins import Margin
from handrail.detect.structure.nested import in_brackets, in_element, on_next_lines, parts_of
from handrail.detect.structure.scalars import QUOTE, json_string, scalar
from handrail.detect.structure.sentences import in_sentence
from handrail.detect.structure.siblings import is_in_persons_record
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import judged
from handrail.detect.structure.vocabulary import SECRETS, Kind, is_label, kind_of

_VALUE_FIRST = re.compile(
    r"""\b[vV]alue["'\n]?[:=] ?["'\n]?(?P<value>[^\s"',]+)["'\n]?,?(?:\s|\d+[\t→]|\n[+-]  )+["'\n]?"""
    r"""(?:[nN]ame|[kK]ey)["'\n]?[:=] ?["'\n]?(?P<label>[\w.-]+)""",
    re.ASCII,
)

_BLANKS = re.compile(r"(?:[ \t]|\*\*(?=[\s\w`]|\Z)|\*\Z)*")
# What may stand between the joint and a string: `: str = `, or `SecretStr(`.
_TYPE = re.compile(r"""&?(?:'static )?[\w.\[\]| ?]{1,32}(?<![ =]) ?= ?(?:\w+\((?:default=)?)?(?=["'`])""")
_WRAPPER = re.compile(
    r"""!!str |(?:new )?(?:\[\]byte|SecretStr|Secret|String::from|Some|str|bytes|Buffer\.from)\((?=["'])"""
)
_BLOCK_SCALAR = re.compile(r"[|>][+-]?\s*")
_LINE_END = re.compile(r"[(\\]?\s*")
_ENVIRONMENT = re.compile(r"(?:[A-Z][A-Z0-9_]*|--?[\w.-]+|[\w-]+(?:\.[\w-]+){2,})")
_IN_CALL = re.compile(r"^\s+\w*\Z|\([^)]*\Z|, \w*\Z")
_STATEMENT = re.compile(r"\b(?:if|elif|def|for|while|with|case|class|lambda) |\w\(")
_MINIFIED = re.compile(r"\)\{|\}\)|[a-z]&&|;\w+\(|\},?[a-z]|,this\.|,\w+:[!\w].*,\w+:")
_CELLS = re.compile(r"\S[|;,\t]\S")
_TEMPLATE_START = re.compile(r"\{\{|\[[A-Z][A-Z0-9_]*_[0-9a-f]{8,}\]")
_COMPARISON = ("==", "!=")
# The second line of an address.
_TOWN = re.compile(
    r"[ \t]*(?:[A-Z][\w .'-]+,? [A-Z]{2} \d{5}(?:-\d{4})?"
    r"|\d{4,5}(?: ?[A-Z]{2})? [A-ZÀ-Ž][^\W\d]+(?:[ -][^\W\d]+){0,3})\s*"
)


def readers(labels: str) -> list[Reader]:
    return [
        Reader(labels, _read, AFTER_LABEL, lambda label: not is_frequent(label)),
        Reader(labels, _read, AFTER_FREQUENT_LABEL, is_frequent),
        Reader(BARE_NAME, _read),
        Reader(_VALUE_FIRST.pattern, _read_value_first),
    ]


def _read(source: Source, start: int, end: int) -> Found:
    if source.text[start:end] in ("pass\n", "pass\r\n", "PASS:") and source.before(start, 1) in " \t\n":
        return Found()  # A statement, or a test's result.
    form, length, with_tail = joint_of(source.text[start:end])
    end = start + with_tail
    source = source.unescaped_at(start, end)
    if form == "spaced":
        return Found(in_sentence(source, start, start + length))
    label = label_ending_at(source, start, start + length)
    kind = kind_of(label)
    if kind is None:
        return Found()
    tail = source.text[start + length : end]
    if ")" in tail and form == "assigned" and "(" not in label[1:].replace("(self", ""):  # The end of a signature.
        return Found()
    found = list(_values(source, kind, form, label, start, tail, end))
    if any(own is Kind.NAME for own, _ in found):
        in_json = tail.startswith("\n") and form == "assigned"
        if form in ("sibling", "heading") or not is_in_persons_record(
            source, label, start, found[-1][1].end, in_json=in_json
        ):
            found = [(own, span) for own, span in found if own is not Kind.NAME]
    is_one_secret = len(found) == 1 and kind in SECRETS
    return Found([span for _, span in found], found[0][1].end if is_one_secret else 0)


def _read_value_first(source: Source, start: int, end: int) -> Found:
    """Reads an entry that has its `value` before its `name`."""
    entry = _VALUE_FIRST.fullmatch(source.text, start, end)
    kind = kind_of(entry["label"]) if entry else None
    has_own_name = re.search(r"(?i:name|key)\W[^{}<>]*\Z", source.before(start, 80).rpartition("- ")[2])
    if not (entry and kind) or kind not in SECRETS or has_own_name:
        return Found()
    return Found(judged(kind, source.text, *entry.span("value"), Syntax.QUOTED))


def _values(
    source: Source, kind: Kind, form: str, label: str, anchor: int, tail: str, start: int
) -> Iterable[tuple[Kind, Span]]:
    text = source.text
    if form == "element" or (form == "sibling" and tail.endswith(">")):
        end = source.line_end(start)
        if not text[start:end].strip() and (
            nested := list(on_next_lines(source, anchor, end + 1, parts_of(kind), Syntax.LOOSE))
        ):
            return nested
        return [(kind, span) for span in in_element(source, kind, start)]
    if form == "argument":
        return [(kind, span) for span in _argument(source, kind, anchor, label, tail, start)]
    if form == "listed":  # An option and its value, as two strings of a JSON list.
        is_option = label.startswith("--") and kind in SECRETS
        spans = judged(kind, text, start, source.line_end(start), Syntax.QUOTED) if is_option else []
        return [(kind, span) for span in spans]
    if form == "row":
        return [(kind, span) for span in _row(source, kind, label, anchor, start)]
    if form == "block":
        return on_next_lines(source, anchor, source.line_end(start) + 1, parts_of(kind), Syntax.LOOSE)
    if form == "heading":
        line = text[source.line_start(anchor) : start]
        if "-----" in line:  # A private key, which has a rule of its own.
            return ()
        is_alone = (
            "form-data" in line
            if '"' in tail
            else (kind in SECRETS or is_label(line)) and not _CELLS.search(Margin(line).removed_from(line))
        )
        return on_next_lines(source, anchor, start, parts_of(kind), Syntax.LOOSE) if is_alone else ()
    return _assigned(source, kind, label, anchor, tail, start)


def _assigned(
    source: Source, kind: Kind, label: str, anchor: int, tail: str, after: int
) -> Iterable[tuple[Kind, Span]]:
    text, start = source.text, source.match(_BLANKS, after).end()
    in_json = tail.startswith("\n")
    if in_json and text[start : start + 1] == "\n":
        end = json_string(source, start + 1, 6 if kind in (Kind.STREET, Kind.ADDRESS) else 1)
        return [(kind, span) for span in judged(kind, text, start + 1, end, Syntax.QUOTED)]
    end = source.line_end(start)
    is_equals = tail.endswith("=")
    is_tight = is_equals and start == after and tail[-2:-1] != " "
    if text[start:end].startswith(("[", "{")) and not _TEMPLATE_START.match(text, start, end):
        nested = list(in_brackets(source, start, parts_of(kind), in_json=in_json))
        if nested or in_json or kind not in SECRETS:
            return nested
    if _BLOCK_SCALAR.fullmatch(text, start, end):
        return on_next_lines(source, anchor, end + 1, parts_of(kind), Syntax.SETTING)
    if _LINE_END.fullmatch(text, start, end):
        line, following_end = text[source.line_start(anchor) : start], source.line_end(end + 1)
        following = text[Margin(line).end(text, end + 1, following_end) : following_end].strip()
        is_statement = _STATEMENT.search(line[-200:]) and kind not in SECRETS
        is_continued = QUOTE.match(following) if is_equals else not is_statement
        return on_next_lines(source, anchor, end + 1, parts_of(kind), Syntax.LOOSE) if is_continued else ()
    if start == after and text[start] in "-=" and "${" in source.before(anchor, LONGEST_LABEL):  # ${NAME:-default}
        closing = text.find("}", start, end)
        return [(kind, span) for span in judged(kind, text, start + 1, max(start, closing), Syntax.ENVIRONMENT)]
    if skipped := (None if is_equals else _TYPE.match(text, start, end)) or _WRAPPER.match(text, start, end):
        start = skipped.end()
    is_code = tail.endswith(_COMPARISON) or _MINIFIED.search(source.before(anchor, 100).rpartition("\n")[2])
    if is_code and start == after and not QUOTE.match(text, start, end):
        return ()
    spans = scalar(source, kind, start, _syntax(source, label, anchor, is_tight, is_equals))
    if spans and kind in (Kind.STREET, Kind.ADDRESS) and not text[spans[-1].end : end].strip(", \r"):
        following_end = source.line_end(end + 1, 80)
        if _TOWN.fullmatch(text, end + 1, following_end):
            spans += judged(Kind.STREET, text, end + 1, following_end, Syntax.CELL)
    return [(kind, span) for span in spans]


def _syntax(source: Source, label: str, anchor: int, is_tight: bool, is_equals: bool) -> Syntax:
    """How a bare value is written, going by what stands before its label."""
    line = source.text[source.line_start(anchor) : anchor][-200:]
    before = Margin(line).removed_from(line)
    name = label.rpartition(" ")[2]
    if is_tight:
        if re.match(r"(?:\w|this)\.", name):
            return Syntax.LOOSE
        is_argument = (_IN_CALL.search(before) or "(" in name) and not name.startswith("--")
        return Syntax.LOOSE if is_argument and not _ENVIRONMENT.fullmatch(name) else Syntax.ENVIRONMENT
    is_code = is_equals and (" " in before or "\t" in before or name.startswith(("self.", "this.")))
    return Syntax.LOOSE if is_code and not name.isupper() else Syntax.SETTING


def _argument(source: Source, kind: Kind, anchor: int, label: str, tail: str, after: int) -> list[Span]:
    """The string in `setPassword("…")`, `put("password", "…")` or `env.PASSWORD || "…"`."""
    is_sure = "|" in tail or label.rpartition(".")[2].startswith(("set", "with"))
    opening = after - len(tail) + len(tail.rstrip("\"'`").rstrip("\\"))
    if "," in tail:
        before = (source.before(anchor, 2 * LONGEST_LABEL) + source.text[anchor : after - len(tail)]).removesuffix(
            label
        )
        if not (label.startswith("-") or before.rstrip("\"'\\#").endswith("(")):
            return []
    return scalar(source, kind, opening, Syntax.LOOSE, Syntax.QUOTED if is_sure else Syntax.ARGUMENT)


def _row(source: Source, kind: Kind, label: str, anchor: int, start: int) -> list[Span]:
    """The value in a table that has its labels in the first column."""
    text, end = source.text, source.line_end(start)
    cell, *others = re.split("[|│]", text[start:end].rstrip("|│ \r"))
    start, stop = start + len(cell) - len(cell.lstrip(" `")), start + len(cell.rstrip(" `+"))
    line = text[source.line_start(anchor) : anchor][-200:]
    if re.search(r"\w.*[|│]", Margin(line).removed_from(line)):
        return []
    if kind in SECRETS:
        return [] if others and "." in label else judged(kind, text, start, stop, Syntax.ARGUMENT)
    spans = [] if others else judged(kind, text, start, stop, Syntax.SETTING)
    is_header = spans and text[end + 1 : source.line_end(end + 1, 16)].lstrip("|: 0123456789\t").startswith("--")
    return [] if is_header and kind is not Kind.PHONE else spans
