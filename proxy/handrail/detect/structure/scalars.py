"""Reads the one value that starts at an offset: in quotes, or bare up to whatever ends it in its surroundings."""

import re

from handrail.detect.rules import Span
from handrail.detect.source import Source
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import SCHEME, judged
from handrail.detect.structure.vocabulary import CJK, SECRETS, Kind

_USUAL, _LONGEST = 256, 1 << 16
_PAIRS = {"“": "”", "‘": "’", "「": "」", "«": "»"}
QUOTE = re.compile(r"""(?:[bruLNE@]{1,2}(?=["']))?(?P<quote>\"\"\"|'''|\\*["'`]|[“‘「«])""")
_CLOSED = {quote: re.compile(rf"(?:[^\\{quote}]|\\.|{quote}{quote}(?=\w))*+(?={quote})") for quote in "\"'"}
_KEY_CHARACTERS = re.compile(r"[A-Za-z0-9_+/=.~%-]*")
_CREDENTIALS = re.compile(r"[\w+/=.~:!@#$%^&*-]*[\w+/=!@#$%^&*-]")
_LONG_KEY = re.compile(rf"""\\*["'`]?(?:Bearer )?({_KEY_CHARACTERS.pattern})""")
_WORD = re.compile(rf"[^\s{CJK}，。；：、！？“”]*")
_NEXT_FIELD = re.compile(
    r"&(?:amp;)?[A-Za-z_][\w.%\[\]-]+=|[;,][A-Za-z][\w.-]+=|;[A-Z][a-z]+$|,\\*[\"']|</\w|\\+[rn](?:$|\\|\w+[=:])|<br"
)
_LINE_ENDS = re.compile(r"\s*(?:$|#|//|; |</|\\\s*$)")
_FIELD_FOLLOWS = re.compile(r"[;&]|\s+(?:[\w.-]+=|-|&&|\|)")
_WORDS = re.compile(r"[a-z]+(?: [a-z]+){3,}\s*")
_IN_LINK = re.compile(r"[?&][\w.%-]+=\Z")
_BRACKETS = {")": "(", "]": "[", "}": "{"}


def scalar(source: Source, kind: Kind, start: int, syntax: Syntax, quoted: Syntax = Syntax.QUOTED) -> list[Span]:
    """The spans of the value at `start`. `syntax` is that of a bare value that ends its line."""
    text, end = source.text, source.line_end(start, _USUAL)
    if end - start == _USUAL and kind in SECRETS and (key := _LONG_KEY.fullmatch(text, start, end)):
        is_secret = judged(kind, text, *key.span(1), Syntax.ENVIRONMENT)
        return [Span(key.start(1), source.match(_KEY_CHARACTERS, end).end(), "SECRET")] if is_secret else []
    before = text[max(source.line_start(start), start - _USUAL) : start]
    if opening := QUOTE.match(text, start, end):
        is_command = opening["quote"] == "`" and syntax is Syntax.ENVIRONMENT
        return [] if is_command else _quoted(kind, text, opening, end, before, quoted)
    for quote in "\"'`":
        if _is_open(before, quote) and (closing := text.find(quote, start, end)) >= 0:
            end = len(text[start:closing].rstrip("\\")) + start
    if kind not in SECRETS:
        return judged(kind, text, start, end, syntax)
    if scheme := SCHEME.match(text, start, end):
        credentials = _CREDENTIALS.match(text, scheme.end(), end)
        return judged(Kind.SECRET, text, *credentials.span(), Syntax.ENVIRONMENT) if credentials else []
    stop = start + len(_bare_secret(text[start:end], before, syntax))
    if not (
        _LINE_ENDS.match(text, stop, end) or (syntax is Syntax.ENVIRONMENT and _FIELD_FOLLOWS.match(text, stop, end))
    ):
        if (
            syntax is not Syntax.LOOSE
            and ("phrase" in before.lower() or _WORDS.fullmatch(text, start, end))
            and (words := judged(kind, text, start, end, syntax))
        ):
            return words
        syntax = syntax if syntax is Syntax.ENVIRONMENT and text[stop] == " " else Syntax.LOOSE
    return judged(kind, text, start, stop, syntax)


def _quoted(kind: Kind, text: str, opening: re.Match[str], end: int, before: str, syntax: Syntax) -> list[Span]:
    quote, start = opening["quote"], opening.end()
    if _is_open(before, quote[-1]) and text[start : start + 1] in " ,)+;.%]}":  # It closes the label's own string.
        return []
    closed = _CLOSED[quote].match(text, start, end) if quote in _CLOSED else None
    stop = closed.end() if closed else text.find(_PAIRS.get(quote, quote), start, end)
    if stop < 0:
        return []
    value = text[start:stop]
    is_joined = value[:1] in "\"'+" and value[-1:] == value[:1]  # As in "password='" + word + "'".
    return [] if is_joined else judged(kind, text, start, stop, syntax)


def _is_open(before: str, quote: str) -> bool:
    """Whether a string is open at the end of `before`. An apostrophe opens none."""
    return quote in before and len(re.findall(rf"(?<!\w){quote}|{quote}(?!\w)|(?<=\b[bfru]){quote}", before)) % 2 == 1


def _bare_secret(rest: str, before: str, syntax: Syntax) -> str:
    word = _WORD.match(rest)
    value = word[0] if word else ""
    if following := _NEXT_FIELD.search(value):
        value = value[: following.start()]
    if re.search(r"=[^=\s]*;[\w ]+=\Z", before) or re.search(r"=;|;[A-Z]\w* \w+=", rest):
        value = value.partition(";")[0]  # A connection string.
    if before.count("**") % 2:
        value = value.removesuffix("**")
    if _IN_LINK.search(before):
        value = re.split("[#,&]", value)[0].rstrip(".,;:")
    unclosed = {closer for closer, opener in _BRACKETS.items() if before.count(opener) > before.count(closer)}
    while value and (value[-1] in (",;." if syntax is not Syntax.ENVIRONMENT else ",;") or value[-1] in unclosed):
        if value[-1] in unclosed and value.count(_BRACKETS[value[-1]]) >= value.count(value[-1]):
            break
        value = value[:-1]
    return value


def json_string(source: Source, start: int, most_lines: int) -> int:
    """The end of the string at `start`, in a text whose quotes have been read as line breaks."""
    end = source.line_end(start, _LONGEST)
    for _ in range(most_lines - 1):
        if source.text[end + 1 : source.ahead(end, 2)] in ("", ",", "}", "]", "\n", " ", "\r"):
            break
        end = source.line_end(end + 1, _USUAL)
    return end
