"""Picks out the passages that a name model should read, by language.

A model costs a thousand times what a pattern does, and takes identifiers for names. So of source code it gets
only comments, strings and what stands between tags.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from handrail.detect.cancellation import stop_if_cancelled
from handrail.detect.names import HAN, HAS_HAN, LATIN

Language = Literal["en", "zh"]

_WINDOW = {"en": 800, "zh": 300}
_OVERLAP = 60
_WRAPPED_LINE = 50
_FEWEST_WORDS_PER_SYMBOL = 3

_LINE = re.compile(r"[^\s][^\n\r]*")
_CHINESE = re.compile(f"[{HAN}\u3001-\u303f\uff01-\uff65]+")
_WORD = re.compile(f"(?<![{LATIN}0-9_])[{LATIN}]+(?![0-9_])")
_CAPITALISED = re.compile(rf"(?<![{LATIN}0-9_.])(?![a-zß-ÿ])[{LATIN}]{{2}}")
# Links, addresses, hashes, placeholders and escapes: many tokens, and no word.
_UNREADABLE = re.compile(
    r"\b(?:https?://|www\.)[!#-&*+\--;=?-{}~]*|(?<![\w.+-])[\w.+-]{1,64}@[a-z0-9-]+\.[a-z0-9.-]*[a-z]"
    r"|\[[A-Z]+_\w+\]|(?<![\w+/=])(?=[a-z+/_]{0,24}\d|\w{25})[\w+/=]{16,}|\\[nrt]",
    re.ASCII | re.IGNORECASE,
)
_SURROGATE = re.compile("[\ud800-\udfff]")
# Brackets, `>` and backticks on their own are as common in chats, mail and Markdown.
_SYMBOL = re.compile(
    r"[={}\\]+|\w\[|</?\w|[/=-]>|[A-Za-z0-9]_+[A-Za-z0-9]|[a-z]{2}\.[a-z]{2}|(?<!\w)[a-z]+\(|\w\(\)|\);$"
    r"|^from \w+ import |[a-z]{2}(?<!Mac)[A-Z][a-z]"
)
_STATEMENT = re.compile(
    r"(?:class|def|import|return|raise|except|elif|yield|assert|del|const|let|var|func|fn|struct|enum|interface|"
    r"typedef|extern|static|public|private|package|#include|#define|#ifn?def) "
)
_TEXT_IN_CODE = re.compile(
    r""""([^"]*)"|'([^']*)'|>([^<>]*)(?=<)|(?:#|//|/\*|--) (.*)|\[([^\[\]]*)\](?=\()"""
    r"|(?:^|[,;|\t]|\| +)([A-ZÀ-Þ][a-zß-ÿ]+)(?=[,;\t]\S| *\||(?<!^)$)"  # A cell of a table.
)
_EMPHASIS = re.compile(r"(?<!\w)_{1,2}(?=[A-Z][a-z])|(?<=[a-z])_{1,2}(?![\w(.])")
_NAME_KEY = re.compile(r"[Nn]ame\n ?: ?\n\Z")
_FULL_NAME = re.compile(r"(?<![\w.])[A-ZÀ-Þ][a-zß-ÿ]+(?: [A-Z]\.)?(?: (?:Ma?c)?[A-ZÀ-Þ][a-zß-ÿ]+)+(?![\w(])")
_DIGIT = re.compile(r"\d")
_CUT = re.compile(r"[\s，。；！？、]")


class Passage(NamedTuple):
    language: Language
    start: int
    text: str  # As long as what it stands for.
    in_code: bool = False


def passages(text: str) -> Iterator[Passage]:
    text = _SURROGATE.sub(" ", _UNREADABLE.sub(_blank, text))
    text = _EMPHASIS.sub(lambda marks: " " * len(marks[0]), text)
    english: Passage | None = None
    for line in _LINE.finditer(text):
        stop_if_cancelled()
        start, content = line.start(), line[0].rstrip()
        if HAS_HAN.search(content):
            yield from _windows(Passage("zh", start, content))
            if not _CAPITALISED.search(content):
                continue
            content = _CHINESE.sub(_blank, content)
        is_flush = text[start - 1 : start] in "\n"
        stands_alone = len(text) < 2 * len(content) or (is_flush and line.end() == len(text))  # Or signs off.
        stands_alone |= " " in content and _NAME_KEY.search(text, max(0, start - 9), start) is not None
        for passage in _english(content, start, is_flush=is_flush, stands_alone=stands_alone):
            if english and _is_wrapped_sentence(english, passage, text):
                gap = " " * (passage.start - english.start - len(english.text))
                english = english._replace(text=english.text + gap + passage.text)
                continue
            if english:
                yield from _windows(english)
            english = passage
    if english:
        yield from _windows(english)


def _blank(match: re.Match[str]) -> str:
    return ",".ljust(len(match[0]))


def _english(line: str, start: int, *, is_flush: bool, stands_alone: bool) -> Iterator[Passage]:
    words, symbols = len(_WORD.findall(line)), len(_SYMBOL.findall(line))
    is_statement = words < 6 and _STATEMENT.match(line) and (not stands_alone or line[-1] in ":;")
    if words >= _FEWEST_WORDS_PER_SYMBOL * symbols and not is_statement:
        in_code = not (is_flush or stands_alone) or symbols > 0 or line[0] in "#/"
        # People type names in lower case too, but not in code, logs or single words of data.
        is_chat = not in_code and (words if stands_alone else words >= 3 and len(_DIGIT.findall(line)) < 2 * words)
        if is_chat or _CAPITALISED.search(line):
            yield Passage("en", start, line, in_code)
        return
    reached = 0
    for text in _TEXT_IN_CODE.finditer(line):
        yield from _full_names(line, start, reached, text.start())
        (low, high), reached = text.span(text.lastindex or 0), text.end()
        if _CAPITALISED.search(line, low, high) and len(_SYMBOL.findall(line[low:high])) < 2:
            yield Passage("en", start + low, line[low:high], in_code=True)
        else:
            yield from _full_names(line, start, low, high)
    yield from _full_names(line, start, reached, len(line))


def _full_names(line: str, start: int, low: int, high: int) -> Iterator[Passage]:
    return (Passage("en", start + name.start(), name[0], in_code=True) for name in _FULL_NAME.finditer(line, low, high))


def _is_wrapped_sentence(first: Passage, second: Passage, text: str) -> bool:
    """Whether one sentence was wrapped from the first passage to the second."""
    end = first.start + len(first.text)
    return (
        _WRAPPED_LINE <= len(first.text) < _WINDOW["en"]
        and first.text[-1].isalpha()
        and first.in_code == second.in_code
        and text[end : second.start].strip(" \r") == "\n"
    )


def _windows(passage: Passage) -> Iterator[Passage]:
    """Splits a long passage into windows. They overlap by more than a name, and are cut between words if possible."""
    text, size, start = passage.text, _WINDOW[passage.language], 0
    while len(text) - start > size:
        end = _gap_after(text, start + size - _OVERLAP // 2)
        yield passage._replace(start=passage.start + start, text=text[start:end])
        start = _gap_after(text, end - _OVERLAP - _OVERLAP // 2)
    yield passage._replace(start=passage.start + start, text=text[start:])


def _gap_after(text: str, offset: int) -> int:
    gap = _CUT.search(text, offset, offset + _OVERLAP // 2)
    return gap.end() if gap else offset
