"""YAML to plain values, with the line of each and with `${NAME}` filled in.

Every scalar stays text until the schema says what it is. So `no` is a term and `0123` keeps its zero,
and a variable's value can never add structure to the file.
"""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import yaml

from handrail.api.options import Unquoted
from handrail.jsonio import Path
from handrail.policy import punctuation
from handrail.policy.problems import PolicyError, Problem
from handrail.policy.redaction import Redactor
from handrail.policy.substitution import substituted
from handrail.policy.syntax_errors import line_to_mend

T = TypeVar("T")

MAX_BYTES = 1 << 20
_MAX_DEPTH = 32
_MAX_VALUES = 200_000  # Aliases can blow a small file up.

_BRACKETED_VARIABLE = re.compile(r"[\[{,].*\$\{")
_NAME_FROM_THE_FILE = re.compile(r"(alias|anchor|tag handle) (['\"]).*?\2")


class Document:
    def __init__(self, source: bytes, environment: Mapping[str, str] | None) -> None:
        """With no `environment`, `${NAME}` is plain text."""
        self.problems: list[Problem] = []
        self.value: Any = None
        self.root: yaml.MappingNode | None = None  # Set if the file is YAML at all, even where `value` is not.
        self.redactor = Redactor(None, {})
        self._lines: dict[Path, int] = {}
        if len(source) > MAX_BYTES:
            self.problems.append(Problem((), f"the file is over {MAX_BYTES >> 20} MB"))
            return
        try:
            root = _composed(source)
            if not isinstance(root, yaml.MappingNode):
                raise _Invalid((), "must be a YAML mapping that starts with 'version: 1'", 1)
            self.root = root
            written = self._convert(root, ())
            self.redactor = Redactor(written, environment or {})
            self.value = written if environment is None else self._filled(written, (), environment)
        except yaml.MarkedYAMLError as error:
            self.problems.append(_syntax_problem(error, source))
        except yaml.YAMLError:
            self.problems.append(Problem((), "the file is not UTF-8 text, or holds a control character"))
        except RecursionError:
            self.problems.append(Problem((), f"is nested over {_MAX_DEPTH} levels deep"))
        except _Invalid as error:
            self.problems.append(Problem(*error.args))

    def checked(self, decoded: T | None, file: str) -> T:
        """Returns `decoded`, or raises PolicyError if anything has been added to `problems`."""
        if self.problems or decoded is None:
            # The first problem at a key is its cause; any more are consequences.
            first = {problem.path: problem for problem in reversed(self.problems)}.values()
            located = [each._replace(line=each.line or self._line_of(each.path)) for each in first]
            located.sort(key=lambda problem: problem.line)
            raise PolicyError(file, list(map(self.redactor.problem, located)))
        return decoded

    def _line_of(self, path: Path) -> int:
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)

    def _convert(self, node: yaml.Node, path: Path) -> Any:
        line = self._lines.setdefault(path, node.start_mark.line + 1)
        if len(path) > _MAX_DEPTH or len(self._lines) > _MAX_VALUES:
            raise _Invalid(path[:3], f"is nested over {_MAX_DEPTH} levels deep or has over {_MAX_VALUES} values", line)
        if not node.tag.startswith("tag:yaml.org,2002:"):
            raise _Invalid(path, "starts with '!', which YAML reads as a tag; put the value in quotes", line)
        if isinstance(node, yaml.SequenceNode):
            self.problems += punctuation.list_problems(node, path)
            return [self._convert(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            self.problems += punctuation.mapping_problems(node, path)
            return self._mapping(node, path)
        if node.tag.endswith(":null"):
            return None
        text = _join_surrogates(node.value, path, line)
        return text if getattr(node, "style", None) else Unquoted(text)

    def _mapping(self, node: yaml.MappingNode, path: Path) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                raise _Invalid(path, "has a key that is not text; put values with { or [ in quotes", line)
            key = _join_surrogates(key, path, line)
            if key in own:
                raise _Invalid((*path, key), f"is given twice (first on line {self._lines[*path, key]})", line)
            self._lines[*path, key] = line
            own[key] = self._convert(value_node, (*path, key))
        bases = own.pop("<<", [])
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise _Invalid((*path, "<<"), "must be a mapping", self._lines[*path, "<<"])
            merged = {**base, **merged}
        return {**merged, **own}

    def _filled(self, value: Any, path: Path, environment: Mapping[str, str]) -> Any:
        if isinstance(value, dict):
            return {key: self._filled(item, (*path, key), environment) for key, item in value.items()}
        if isinstance(value, list):
            return [self._filled(item, (*path, index), environment) for index, item in enumerate(value)]
        if value is None:
            return None
        text, mistakes = substituted(value, environment)
        self.problems += (Problem(path, mistake) for mistake in mistakes)
        return type(value)(text)


class _Invalid(Exception):
    pass


def _join_surrogates(text: str, path: Path, line: int) -> str:
    """Joins the halves of an escaped emoji. PyYAML leaves them apart, and pydantic, RE2 and CEL refuse halves."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise _Invalid(path, "has a \\u escape that is only half of a character", line) from None


def _composed(source: bytes) -> yaml.Node | None:
    loader = yaml.SafeLoader(source)
    try:
        return loader.get_single_node()
    except (ValueError, OverflowError):  # PyYAML does not check the numbers that it reads.
        raise _Invalid((), "invalid YAML: an escape or a version is out of range", loader.line + 1) from None


def _syntax_problem(error: yaml.MarkedYAMLError, source: bytes) -> Problem:
    """A YAML syntax error in our own words. PyYAML's message quotes the line, which may hold a key."""
    number = line_to_mend(error, source)
    cause = f"invalid YAML: {' '.join(filter(None, (error.context, error.problem)))}"
    cause, is_named = _NAME_FROM_THE_FILE.subn(r"\1", cause)  # It may be a password that starts with * or !.
    line = b"".join(source.splitlines()[number : number + 1]).decode(errors="replace")
    has_moved = error.problem_mark is not None and error.problem_mark.line != number
    if line.lstrip(" ").startswith("\t"):
        cause += "; indent with spaces, not tabs"
    elif "\u00a0".encode() in source or "\u3000".encode() in source:
        cause += "; the file has a non-breaking or full-width space, which YAML does not take for a space"
    elif is_named:
        cause += "; put a value that starts with *, & or ! in quotes"
    elif "flow" in (error.context or "") and (comma := punctuation.WIDE_COMMA.search(line)):
        cause += f"; YAML does not take '{comma[0]}' for a comma, so write ', ' between entries"
    elif _BRACKETED_VARIABLE.search(line):
        cause += '; inside [ ] or { }, put "${NAME}" in quotes'
    elif has_moved:
        cause += "; look on this line for a quote or bracket that is not closed, or a missing ': '"
    elif "flow" in (error.context or ""):
        cause += "; inside [ ] or { }, put a text with ? or brackets in quotes"
    return Problem((), cause, number + 1)
