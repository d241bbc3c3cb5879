"""A model's patterns for paths and for text. Both run on RE2, and so in linear time."""

import re
from collections.abc import Callable, Sequence

from handrail.detect.patterns import Regex, compile_regex, literal
from handrail.jsonio import utf8

PathTest = Callable[[Sequence[str]], bool]

_MAX_MEMORY = 2 << 20
_MAX_PROGRAM = 10_000  # RE2's measure of the work for each byte, at worst. Counts such as {1000} multiply it.
_GLOB_TOKEN = re.compile(r"(?<![^/])\*\*(?:/|\Z)|\[[!^]?+\]?+[^\]]*+\]|\\?.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def text_pattern(source: str) -> Regex:
    """Raises ValueError with the cause."""
    regex = compile_regex(source, max_memory=_MAX_MEMORY)
    if regex.programsize > _MAX_PROGRAM:
        raise ValueError("it repeats too much")
    return regex


def path_matcher(glob: str, *, at_any_depth: bool, any_case: bool = False) -> PathTest:
    """A test of a path's names against a glob with `*`, `?`, `**`, `[a-z]`, `{a,b}` and `\\*`. Raises ValueError.

    With `at_any_depth`, a glob that has no slash is about the last name alone.
    """
    pieces, depth = ["(?:.*/)?"] if at_any_depth and "/" not in glob.rstrip("/") else [], 0
    for token in _GLOB_TOKEN.findall(glob.removeprefix("./").strip("/")):
        if token == "{" or (depth and token in ",}"):
            depth += {"{": 1, "}": -1}.get(token, 0)
            pieces.append({"{": "(?:", ",": "|", "}": ")"}[token])
        elif token[0] == "[" and len(token) > 2:
            is_negated = token[1] in "!^"
            members = "".join(char if char == "-" else literal(char) for char in token[1 + is_negated : -1])
            pieces.append(f"[^{members}/]" if is_negated else f"[{members}]")
        else:
            pieces.append(_WILDCARDS.get(token) or literal(token[-1]))
    if depth:
        raise ValueError("a { is not closed")
    regex = text_pattern(f"(?s{'i' * any_case}:{''.join(pieces)})")
    return lambda names: regex.fullmatch(utf8("/".join(names), "replace")) is not None
