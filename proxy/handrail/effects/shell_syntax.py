"""Parses Bash, after rewriting what tree-sitter's grammar would read otherwise than Bash does.

The grammar overlooks substitutions in backticks and in indented lines of a here-document, ends a here-document at a
line that only starts with its mark, splits a word at a continued line, and joins a line that starts with a backslash
to the one before, as it does the line after `echo ==`. It also sees comments where Bash does not. So here-documents
and backticks are lifted out, and a variable stands in their place; comments are removed, and odd words are quoted.
"""

import re
from typing import Final, Literal

import tree_sitter_bash
from tree_sitter import Node

from handrail.effects.scope import MAX_SHELL, PastLimit
from handrail.effects.trees import Grammar
from handrail.frozen import Frozen

LIFTED: Final = "__lifted_"
"""Starts the name of a variable that stands for something lifted out."""
INPUT: Final = LIFTED + "input"
"""The variable that starts the target of `<` where that is the input itself, and no file."""

_GRAMMAR = Grammar(tree_sitter_bash.language())
_MOST_PIPES = 2000
_BEFORE_WORDS = " \t\n;&|("

_NEEDS_REWRITING = re.compile(r"<[<>]|[\\`$]|[^\S \t\n]| ~[/ ]| 0[<>]|\s=[=~]|[\]}\ufeff]#")
_DOLLAR = r"\$\(\(|\$\(|\$\{|\$[$#]|\$[A-Za-z_]\w*|\$\d|\$(?![\w@*?!-])"
_BACKTICKS = r"`(?:[^`\\]|\\.)*+`"
_IN_CODE = re.compile(
    rf"""\\\r?\n|\\.|\$'(?:[^'\\]|\\.)*+'|'[^']*+'|\$?"|{_BACKTICKS}|{_DOLLAR}|\(\(|[()]|\r?\n"""
    r"""|(?<![^\s;&|(\]}\ufeff])\#|(?<=\$)\[|(?<=\w)\[[^\]\n<]{0,200}<<|(?<= )~(?=[/ ])|(?<= )0(?=[<>])"""
    r"|(?<=\s)=[=~](?=[^\S\n]*+[\n#\\])"
    r"""|<<<[ \t]*|<>|<<-?[ \t]*(?:'[^'\n]*+'|"[^"\n]*+"|\\.|[^\s;&|<>()'"\\])++""",
    re.DOTALL,
)
_IN_QUOTES = re.compile(rf'\\.|"|{_BACKTICKS}|{_DOLLAR}', re.DOTALL)
_IN_BRACES = re.compile(rf'\\.|["}}]|{_BACKTICKS}|\$\(\(|\$\(|\$\{{', re.DOTALL)
_IN_SUM = re.compile(rf"[()]|{_BACKTICKS}|\$\(\(|\$\(", re.DOTALL)
_TOKENS = {"(": _IN_CODE, '"': _IN_QUOTES, "document": _IN_QUOTES, "{": _IN_BRACES, "((": _IN_SUM}


class Lifted(Frozen, frozen=True):
    kind: Literal["script", "text", "document"]
    """A `document` has expansions, and `text` has none."""
    text: str
    expands: bool = False
    """A here-document whose mark has no quotes, whether or not it holds anything to expand."""


def parse(text: str) -> Node:
    """The tree of text that `rewrite` gave."""
    if text.count("|") > _MOST_PIPES:  # An error after a long pipeline takes quadratic time.
        raise PastLimit("it has too many pipes to read")
    return _GRAMMAR.parse(text)


def rewrite(script: str, document: bool = False) -> tuple[str, list[Lifted]]:
    """A script that means the same, and what was lifted out of it. A here-document's body becomes a string."""
    if not document and not _NEEDS_REWRITING.search(script):
        return script, []
    rewriter = _Rewriter(script, "document" if document else "(")
    text = rewriter.rewritten()
    return f'"{text}"' if document else text, rewriter.lifted


class _Rewriter:
    def __init__(self, script: str, within: str) -> None:
        self.lifted: list[Lifted] = []
        self._script, self._at = script, 0
        self._open = [within]
        self._awaited: list[tuple[int, str]] = []

    def rewritten(self) -> str:
        pieces: list[str] = []
        last = "\n"  # The last character that was written.
        while token := _TOKENS[self._open[-1]].search(self._script, self._at):
            before, self._at = self._script[self._at : token.start()], token.end()
            last = before[-1:] or last
            if token[0] in ("#", "~", "0") and last not in _BEFORE_WORDS:  # As after an escaped space.
                new = f"'{token[0]}'"
            else:
                new = self._replacement(token[0])
            pieces += before, new
            last = new[-1:] or last
            if len(pieces) > 2 * MAX_SHELL:
                raise PastLimit("it is too large to read")
        return "".join(pieces) + self._script[self._at :]

    def _replacement(self, token: str) -> str:
        within = self._open[-1]
        if token[0] == "\\":
            return _escaped(token, within)
        if token[0] == "`":
            return self._lift(Lifted("script", re.sub(r"\\([`$\\])", r"\1", token[1:-1])))
        if token == "#":
            end = self._script.find("\n", self._at)
            self._at = end if end >= 0 else len(self._script)
            return ""
        if token == "0":  # The grammar takes the 0 of 0<file for an argument.
            return ""
        if token[0] == "[":
            raise PastLimit("it has arithmetic in square brackets")
        if token in ("\n", "\r\n"):
            self._read_documents()
            return "\n"
        if token[0] == "=":
            return f"'{token}'"
        if token[0] == "<":
            return self._redirection(token)
        if token == "~":  # In a test, the grammar takes it for an operator.
            return "${HOME}"
        if token == "$":
            return _escaped("\\$", within)
        if token[0] == "$" and (token[1].isalnum() or token[1] == "_"):  # It misses the second name in $a/$b/c.
            return f"${{{token[1:]}}}"
        if token in ('"', '$"'):
            if within == "document":
                return '\\"'
            self._open.pop() if within == '"' else self._open.append('"')
            return '"'
        if token in ("$((", "(("):
            self._open += ["((", "(("]
        elif token in ("$(", "(", "${"):
            self._open.append("((" if token == "(" and within == "((" else token[-1])
        elif token in (")", "}") and len(self._open) > 1:
            self._open.pop()
        return token

    def _redirection(self, token: str) -> str:
        if token == "<>":
            return ">>"
        if token.startswith("<<<"):
            return f"<${{{INPUT}}}"
        self._awaited.append((len(self.lifted), token.replace("\\\n", "")))
        return f"<${{{INPUT}}}{self._lift(Lifted('text', ''))}"

    def _lift(self, lifted: Lifted) -> str:
        self.lifted.append(lifted)
        return f"${{{LIFTED}{len(self.lifted) - 1}}}"

    def _read_documents(self) -> None:
        for place, token in self._awaited:
            tabs, written = "\t" if token.startswith("<<-") else "", token[2:].removeprefix("-").strip()
            mark = re.sub(r"""\\(.)|'([^']*)'|"([^"]*)\"""", lambda m: m[1] or m[2] or m[3] or "", written)
            body = self._body(mark, tabs)
            expands = mark == written and ("$" in body or "`" in body or "\\" in body)
            self.lifted[place] = Lifted("document" if expands else "text", body, mark == written)
        self._awaited.clear()

    def _body(self, mark: str, tabs: str) -> str:
        """The lines before the one that is the mark, which is passed."""
        script, start = self._script, self._at
        end = self._at = len(script)
        at = start
        while 0 <= (found := script.find(mark, at)) < len(script):
            line = max(script.rfind("\n", at, found) + 1, at)
            at = script.find("\n", found) + 1 or len(script)
            text = script[line:at].lstrip(tabs)
            closes = len(self._open) > 1 and text.startswith(mark + ")")
            if closes or text.rstrip("\r\n") == mark:
                end, self._at = line, found + len(mark) if closes else at
                break
        return re.sub(r"(?m)^\t+", "", script[start:end]) if tabs else script[start:end]


def _escaped(token: str, within: str) -> str:
    if token.endswith("\r\n") and within == "(":  # Bash ends the command there, and some ports to Windows go on.
        raise PastLimit("it has a backslash before a Windows line break")
    if token.endswith("\n"):
        return ""
    if within == "(":
        return '"\'"' if token == "\\'" else f"'{token[1]}'"
    if token[1].isspace():  # The grammar would count both as part of an expansion after them.
        return "\\" + token
    return "\\\\" + token if within == "document" and token == '\\"' else token
