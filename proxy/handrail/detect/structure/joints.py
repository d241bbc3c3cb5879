"""What joins a label to its value, and where the label starts and ends.

In a text that is JSON as a whole, the quotes have been read as line breaks, so the patterns take one for a quote.
"""

import re
from functools import lru_cache

from handrail.detect.patterns import any_of
from handrail.detect.source import Source
from handrail.detect.structure.margins import BETWEEN_LINES
from handrail.detect.structure.vocabulary import ALPHABETS, CJK, kind_of

_QUOTE = r"""\\*["'`]"""
_CLOSE = rf"(?:(?: ?#|[.)])?\n|(?:{_QUOTE}|[\]*.#)]| #|\[\d*\]|%5D){{0,3}})"
_BETWEEN_FIELDS = rf"""(?:{BETWEEN_LINES}|[,"'\\])+"""
# What joins a label to its value. RE2 finds these, and Python tells them apart by their names.
_TAILS = "|".join(
    f"(?P<{name}>{tail})"
    for name, tail in {
        "sibling": rf"""(?:</[\w-]+>)?{_BETWEEN_FIELDS}(?:[tT]ype["'\\\n]*: ?["'\\\n]*\w+{_BETWEEN_FIELDS})?"""
        r"""<?(?:Parameter|Option|[a-z]+[:-])?(?:[vV]alue|VALUE)(?:["'\\\n]*[ \t]*[:=]|>)"""
        rf"|</key>{BETWEEN_LINES}*<string>",
        "assigned": rf"(?: \d| \{{ get; (?:set; |init; )?\}})?{_CLOSE}[ \t]*(?:[:：】]|[:?!=]?==?|=>|->|<-|→)",
        "element": rf"""(?:{_QUOTE})?(?: [\w:]+={_QUOTE}[\w:]*{_QUOTE})*>""",
        "argument": rf"(?:\(|(?:{_QUOTE})?[)\]]? ?(?:\|\||\?\?|\?:|or) |{_QUOTE} ?,) *{_QUOTE}",
        "listed": r"\n,\s*\n",
        "block": r'" \{',
        "row": r"[*`]* *[|│]",
        "heading": r'(?:[*`]*|\\?") *(?:\r?\n|\\+[rn])',
    }.items()
)
# In a sentence or a command only a space joins them, so the value must start in a way that no plain word does.
_SPACED = (
    rf"""[*`"']{{0,2}}(?:[.#]| -| #(?: is)?)?[ \t]*(?:{_QUOTE}|[“「]|\(?[A-Za-z_.-]*[0-9!@#$%^&*+]|[A-Za-z]{{16}})"""
)
_REST_OF_LABEL = (
    rf"[{ALPHABETS}0-9_.-]*(?: (?:for|of|on)(?: [\w.-]+){{2}})?"
    rf"(?:(?: ?\(|\)? |[/'’])[{ALPHABETS}.º°]+){{0,5}}(?:[ (]?[{CJK}]{{1,6}})?"
)

_PARTS = "first|last|given|family|title|use|line|city|country|state|post|zip|value|default|text"
_LIKELY_STARTS = [
    rf"""(?:{_QUOTE}|\n|[bu]["'])?(?:[A-Z]|[a-z. ]{{0,4}}[^\x00-\x7f]|[^\s"'(\[]*[0-9])""",  # A capital, or a digit
    rf"(?:{_QUOTE}|\n)?(?:[a-z]+[A-Z]{{2}}|[a-z]{{1,3}}[A-Z][^a-z])",  # Random letters
    rf"(?:{_QUOTE}|\n)[a-z.]+ |[a-z.]+ [A-Z]",  # More words than one
    rf"""[{{\[]\s*(?:\{{|["'\n](?:[^a-z]|{_PARTS}))""",  # A list or an object
    rf"[|>][+-]?\r?\n|\r?\n[\s\d→+]*(?:{_PARTS}|[<-])",  # More lines
]
_LIKELY_VALUE = rf"[ \t*]*(?:{any_of(_LIKELY_STARTS)})"

AFTER_LABEL = f"{_REST_OF_LABEL}(?:{_TAILS}|{_SPACED})"
# Code is full of some labels, so after those only a likely value is worth a look.
AFTER_FREQUENT_LABEL = f"{_REST_OF_LABEL}(?:(?:{_TAILS}){_LIKELY_VALUE}|{_SPACED})"
BARE_NAME = rf"\b(?i:names?)(?: ?\([\w ]+)?(?:{_TAILS}){_LIKELY_VALUE}"

_TAIL = re.compile(rf"(?:{_TAILS})(?:{_LIKELY_VALUE})?\Z")
_VALUE_START = re.compile(rf"""[^\s{CJK}]*\Z""")
_LABEL_BACKWARDS = re.compile(r"(?:[\w./°-]|(?<=\w)['’](?=\w)|\)(?=\w)|\((?= ?\w)| (?=[\w.°]))*")
LONGEST_LABEL = 64


@lru_cache(1024)
def joint_of(anchor: str) -> tuple[str, int, int]:
    """How the label is joined to its value, where the label ends, and where that joint ends."""
    tail = _TAIL.search(anchor, 1) if len(anchor) < 400 else None
    if tail and tail.lastgroup:
        return tail.lastgroup, *tail.span(tail.lastgroup)
    value = _VALUE_START.search(anchor, max(0, len(anchor) - 200))
    assert value
    return "spaced", value.start(), len(anchor)


def label_ending_at(source: Source, anchor: int, end: int) -> str:
    """The whole label that ends at `end`. The anchor may have only its last word."""
    text = (
        (source.before(anchor, LONGEST_LABEL) + source.text[anchor:end])[-2 * LONGEST_LABEL :]
        .removesuffix("# is ")
        .rstrip(" \t*`\"'#-")
    )
    backwards = _LABEL_BACKWARDS.match(text[::-1])
    assert backwards
    label = backwards[0][::-1]
    if text[: len(text) - len(label)].rstrip(" ").endswith((":", "=")) and " " in label and not kind_of(label):
        return label.partition(" ")[2]  # The first word is the value of the field before.
    return label
