"""Regular expressions on RE2, which runs in linear time whatever the pattern and the text."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any

import re2

from handrail.detect.folding import fold
from handrail.jsonio import utf8

Regex = Any  # re2 ships no types.
Search = Callable[[bytes, int, int], list[tuple[int, int]]]  # Between two offsets. One span: (-1, -1) for no match.

_MAX_MEMORY = 256 << 20  # A ceiling that leaves room for long term lists; RE2 takes what it needs.
_TOKEN = re.compile(
    r"""
      \\Q(?P<quoted>.*?)(?:\\E|\Z)
    | (?P<lookaround>\(\?<?[=!])
    | (?P<named>\(\?P?<\w+>)
    | (?P<syntax>\(\?[a-zA-Z-]*[:)] | [()|] | (?:[*+?]|\{\d+(?:,\d*)?\})\??)
    | (?P<atom>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\] | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3}
              | \\. | .)
    """,
    re.VERBOSE | re.DOTALL,
)


def compile_regex(source: str, *, longest: bool = False, max_memory: int = _MAX_MEMORY) -> Regex:
    """Compile for UTF-8 bytes, on which the binding is several times faster than on `str`."""
    try:
        return re2.compile(utf8(source), _options(longest, max_memory))
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None


def searcher(source: str, *, longest: bool = False, anchored: bool = False) -> Search:
    """A compiled pattern's native search. Skipping the binding's Python wrapper saves 4% of the `history` workload."""
    anchor = re2._Anchor.ANCHOR_START if anchored else re2._Anchor.UNANCHORED
    return partial(compile_regex(source, longest=longest)._regexp.Match, anchor)


@lru_cache(32)  # These three caches make a reload, and a test's gateway, quicker to start.
def prefilter(sources: tuple[str, ...]) -> Callable[[bytes], list[int]]:
    """A function that says in one pass which patterns match, so that only those need a pass of their own.

    They are numbered from 1, in no order. A set that runs out of memory reports no match, so number 0 always matches.
    """
    patterns = re2.Set.SearchSet(_options())
    for source in (r"\A", *sources):
        patterns.Add(utf8(source))
    patterns.Compile()
    return patterns._set.Match  # type: ignore[no-any-return]


def _options(longest: bool = False, max_memory: int = _MAX_MEMORY) -> Any:
    options = re2.Options()
    options.longest_match = longest
    options.never_capture = True
    options.log_errors = False
    options.max_mem = max_memory
    return options


def any_of(sources: Iterable[str]) -> str:
    return "|".join(f"(?:{source})" for source in sources)


def literal(text: str) -> str:
    return "".join(char if char.isalnum() or not char.isascii() else f"\\x{ord(char):02x}" for char in text)


@lru_cache(128)
def unfinished(source: str) -> str:
    """A pattern for text that ends inside a match of `source`, or just at its end.

    Every atom may also match the end of the text, so the rest of the pattern falls away there.
    """
    body = "".join(f"(?:{text}|\\z)" if kind == "atom" else text for kind, text in _tokens(source))
    return f"(?:{body})\\z"


@lru_cache(128)
def without_long_counts(source: str) -> str:
    """A pattern that matches at least what `source` does, with any number in place of each long count."""
    return "".join(
        "*" if kind == "syntax" and re.match(r"\{(?:\d+,)?\d\d", text) else text for kind, text in _tokens(source)
    )


def operator_pattern(source: str) -> str:
    """Check a pattern from a policy, and respell it for folded text."""
    refuse_control_characters(source)
    try:
        empty = compile_regex(source).fullmatch(b"")
    except ValueError as error:
        raise ValueError(f"is not a valid RE2 pattern ({error}); RE2 has no lookaround and no backreferences") from None
    if empty:
        raise ValueError("matches empty text, so it would match everywhere")
    source = source.replace("\ufe0f", "")  # This selector comes with many emoji, and folded text has none.
    source = "".join(text for _, text in _tokens(source))
    return f"(?m:{for_folded_text(source)})"


def refuse_control_characters(source: str) -> None:
    if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", source):
        raise ValueError("holds a control character, as YAML reads \\b in double quotes; use single quotes")


def for_folded_text(source: str) -> str:
    return re.sub(r"[^\x00-\x7f]", lambda char: literal(fold(char[0]) or char[0]), source)


def re2_superset(source: str) -> str:
    """An RE2 pattern that matches at least what a backtracking one does."""
    kept = []
    skipping = 0
    for kind, text in _tokens(source):
        if skipping or kind == "lookaround":
            skipping += text.startswith("(") - text.endswith(")") if kind != "atom" else 0
            kept.append("" if skipping else "(?:)")
        elif re.fullmatch(r"\\[1-9]", text):
            kept.append(".?")
        else:
            kept.append(re.sub(r"\\u([0-9a-fA-F]{4})", r"\\x{\1}", text))
    return "".join(kept)


def _tokens(source: str) -> Iterator[tuple[str | None, str]]:
    for token in _TOKEN.finditer(source):
        if token.lastgroup == "quoted":
            yield from (("atom", literal(char)) for char in token["quoted"])
        elif token.lastgroup == "named":  # Names would clash once patterns are joined.
            yield "syntax", "(?:"
        else:
            yield token.lastgroup, "\\{" if token[0] == "{" else token[0]
