"""Expands a shell's words as far as the call itself says what they are."""

import re
from collections.abc import Callable, Sequence

from tree_sitter import Node

from handrail.effects.escapes import unescape, unescape_quoted
from handrail.effects.model import COMPUTED
from handrail.effects.scope import Scope, derived
from handrail.effects.shell_syntax import INPUT, LIFTED, Lifted
from handrail.effects.trees import text_of

BREAK = "\0"
"""Parts the words that one expansion gives, and the items of an array."""
CONTENT = "\4"
"""Starts a word that is a file's content and not its name: a here-document, or `<(command)`."""
PATTERNS = ("regex", "extglob_pattern")

# Quoted braces and commas are hidden from brace expansion.
_HIDE, _SHOW = str.maketrans("{},", "\1\2\3"), str.maketrans("\1\2\3", "{},")
_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+|-?\w{1,9}\.\.-?\w{1,9}(?:\.\.\d+)?)\}")
_SPACES = re.compile(r"[ \t\n]+")
_SUBSTITUTES = re.compile(rf"[$<>]\(|{LIFTED}")
_ENDS_COMMAND = re.compile(rf"[|&;<>\n]|{_SUBSTITUTES.pattern}")
_PARAMETER = re.compile(r"\$\{?(\w+|[@*])(?:\[([^\]]*)\])?(:?[-=?+]|%%?|##?)?(.*?)\}?", re.DOTALL)
_USUAL = {
    "HOME": "~",
    "USERPROFILE": "~",
    "TMPDIR": "/tmp",
    "TMP": "/tmp",
    "TEMP": "/tmp",
    "RUNNER_TEMP": "/tmp",
    "IFS": " ",
    "SHELL": "/bin/sh",
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_CACHE_HOME": "~/.cache",
    "XDG_DATA_HOME": "~/.local/share",
    "KUBECONFIG": "~/.kube/config",
    "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials",
    "GOOGLE_APPLICATION_CREDENTIALS": "~/.config/gcloud/application_default_credentials.json",
    "GNUPGHOME": "~/.gnupg",
    "CODEX_HOME": "~/.codex",
    "VIRTUAL_ENV": ".venv",
}


def _hides_command(pattern: Node) -> bool:
    """The grammar does not look into a pattern, and takes for one all that follows `echo ==`."""
    is_argument = pattern.parent is not None and pattern.parent.type in ("command", "declaration_command")
    return (_ENDS_COMMAND if is_argument else _SUBSTITUTES).search(text_of(pattern)) is not None


class Expander:
    """Expands the words of one parsed script."""

    def __init__(self, lifted: Sequence[Lifted], run: Callable[[Node, Scope, str | None], str]) -> None:
        self._lifted = lifted
        self._run = run
        self.given: str | None = None
        """The input of the command whose words these are, which a substitution shares."""

    def words(self, node: Node, scope: Scope) -> list[str]:
        if node.type == "word" and "{" not in (text := text_of(node)):
            return [text]
        text = self._expand(node, scope, quoted=False)
        found = []
        for each in _brace_expansion(text, scope) if "{" in text else [text]:
            found += each.translate(_SHOW).split(BREAK)
        scope.reading.spend(len(found), len(text))
        if len(found) == 1 and node.type in ("string", "raw_string") and "@" not in text_of(node):
            return found
        return [word for word in found if word]

    def text(self, node: Node, scope: Scope) -> str:
        """A word that is not split, as in an assignment."""
        if node.type == "array":
            return BREAK.join(word for item in node.named_children for word in self.words(item, scope))
        return self._expand(node, scope, quoted=True).translate(_SHOW)

    def _expand(self, node: Node, scope: Scope, quoted: bool) -> str:
        kind = node.type
        if kind == "raw_string":
            return text_of(node)[1:-1].translate(_HIDE)
        if kind == "ansi_c_string":
            return unescape(text_of(node)[2:-1]).partition("\0")[0].translate(_HIDE)
        if kind in PATTERNS and _hides_command(node):
            scope.opaque("a pattern may hold a command")
        if not node.child_count or kind == "brace_expression":
            return text_of(node)
        with scope.reading:
            if kind == "string":
                return self._string(node, scope)
            if kind in ("concatenation", "command_name", "translated_string"):
                return "".join([self._expand(child, scope, quoted) for child in node.children])
            if kind in ("simple_expansion", "expansion"):
                value = self._parameter(node, scope)
            elif kind in ("command_substitution", "process_substitution"):
                value = self._substitution(node, scope)
            else:
                value = derived(*(self._expand(child, scope, True) for child in node.named_children))
        scope.reading.spend(0, len(value))
        return (value if quoted or value[:1] == CONTENT else _SPACES.sub(BREAK, value)).translate(_HIDE)

    def _string(self, node: Node, scope: Scope) -> str:
        source, start, at, pieces = node.text or b"", node.start_byte, 1, []
        for child in node.named_children:
            if child.type != "string_content":
                # The grammar counts the spaces before an expansion as part of it.
                own = child.text or b""
                pieces.append(_in_quotes(source[at : child.end_byte - start - len(own.lstrip())]))
                pieces.append(self._expand(child, scope, quoted=True))
                at = child.end_byte - start
        return "".join(pieces) + _in_quotes(source[at:-1])

    def _substitution(self, node: Node, scope: Scope) -> str:
        given, inner = self.given, scope.child()
        if text_of(node).startswith(">"):
            self._run(node, inner, derived(given))
            printed = "/dev/null"
        else:
            printed = self._run(node, inner, given)
            printed = CONTENT + printed if node.type == "process_substitution" else printed.rstrip("\n")
        self.given = given
        return printed

    def _parameter(self, node: Node, scope: Scope) -> str:
        written = text_of(node).lstrip()
        if written.startswith("${" + LIFTED):
            return CONTENT if INPUT in written else self._lifted_value(int(written[2 + len(LIFTED) : -1]), scope)
        inner = [self._expand(child, scope, True).translate(_SHOW) for child in node.named_children]
        if not (parts := _PARAMETER.fullmatch(written)):
            return COMPUTED
        name, index, operator, rest = parts.groups()
        value = _value_of(name, scope)
        if value is not None and index not in ("@", "*") and name not in "@*":
            at = int(index) if index and index.isascii() and index.isdigit() and len(index) < 6 else 0
            value = derived(value) if index and index != str(at) else "".join(value.split(BREAK)[at : at + 1])
        operand = "".join(inner[1:])
        if operator and operator[-1] in "-=":
            return value or operand
        if operator and operator[-1] == "+":
            return operand
        if value is None:
            return COMPUTED
        if operator and operator[0] in "%#" and not re.search(r"[*?\[$\"']", rest):
            return value.removesuffix(rest) if operator[0] == "%" else value.removeprefix(rest)
        return value if not rest or (operator and operator[-1] == "?") else derived(value)

    def _lifted_value(self, place: int, scope: Scope) -> str:
        lifted = self._lifted[place]
        if lifted.kind == "script":
            return scope.child().run(lifted.text, self.given).rstrip("\n")
        if lifted.kind == "text":
            return lifted.text
        return scope.run(CONTENT + lifted.text)


def string_in(root: Node) -> Node | None:
    """The string that `shell_syntax.rewrite` made of a here-document."""
    node = root
    while node.type != "string" and node.named_child_count == 1:
        node = node.named_children[0]
    return node if node.type == "string" and not root.has_error else None


def _value_of(name: str, scope: Scope) -> str | None:
    if name in scope.variables:
        return scope.variables[name]
    if name in ("PWD", "CLAUDE_PROJECT_DIR", "GITHUB_WORKSPACE"):
        return (scope.folder if name == "PWD" else scope.project) or "."
    if scope.arguments is not None:
        if name in ("@", "*"):
            return BREAK.join(scope.arguments[1:])
        if name in tuple("0123456789"):
            return "".join(scope.arguments[int(name) : int(name) + 1])
    return _USUAL.get(name)


def _in_quotes(source: bytes) -> str:
    return unescape_quoted(source.decode(errors="replace")).translate(_HIDE)


def _brace_expansion(word: str, scope: Scope) -> list[str]:
    done, waiting = [], [word]
    while waiting:
        word = waiting.pop()
        scope.reading.spend(1, len(word))
        if braces := _BRACES.search(word):
            choices = braces[1].split(",") if "," in braces[1] else [_sequence(braces[1])]
            scope.reading.spend(len(choices), len(choices) * len(word))
            waiting += [word[: braces.start()] + choice + word[braces.end() :] for choice in reversed(choices)]
        else:
            done.append(word)
    return list(dict.fromkeys(done))  # Inner braces go first, which repeats the outer choices.


def _sequence(written: str) -> str:
    """A glob for all of `1..500` or `a..z`."""
    first, last, *_ = written.split("..")
    return first if first == last else "[0-9]*" if first.lstrip("-").isdigit() else f"[{first}-{last}]"
