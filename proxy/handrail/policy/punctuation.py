"""Finds typos that YAML accepts, and reads as something other than what was meant."""

import re
from collections.abc import Iterator

import yaml

from handrail.jsonio import Path
from handrail.policy.problems import Problem

# The commas and semicolons of Chinese, Japanese and Arabic keyboards.
_WIDE = "\uff0c\u3001\uff1b\uff64\ufe50\ufe51\ufe54\u060c\u061b"
WIDE_COMMA = re.compile(f"[{_WIDE}]")
_ANY_COMMA = re.compile(f"[{_WIDE},;]")
_CURLY_QUOTED = re.compile("[“‘＂].*[”’＂]")
_LISTS_OF_NAMES = ("tools", "after", "exclude_tools", "always_include", "restore_in_tools", "models", "drop")


def list_problems(node: yaml.SequenceNode, path: Path) -> Iterator[Problem]:
    """Finds curly quotes, and commas at which YAML does not split: `[a、b]` is one entry, and would never match."""
    for index, item in enumerate(node.value):
        if _is_plain(item) and _CURLY_QUOTED.fullmatch(item.value):
            yield Problem((*path, index), "has curly quotes, which YAML reads as part of it; write straight ones")
    # On a line of its own, an entry may hold a comma unless it is a name.
    holds_names = bool(path) and path[-1] in _LISTS_OF_NAMES
    for index, item in enumerate(node.value if holds_names or node.flow_style else ()):
        if _is_plain(item) and (comma := (_ANY_COMMA if holds_names else WIDE_COMMA).search(item.value)):
            fix = "write ', ' between entries" if node.flow_style else "give each entry a line of its own"
            cause = f"is read as one entry, as YAML does not split it at '{comma[0]}'; {fix}, or put this one in quotes"
            yield Problem((*path, index), cause)


def mapping_problems(node: yaml.MappingNode, path: Path) -> Iterator[Problem]:
    """Finds a missing space after a colon: `{a:b}` is one key with no value."""
    for key, value in node.value if node.flow_style else ():
        if _is_plain(key) and _is_plain(value) and not value.value and re.search("[:\uff1a]", key.value):
            yield Problem((*path, key.value), "has no value; write ': ', with a space, between a key and its value")


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style
