"""Reads a value that follows its label: `name: value`, `<name>value`, `--name value` or "the name is value"."""

import re
from collections.abc import Iterable
from functools import lru_cache

from handrail.detect.rules import Found, Reader, Span
from handrail.detect.source import Source
from handrail.detect.structure.anchors import is_frequent
from handrail.detect.structure.margins import Margin
from handrail.detect.structure.nested import element_or_scalar, in_brackets, on_next_lines, parts_of
from handrail.detect.structure.scalars import QUOTE, json_string, scalar
from handrail.detect.structure.siblings import is_in_persons_record
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import judged
from handrail.detect.structure.vocabulary import ALPHABETS, CJK, SECRETS, Kind, is_label, kind_of

_QUOTE = r"""\\*["'`]"""
_CLOSE = rf"(?:{_QUOTE}|\n|[\]*.#)]| #|\[\d*\]|%5D){{0,3}}"
# What joins a label to its value. RE2 finds these, and Python tells them apart by their names.
_TAILS = "|".join(
    f"(?P<{name}>{tail})"
    for name, tail in {
        "sibling": r"""(?:</[\w-]+>)?[\s\d,:→+"'\\-]+<?(?:Parameter|Option|[a-z]+[:-])?(?:[vV]alue|VALUE)"""
        r"""(?:["'\\\n]*[ \t]*[:=]|>)|</key>[\s\d→+-]*<string>""",
        "assigned": rf"(?: \d| \{{ get; (?:set; |init; )?\}})?{_CLOSE}[ \t]*(?:[:：】]|[:?!=]?==?|=>|->|<-|→)",
        "element": rf"""(?:{_QUOTE})?(?: [\w:]+={_QUOTE}[\w:]*{_QUOTE})*>""",
        "argument": rf"(?:\(|(?:{_QUOTE})?[)\]]? ?(?:\|\||\?\?|\?:|or) |{_QUOTE} ?,) *{_QUOTE}",
        "block": r'" \{',
        "row": r"[*`]* *[|│]",
        "heading": r'(?:[*`]*|\\?") *(?:\r?\n|\\[rn])',
    }.items()
)
_SPACED = (
    rf"""[*`"']{{0,2}}(?:[.#]| -| #(?: is)?)?[ \t]*(?:{_QUOTE}|[“「]|\(?[A-Za-z_.-]*[0-9!@#$%^&*+]|[A-Za-z]{{16}})"""
)
_REST = rf"[{ALPHABETS}0-9_.-]*(?: (?:for|of|on)(?: [\w.-]+){{2}})?(?:(?: ?\(|\)? |[/'’])[{ALPHABETS}.º°]+){{0,5}}(?:[ (]?[{CJK}]{{1,6}})?"
# How a value starts that is worth a look after a frequent label. Code has too many others.
_LIKELY_VALUE = (
    rf"""[ \t*]*(?:(?:{_QUOTE}|\n|[bu]["'])?(?:[A-Z]|[a-z. ]{{0,4}}[^\x00-\x7f]|[^\s"'(\[]*[0-9]|[a-z]+[A-Z]{{2}}|[a-z]{{1,3}}[A-Z][^a-z])"""
    rf"""|(?:{_QUOTE}|\n)[a-z.]+ |[a-z.]+ [A-Z]|[{{\[]\s*["'\n{{]|[|>][+-]?\r?\n"""
    r"""|\r?\n[\s\d→+]*(?:first|last|given|family|line|value|[<-]))"""
)
_TAIL = re.compile(rf"(?:{_TAILS})(?:{_LIKELY_VALUE})?\Z")
_VALUE_START = re.compile(rf"""[^\s{CJK}]*\Z""")
_LABEL_BACKWARDS = re.compile(r"(?:[\w./°-]|(?<=\w)['’](?=\w)|\)(?=\w)|\((?= ?\w)| (?=[\w.°]))*")
_LONGEST_LABEL = 64

_VALUE_FIRST = re.compile(
    r"""\b[vV]alue["'\n]?[:=] ?["'\n]?(?P<value>[^\s"',]+)["'\n]?,?(?:\s|\d+[\t→]|\n[+-]  )+["'\n]?"""
    r"""(?:[nN]ame|[kK]ey)["'\n]?[:=] ?["'\n]?(?P<label>[\w.-]+)""",
    re.ASCII,
)

_BLANKS = re.compile(r"(?:[ \t]|\*\*(?=[\s\w`]|\Z)|\*\Z)*")
_TYPE = re.compile(r"""&?(?:'static )?[\w.\[\]| ?]{1,32}(?<![ =]) ?= ?(?:\w+\((?:default=)?)?(?=["'`])""")
_WRAPPER = re.compile(
    r"""(?:new )?(?:\[\]byte|SecretStr|Secret|String::from|Some|str|bytes|Buffer\.from|\[\]byte)\((?=["'])"""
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
_DIRECTIVE = re.compile(
    r"(?:^|\s)(?:--?[A-Za-z][\w.-]*|ENV \w+|requirepass|masterauth|rootpw|login \S+\s+password)\s+\Z"
)
_TOWN = re.compile(
    r"[ \t]*(?:[A-Z][\w .'-]+,? [A-Z]{2} \d{5}(?:-\d{4})?|\d{4,5}(?: ?[A-Z]{2})? [A-ZÀ-Ž][^\W\d]+(?:[ -][^\W\d]+){0,3})\s*"
)
_IN_SENTENCES = SECRETS | {Kind.BIRTH, Kind.ID, Kind.SSN, Kind.PHONE}


def readers(labels: str) -> list[Reader]:
    return [
        Reader(labels, _read, f"{_REST}(?:{_TAILS}|{_SPACED})", lambda label: not is_frequent(label)),
        Reader(labels, _read, f"{_REST}(?:(?:{_TAILS}){_LIKELY_VALUE}|{_SPACED})", is_frequent),
        Reader(_VALUE_FIRST.pattern, _read_value_first),
    ]


def _read(source: Source, start: int, end: int) -> Found:
    form, length, with_tail = _form_of(source.text[start:end])
    end = start + with_tail
    if "\\" in source.before(start, _LONGEST_LABEL) or "\\" in source.text[start:end]:
        source = source.unescaped_at(start)
    if form == "spaced":
        return Found(_in_sentence(source, start, start + length))
    label = _label(source, start, start + length)
    kind = kind_of(label)
    if kind is None:
        return Found()
    tail = source.text[start + length : end]
    if ")" in tail and form == "assigned" and "(" not in label[1:].replace("(self", ""):  # The end of a signature.
        return Found()
    found = list(_values(source, kind, form, label, start, tail, end))
    if any(own is Kind.NAME for own, _ in found):
        in_json = tail.startswith("\n") and form == "assigned"
        if form in ("sibling", "heading") or not is_in_persons_record(source, start, found[-1][1].end, in_json=in_json):
            found = [(own, span) for own, span in found if own is not Kind.NAME]
    return Found([span for _, span in found])


def _read_value_first(source: Source, start: int, end: int) -> Found:
    """Reads an entry that has its `value` before its `name`."""
    entry = _VALUE_FIRST.fullmatch(source.text, start, end)
    kind = kind_of(entry["label"]) if entry else None
    has_own_name = re.search(r"(?i:name|key)\W[^{}<>]*\Z", source.before(start, 80).rpartition("- ")[2])
    if not entry or kind not in SECRETS or has_own_name:
        return Found()
    assert kind
    return Found(judged(kind, source.text, *entry.span("value"), Syntax.QUOTED))


@lru_cache(1024)
def _form_of(anchor: str) -> tuple[str, int, int]:
    """How the label is joined to its value, where the label ends, and where that joint ends."""
    tail = _TAIL.search(anchor, 1) if len(anchor) < 400 else None
    if tail and tail.lastgroup:
        return tail.lastgroup, *tail.span(tail.lastgroup)
    value = _VALUE_START.search(anchor, max(0, len(anchor) - 200))
    assert value
    return "spaced", value.start(), len(anchor)


def _label(source: Source, anchor: int, end: int) -> str:
    """The whole label that ends at `end`. The anchor may have only its last word."""
    text = (
        (source.before(anchor, _LONGEST_LABEL) + source.text[anchor:end])[-2 * _LONGEST_LABEL :]
        .removesuffix("# is ")
        .rstrip(" \t*`\"'#-")
    )
    backwards = _LABEL_BACKWARDS.match(text[::-1])
    assert backwards
    label = backwards[0][::-1]
    if text[: len(text) - len(label)].rstrip(" ").endswith((":", "=")) and " " in label:
        return label.partition(" ")[2]  # The first word is the value of the field before.
    return label


def _values(
    source: Source, kind: Kind, form: str, label: str, anchor: int, tail: str, start: int
) -> Iterable[tuple[Kind, Span]]:
    text = source.text
    if (label, tail) == ("PASS", ":") or (label.lower() == "pass" and form == "heading"):  # A test, or a statement.
        return ()
    if form == "element" or (form == "sibling" and tail.endswith(">")):
        end = source.line_end(start)
        if not text[start:end].strip() and (
            nested := list(on_next_lines(source, anchor, end + 1, parts_of(kind), Syntax.LOOSE))
        ):
            return nested
        return [(kind, span) for span in element_or_scalar(source, kind, start, True)]
    if form == "argument":
        return [(kind, span) for span in _argument(source, kind, anchor, label, tail, start)]
    if form == "row":
        return [(kind, span) for span in _row(source, kind, label, anchor, start)]
    if form == "block":
        return on_next_lines(source, anchor, source.line_end(start) + 1, parts_of(kind), Syntax.LOOSE)
    if form == "heading":
        line = text[source.line_start(anchor) : start]
        is_alone = (
            "form-data" in line if '"' in tail else is_label(line) or (kind in SECRETS and not _CELLS.search(line))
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
    if start == after and text[start] in "-=" and "${" in source.before(anchor, _LONGEST_LABEL):  # ${NAME:-default}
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
    before = line[Margin(line).end(line, 0, len(line)) :]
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
        before = (source.before(anchor, 2 * _LONGEST_LABEL) + source.text[anchor : after - len(tail)]).removesuffix(
            label
        )
        if not (label.startswith("-") or before.rstrip("\"'\\").endswith("(")):
            return []
    return scalar(source, kind, opening, Syntax.LOOSE, Syntax.QUOTED if is_sure else Syntax.ARGUMENT)


def _row(source: Source, kind: Kind, label: str, anchor: int, start: int) -> list[Span]:
    """The value in a table that has its labels in the first column."""
    text, end = source.text, source.line_end(start)
    cell, *others = re.split("[|│]", text[start:end].rstrip("|│ \r"))
    start, stop = start + len(cell) - len(cell.lstrip(" `")), start + len(cell.rstrip(" `+"))
    line = text[source.line_start(anchor) : anchor][-200:]
    if re.search(r"\w.*[|│]", line[Margin(line).end(line, 0, len(line)) :]):
        return []
    if kind in SECRETS:
        return [] if others and "." in label else judged(kind, text, start, stop, Syntax.ARGUMENT)
    spans = [] if others else judged(kind, text, start, stop, Syntax.SETTING)
    is_header = spans and text[end + 1 : source.line_end(end + 1, 16)].lstrip("|: 0123456789\t").startswith("--")
    return [] if is_header and kind is not Kind.PHONE else spans


def _in_sentence(source: Source, anchor: int, start: int) -> list[Span]:
    text = source.text
    # A value may start with a word, as "May 3, 1985" and "QQ 12 34 56 C" do.
    for at in (start, text.rfind(" ", anchor, max(anchor, start - 1)) + 1):
        label = _label(source, anchor, at) if at > anchor else ""
        kind = kind_of(label)
        if kind in SECRETS:
            is_directive = _DIRECTIVE.search((source.before(anchor) + text[anchor:at])[-200:])
            is_statement = QUOTE.match(text, at, at + 1) and label.rpartition(" ")[2].isupper()
            assert kind
            if _VERB.search(label) and not is_directive:
                kind = Kind.KEY
            quoted = Syntax.QUOTED if is_directive or is_statement else Syntax.ARGUMENT
            return scalar(source, kind, at, Syntax.ENVIRONMENT if is_directive else Syntax.LOOSE, quoted)
        if kind in _IN_SENTENCES and not _is_everyday_word(label):
            assert kind
            if spans := judged(kind, text, at, source.line_end(at, 48), Syntax.LOOSE):
                return spans
    return []


def _is_everyday_word(label: str) -> bool:
    """Whether a label says too little in a sentence, as in "born 7 November 1867" or Polish "nie 123456"."""
    last = label.rpartition(" ")[2]
    return (kind_of(last) is Kind.ID and len(last) <= 3 and last.islower()) or bool(_BORN.search(label))


_VERB = re.compile(r"(?<![\w.-])(?:[Pp]ass|[Pp]in|auth)(?! (?:is|was))(?: \w+)*\Z")
_BORN = re.compile(r"(?i:(?<!of )\b(?:born|birth|geboren|née?|nat[oa]|urodzon[ay])(?: \w{2})?|出生)\s*\Z")
