"""An operator's pattern in Presidio's syntax, which has lookaround and backreferences, at a bounded cost.

RE2 finds where it could match. Only there does the backtracking engine run, for a time in step with the candidate.
"""

import re
import time
from collections.abc import Callable
from functools import partial

import regex

from handrail.detect.patterns import compile_regex, for_folded_text, re2_superset, refuse_control_characters
from handrail.detect.rules import CONTEXT, Found, Reader, Span
from handrail.detect.source import Source
from handrail.detect.surroundings import IDEOGRAPHS

FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "": regex.UNICODE}

_SECONDS = 0.000_5
_SECONDS_A_CHARACTER = 0.000_01
_MAX_PROGRAM = 8 << 20

_NOT_ASCII = r"\x{80}-\x{10ffff}"
_ASCII_NOT_WORD = r"\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x7f"
_PART = re.compile(r"\[\^?\]?(?:\\.|[^\]])*\]|\(\?P=\w+\)|\(\?>|\{,\d+\}|[*+?}]\+|\\[pP]\{[^}]*\}|\\.", re.DOTALL)
_ESCAPE = re.compile(r"\\.")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]|\\[wSDpPux]|\[\^")

Counts = Callable[[str, int], bool]  # Whether a match at this offset of the text counts.


def check_pattern(source: str) -> str:
    refuse_control_characters(source)
    try:
        # RE2 goes first. It refuses the large counts that the other engine would take long to compile.
        candidates = compile_regex(_candidates(source, 0), max_memory=_MAX_PROGRAM)
        regex.compile(for_folded_text(source))
    except (ValueError, regex.error) as error:
        raise ValueError(f"is not a pattern that Handrail can run ({str(error).partition(':')[0]})") from None
    if candidates.fullmatch(b""):
        raise ValueError("can match empty text, so it would be tried everywhere")
    return source


def reader_for(source: str, flags: int, entity: str, counts: Counts) -> Reader:
    return Reader(
        _candidates(source, flags), partial(_read, regex.compile(for_folded_text(source), flags), entity, counts)
    )


def _read(pattern: "regex.Pattern[str]", entity: str, counts: Counts, source: Source, start: int, end: int) -> Found:
    context = source.before(start, CONTEXT)
    window, offset = context + source.text[start : source.ahead(end, CONTEXT)], start - len(context)
    search = partial(_matches, pattern, len(context), end - offset)
    try:
        # To `\b`, Chinese characters are letters, though no space stands between them and a value.
        found = search(window) or (search(IDEOGRAPHS.sub("\0", window)) if IDEOGRAPHS.search(window) else [])
    except TimeoutError:
        found = [(len(context), end - offset)]  # Unchecked, it is safer masked.
    return Found(
        [Span(offset + low, offset + high, entity) for low, high in found if counts(source.text, offset + low)]
    )


def _matches(pattern: "regex.Pattern[str]", start: int, end: int, text: str) -> list[tuple[int, int]]:
    """The matches that start between two offsets."""
    seconds = _SECONDS + _SECONDS_A_CHARACTER * (end - start)
    overruns = 0
    while overruns < 2:  # One may be the garbage collector's doing.
        began = time.thread_time()
        try:
            found = pattern.finditer(text, start, concurrent=False, timeout=seconds)
            return [each.span() for each in found if each[0] and each.start() < end]
        except TimeoutError:  # The engine's clock also counts the work of other threads.
            overruns += time.thread_time() - began > seconds / 2
    raise TimeoutError


def _candidates(source: str, flags: int) -> str:
    """An RE2 pattern that matches at least what `source` does. RE2's words are of ASCII only."""
    widened = _PART.sub(partial(_widened, not _BEYOND_ASCII.search(source)), for_folded_text(source))
    return f"(?{''.join(letter for letter, flag in FLAGS.items() if flags & flag)}:{re2_superset(widened)})"


def _widened(is_ascii: bool, match: re.Match[str]) -> str:
    part = match[0]
    if part.startswith("["):
        wider = {r"\W": _ASCII_NOT_WORD} if part.startswith("[^") else {r"\w": rf"{_NOT_ASCII}\w"}
        return _ESCAPE.sub(lambda escape: wider.get(escape[0], escape[0]), part)
    if re.fullmatch(r"\\[1-9]|\(\?P=\w+\)", part):
        return r"(?:[^\n]{0,32})"
    if part in (r"\b", r"\B") and not is_ascii:
        return "(?:)"
    if part.startswith("{,"):
        return "{0" + part[1:]
    if part[0] in "*+?}":  # A possessive count.
        return part[0]
    return {r"\w": rf"[{_NOT_ASCII}\w]", r"\Z": r"\z", "(?>": "(?:"}.get(part, part)
