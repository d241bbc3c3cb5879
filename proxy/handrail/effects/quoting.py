"""How to write a value into a command or a script, so that the program receives exactly that value.

The caller puts a marker, a plain word, where the value is to go. Each layer around the marker adds its own escapes.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from tree_sitter import Node

from handrail.effects import codex, shell_syntax
from handrail.effects.escapes import unescape, unescape_quoted
from handrail.effects.scope import PastLimit
from handrail.effects.shell_syntax import LIFTED
from handrail.effects.trees import text_of

T = TypeVar("T")

_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash", "su", "flock", "script", "runuser"})
_JOINING = frozenset({"eval", "ssh", "watch", "trap", "parallel"})  # Each argument is read by a shell again.
_CODE_OPTION = re.compile(r"-[A-Za-z]*[ceErp]|--(?:command|execute|eval)")
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|ruby|perl|php|psql|mysql|mariadb|mongosh|sqlite3|duckdb|pwsh")
# What these would read as code or as a format, in any argument.
_SYNTAX = {"sed": "\\/&|[]*^$#;", "awk": '\\"', "jq": '\\"', "sqlite3": "'\"", "xargs": "'\"\\ "}
_IN_STRINGS = "'\"\\`${}"
_WORD_PARTS = ("word", "string", "string_content", "raw_string", "ansi_c_string", "concatenation", "number")
_RUNS_COMMANDS = re.compile(r"exec_command|write_stdin|shell")
_SHELL_KEYS = ("cmd", "command", "chars")
_DEEPEST = 4
_MOST_WORDS = 256  # In one simple command. Each value in it costs a look at all of them.


class NoSpelling(Exception):
    """No way of writing the value there is sure to be read as that value."""


class Place(NamedTuple):
    text: str  # What the program receives, with the marker in it.
    escape: Callable[[str], str]


def _escaping(characters: str) -> Callable[[str], str]:
    table = str.maketrans({char: "\\" + char for char in characters})
    return lambda value: value.translate(table)


def _refusing(characters: str) -> Callable[[str], str]:
    def checked(value: str) -> str:
        if any(char in value for char in characters):
            raise NoSpelling
        return value

    return checked


def _around(outer: Callable[[str], str], inner: Place) -> Place:
    return Place(inner.text, lambda value: outer(inner.escape(value)))


_BY_NODE: dict[str, Callable[[str], str]] = {
    "word": shlex.quote,
    "string_content": _escaping('\\"$`'),
    "string": _escaping('\\"$`'),
    "raw_string": lambda value: value.replace("'", "'\\''"),
    "ansi_c_string": _escaping("\\'"),
}


def _or_no_spelling(read: Callable[[str], T], script: str) -> T:
    try:
        return read(script)
    except PastLimit:
        raise NoSpelling from None


@lru_cache(8)
def _parsed(script: str) -> tuple[bytes, Node, list[shell_syntax.Lifted]]:
    text, lifted = _or_no_spelling(shell_syntax.rewrite, script)
    if (root := _or_no_spelling(shell_syntax.parse, text)).has_error:
        raise NoSpelling
    return text.encode(errors="replace"), root, lifted


def _node_at(data: bytes, root: Node, word: str) -> Node | None:
    start = data.find(word.encode())
    return root.named_descendant_for_byte_range(start, start + len(word)) if start >= 0 else None


def in_shell(script: str, marker: str, depth: int = 0) -> Place:
    if depth > _DEEPEST:
        raise NoSpelling
    data, root, lifted = _parsed(script)
    if node := _node_at(data, root, marker):
        return _in_word(node, marker, depth)
    for number, each in enumerate(lifted):
        if marker in each.text:
            return _in_lifted(each, _node_at(data, root, f"{LIFTED}{number}}}"), marker, depth)
    if marker[1:].encode() in data:  # A backslash has taken its first letter.
        raise NoSpelling
    return Place(marker, _refusing("\n"))  # It is in a comment.


def _in_word(node: Node, marker: str, depth: int) -> Place:
    word = node
    while word.parent and word.parent.type in _WORD_PARTS:
        word = word.parent
    holder = word.parent
    if node.type not in _BY_NODE or holder is None or "expansion" in holder.type:
        raise NoSpelling
    if holder.named_child_count > _MOST_WORDS:
        raise NoSpelling
    earlier = [_unquoted(each) for each in holder.named_children if each.end_byte <= word.start_byte]
    text, words = _unquoted(word), earlier if holder.type == "command" else []
    if "redirect" in holder.type and LIFTED in text:  # A here-string.
        inner = _as_input(text.partition("}")[2], word, marker, depth)
    elif words[:1] in (["echo"], ["printf"]) and _readers_of(word):
        inner = _as_input(text, word, marker, depth)
    else:
        inner = in_argument(words, text, marker, depth)
    return _around(_BY_NODE[node.type], inner)


def in_argument(earlier: Sequence[str], text: str, marker: str, depth: int = 0) -> Place:
    """The place of a marker in an argument that follows the words `earlier`."""
    programs = [word.rpartition("/")[2] for word in earlier]
    is_code = bool(earlier and _CODE_OPTION.fullmatch(earlier[-1]))
    if is_code and earlier[-1] == "-e" and re.fullmatch(rf"[A-Z_][A-Z0-9_]*={marker}", text):
        is_code = False  # A container's variable, though the container be named after an interpreter.
    if _JOINING.intersection(programs) or (is_code and _SHELLS.intersection(programs)):
        return in_shell(text, marker, depth + 1)
    refused = "".join(_SYNTAX.get(program, "") for program in programs)
    refused += _IN_STRINGS if is_code and any(map(_INTERPRETER.fullmatch, programs)) else ""
    refused += "%\\" if programs[-1:] == ["printf"] else "\\" if programs[:2] == ["echo", "-e"] else ""
    return Place(text, _refusing(refused))


def _in_lifted(lifted: shell_syntax.Lifted, node: Node | None, marker: str, depth: int) -> Place:
    if node is None or lifted.kind == "script":  # Backticks.
        raise NoSpelling
    inner = _as_input(lifted.text, node, marker, depth)
    # A here-document that has only a marker is lifted as text, so only its opening says whether it expands.
    if lifted.kind == "text" and not lifted.expands:
        return inner
    head = lifted.text[: lifted.text.index(marker)]
    if "`" in head or ("$" in head and re.search(r"\$\((?![^()\n]*\))", head)):
        raise NoSpelling
    return _around(_escaping("\\$`"), inner)


def _as_input(text: str, node: Node, marker: str, depth: int) -> Place:
    """The place of a marker in text that a program reads from its input."""
    readers = _readers_of(node)
    if any(program in _SHELLS or program == "ssh" for program in readers):
        return in_shell(text, marker, depth + 1)
    return Place(text, _refusing(_IN_STRINGS if readers else ""))


def _readers_of(node: Node) -> list[str]:
    """The shells and interpreters in the pipeline that `node` is part of."""
    while node.parent and node.parent.type not in ("program", "list", "compound_statement", "do_group", "subshell"):
        node = node.parent
    words = (word.rpartition("/")[2] for word in re.sub(r"""'[^']*'|"[^"]*"|>+\s*\S+""", " ", text_of(node)).split())
    return [word for word in words if word in _SHELLS or word == "ssh" or _INTERPRETER.fullmatch(word)]


def _unquoted(node: Node) -> str:
    text = text_of(node)
    if node.type in ("concatenation", "command_name"):
        return "".join(map(_unquoted, node.children))
    if node.type == "string":
        return unescape_quoted(text[1:-1])
    return {"raw_string": text[1:-1], "ansi_c_string": text[2:-1]}.get(node.type, text)


@lru_cache(2)
def _parsed_javascript(script: str) -> tuple[bytes, Node]:
    return script.encode(errors="replace"), _or_no_spelling(codex.GRAMMAR.parse, script)


@lru_cache(2)
def _unescaped(literal: str) -> str:
    return unescape(literal[1:-1], javascript=True)


def in_javascript(script: str, marker: str) -> Place:
    """The place of a marker in one of Codex's scripts, where a string may be a shell command."""
    data, root = _parsed_javascript(script)
    node = _node_at(data, root, marker)
    literal = node.parent if node and node.type == "string_fragment" else None
    if literal is None or root.has_error:
        raise NoSpelling
    written, holder = text_of(literal), literal.parent
    if holder and holder.type == "call_expression":  # String.raw, which has no escapes.
        text, escape = written[1:-1], _refusing("`$" if "$" in written else "`{")
    else:
        text, escape = _unescaped(written), _escaping("\\" + written[0] + "$" * (written[0] == "`"))
    key = holder.child_by_field_name("key") if holder else None
    if key and text_of(key).strip("\"'") in _SHELL_KEYS:
        return _around(escape, in_typed(text, marker) if "chars" in text_of(key) else in_shell(text, marker))
    if "*** " in text or not _RUNS_COMMANDS.search(script):  # A patch, or nothing that is run.
        return Place(text, escape)
    raise NoSpelling


def in_typed(keys: str, marker: str) -> Place:
    """The place of a marker in what is typed into a running program. Alone on its line, it answers a prompt."""
    return Place(keys, str) if marker in keys.splitlines() else in_shell(keys, marker)
