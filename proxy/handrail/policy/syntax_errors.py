"""Finds the line to mend after a YAML syntax error. The parser names the place where it gave up, often a later one."""

import re
from contextlib import suppress

import yaml

_BRACKETS_AND_QUOTED = re.compile(r"""(?<![^\s\[{,:])(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*')|(?<!\S)#.*|[\[\]{}]""")


def line_to_mend(error: yaml.MarkedYAMLError, source: bytes) -> int:
    """The line's index, from 0."""
    stop, start, context = error.problem_mark, error.context_mark, error.context or ""
    if stop is None:
        return 0
    text = source.decode(errors="replace")
    lines, scalars = text.splitlines(), _scalars_before(source, stop)
    for scalar in scalars[-2:]:
        if scalar.start_mark.line < scalar.end_mark.line == stop.line and _has_run_on(scalar, lines):
            return int(scalar.start_mark.line)
    if start and ("simple key" in context or ("quoted scalar" in context and "escape" not in (error.problem or ""))):
        return start.line
    if "flow" in context and (unclosed := _unclosed_bracket(text)) is not None and unclosed <= stop.line:
        return unclosed
    return min(stop.line, max(0, len(lines) - 1))


def _scalars_before(source: bytes, stop: yaml.Mark) -> list[yaml.ScalarToken]:
    loader, tokens = yaml.SafeLoader(source), []
    with suppress(yaml.YAMLError, ValueError, OverflowError):
        while (token := loader.get_token()) and token.start_mark.index < stop.index:
            tokens.append(token)
    tokens += loader.tokens  # Those that it had read ahead.
    return [each for each in tokens if isinstance(each, yaml.ScalarToken) and each.start_mark.index < stop.index]


def _has_run_on(scalar: yaml.ScalarToken, lines: list[str]) -> bool:
    """Whether a value of several lines is a quote that was left open, or a key that lacks its `: `."""
    if scalar.style in ("'", '"'):
        return True
    last = "".join(lines[scalar.end_mark.line :][:1])
    before = "".join(lines[scalar.start_mark.line :][:1])[: scalar.start_mark.column]
    return bool(scalar.plain and not before.strip(" -") and last[scalar.end_mark.column :].startswith(":"))


def _unclosed_bracket(text: str) -> int | None:
    """The line of the first bracket that nothing closes, or that the wrong kind does."""
    opened: list[re.Match[str]] = []
    for match in _BRACKETS_AND_QUOTED.finditer(text):
        if match[0] in ("[", "{"):
            opened.append(match)
        elif match[0] in ("]", "}") and opened and (last := opened.pop())[0] + match[0] not in ("[]", "{}"):
            return text.count("\n", 0, last.start())
    return text.count("\n", 0, opened[0].start()) if opened else None
