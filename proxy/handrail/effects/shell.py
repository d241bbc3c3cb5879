"""Follows a shell script: its lists, pipes, loops, functions, variables and redirections."""

import re
from collections.abc import Sequence
from itertools import pairwise

from tree_sitter import Node

from handrail.effects import builtins, commands, shell_syntax
from handrail.effects.model import COMPUTED
from handrail.effects.scope import FETCHED, PLAIN, REPLACES, Scope, derived
from handrail.effects.shell_syntax import LIFTED, Lifted
from handrail.effects.trees import text_of
from handrail.effects.words import CONTENT, PATTERNS, Expander, string_in

_WORDS = frozenset(
    {"word", "string", "raw_string", "ansi_c_string", "concatenation", "expansion", "simple_expansion", "number"}
    | {"command_substitution", "process_substitution", "arithmetic_expansion", "array", "subscript", *PATTERNS}
)
_MAY_NOT_RUN = ("if_statement", "case_statement", "while_statement", "c_style_for_statement")
_CONTROL = re.compile("[\0-\4]")
_OPERATOR = re.compile(r"[|&;<>\n]")
_MOST_TURNS = 64


def run(script: str, scope: Scope, given: str | None) -> str:
    """Notes a script's effects, and gives what it prints. After `CONTENT` it is a here-document to expand."""
    document = script.startswith(CONTENT)
    scope.reading.spend(text=len(script))
    if LIFTED in script:
        scope.opaque("it is not valid in a shell")
        script = script.replace(LIFTED, "_")
    text, lifted = shell_syntax.rewrite(_CONTROL.sub("", script), document)
    scope.reading.spend(shell=len(text))
    root = shell_syntax.parse(text)
    walk = _Walk(lifted)
    if document:
        if string := string_in(root):
            return walk.expander.text(string, scope)
        if "$(" in script or "`" in script:
            scope.opaque("a here-document is not valid in a shell")
        return script[1:]
    if root.has_error:
        scope.opaque("it is not valid in a shell")
    printed = walk.each(root, scope, given)
    walk.read_uncalled(scope)
    return printed


class _Walk:
    def __init__(self, lifted: Sequence[Lifted]) -> None:
        self.expander = Expander(lifted, self.each)
        self._functions: dict[str, Node] = {}
        self._uncalled: dict[int, Node] = {}
        self._calling: list[str] = []
        self._uncertain = 0

    def each(self, node: Node, scope: Scope, given: str | None) -> str:
        return "".join([self._statement(child, scope, given) for child in node.named_children])

    def read_uncalled(self, scope: Scope) -> None:
        """A later call, or a program that this one starts, may call the functions that it only defines."""
        while self._uncalled:
            inner = scope.child()
            inner.arguments = None
            self._statement(self._uncalled.popitem()[1], inner, None)

    def _statement(self, node: Node, scope: Scope, given: str | None, redirects: Sequence[Node] = ()) -> str:
        with scope.reading:
            self.expander.given = given
            match node.type:
                case "command":
                    return self._command(node, scope, given, redirects)
                case "redirected_statement":
                    body = node.child_by_field_name("body")
                    redirects = [*(child for child in node.named_children if child != body), *redirects]
                    if body:
                        return self._statement(body, scope, given, redirects)
                    return self._command(None, scope, given, redirects)
                case "list":
                    return self._list(node, scope, given, redirects)
                case "pipeline":
                    # The grammar hangs the last command's redirections on the whole pipeline or list.
                    *first, last = [child for child in node.named_children if child.type != "comment"]
                    for part in first:
                        given = self._statement(part, scope.child(), given)
                    return self._statement(last, scope.child(), given, redirects)
                case "negated_command":
                    return self._statement(node.named_children[-1], scope, given, redirects)
                case "file_redirect":  # As in $(<file).
                    return self._command(None, scope, given, [node])
            given, outputs = self._redirect(redirects, scope, given, [])
            return _deliver(self._compound(node, scope, given), outputs, scope)

    def _compound(self, node: Node, scope: Scope, given: str | None) -> str:
        kind = node.type
        if kind in _WORDS:
            self.expander.text(node, scope)
        elif kind == "variable_assignment":
            self._assign(node, scope)
        elif kind == "for_statement":
            return self._for(node, scope, given)
        elif kind == "function_definition":
            name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
            if name and body:
                self._functions[text_of(name)] = self._uncalled[body.id] = body
            for redirect in node.children_by_field_name("redirect"):
                self._redirect([redirect], scope, given, [])
        elif kind == "test_command" and node.children[0].type == "[" and _has_shell_operator(node):
            scope.opaque("a test in single brackets has a pipe, a list, a line break or a redirection in it")
        elif kind == "comment" and "$" in text_of(node):  # Real ones were removed, so this is a # in arithmetic.
            scope.opaque("it is not valid in a shell")
        elif kind == "unset_command":
            self.each(node, scope, given)
            scope.variables.update((text_of(name), "") for name in node.named_children)
        elif kind == "declaration_command":
            self.each(node, scope, given)
            for child in node.named_children:
                if child.type in ("string", "raw_string", "concatenation"):
                    variable, equals, value = self.expander.text(child, scope).partition("=")
                    if equals:
                        commands.assign(variable, value, scope)
        else:
            self._uncertain += kind in _MAY_NOT_RUN
            printed = self.each(node, scope.child() if kind == "subshell" else scope, given)
            self._uncertain -= kind in _MAY_NOT_RUN
            return printed
        return ""

    def _list(self, node: Node, scope: Scope, given: str | None, redirects: Sequence[Node]) -> str:
        later = []  # A long list is a deep tree, so this does not recurse.
        while node.type == "list":
            later.append(node.children[-1])
            node = node.children[0]
        printed = [self._statement(node, scope, given)]
        self._uncertain += 1
        for part in reversed(later):
            printed.append(self._statement(part, scope, given, redirects if part is later[0] else ()))
        self._uncertain -= 1
        return "".join(printed)

    def _for(self, node: Node, scope: Scope, given: str | None) -> str:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        written = node.children_by_field_name("value")
        values = list(dict.fromkeys(word for each in written for word in self.expander.words(each, scope)))
        if not variable or not body:
            return ""
        if len(values) > _MOST_TURNS:
            values[_MOST_TURNS:] = [derived(*values)]
        printed, uncertain = [], self._uncertain
        self._uncertain = 0  # What one turn assigns is certain within that turn.
        for value in values or (scope.arguments or ())[1:] or [COMPUTED]:
            scope.variables[text_of(variable)] = value
            printed.append(self._statement(body, scope, given))
        self._uncertain = uncertain
        return "".join(printed)

    def _assign(self, node: Node, scope: Scope, into: Scope | None = None) -> None:
        target, written = node.child_by_field_name("name"), node.child_by_field_name("value")
        value = self.expander.text(written, scope) if written else ""
        name, indexed, _ = text_of(target or node).partition("[")
        old = scope.variables.get(name)
        if indexed and target:
            self.expander.text(target, scope)
            value = derived(old, value)
        elif node.children[1].type == "+=":
            value = (COMPUTED if old is None else old) + "\0" * (bool(written) and text_of(node)[-1] == ")") + value
        elif self._uncertain and not into and old not in (None, "", value):
            value = derived(old, value)
        scope.reading.spend(text=len(value))
        commands.assign(name, value, into or scope)

    def _command(self, node: Node | None, scope: Scope, given: str | None, redirects: Sequence[Node]) -> str:
        words: list[str] = []
        own, inner, end = [], scope, -1
        for child in node.named_children if node else ():
            kind = child.type
            if kind == "variable_assignment":
                inner = scope.child() if inner is scope else inner
                self._assign(child, scope, inner)
            elif kind == "file_redirect":
                own.append(child)
            elif kind == "subshell":  # As in `time (command)`.
                self._statement(child, scope, given)
            elif kind != "comment":
                new = self.expander.words(
                    child.children[0] if kind == "command_name" and child.child_count == 1 else child, scope
                )
                if child.start_byte == end and words and new:  # The grammar splits some words, as in "$a"/$b.
                    words[-1] += new.pop(0)
                words += new
                end = child.end_byte
        outputs: list[tuple[str, bool]] = []
        if own or redirects:
            given, outputs = self._redirect([*own, *redirects], scope, given, words)
        scope.reading.spend(len(words))
        if not words:
            printed = "" if node else given or ""
        elif words[0] in self._functions:
            printed = self._call(words, inner, given)
        else:
            printed = commands.run(words, scope if words[0] in builtins.SETS_VARIABLES else inner, given)
        return _deliver(printed, outputs, scope)

    def _call(self, words: list[str], scope: Scope, given: str | None) -> str:
        if words[0] in self._calling:
            scope.opaque("a function calls itself")
            return COMPUTED
        body, before = self._functions[words[0]], (scope.arguments, self._uncertain)
        self._uncalled.pop(body.id, None)
        self._calling.append(words[0])
        scope.arguments, self._uncertain = words, 0
        printed = self._statement(body, scope, given)
        scope.arguments, self._uncertain = before
        self._calling.pop()
        return printed

    def _redirect(
        self, redirects: Sequence[Node], scope: Scope, given: str | None, words: list[str]
    ) -> tuple[str | None, list[tuple[str, bool]]]:
        """The input, and each file that gets the output with whether it is appended to. Adds to `words`."""
        outputs = []
        for redirect in redirects:
            if redirect.type != "file_redirect" or _joins_lines(redirect):
                scope.opaque("a redirection cannot be read")
                continue
            operator = next((child.type for child in redirect.children if not child.is_named), "")
            targets = redirect.children_by_field_name("destination")
            joined = 1
            while joined < len(targets) and targets[joined].start_byte == targets[joined - 1].end_byte:
                joined += 1
            target = "".join(self.expander.text(each, scope) for each in targets[:joined])
            # The grammar takes the words after a redirection for more targets.
            words += [word for each in targets[joined:] for word in self.expander.words(each, scope)]
            if not target or (operator in (">&", "<&") and target.rstrip("-").isdigit()):
                continue
            if operator == "<":
                if target.startswith(CONTENT):
                    given = target.lstrip(CONTENT)
                else:
                    given = scope.reading.files.get(scope.touch("read", target), COMPUTED)
                continue
            append = operator.endswith(">>")
            path = scope.touch("write", target, None, PLAIN if append else REPLACES)
            if FETCHED in scope.reading.files.get(path, "") and path.startswith("/dev/"):
                given = scope.reading.files[path]
            if text_of(redirect)[0] != "2":
                outputs.append((path, append))
        return given, outputs


def _has_shell_operator(test: Node) -> bool:
    """The grammar reads `[ a || b ]` as one test, while Bash runs `b` as a command."""
    waiting = [test]
    while waiting:
        node = waiting.pop()
        marks = (text_of(each) for each in node.children if not each.is_named or each.type in PATTERNS)
        if node.type == "redirected_statement" or _joins_lines(node) or any(map(_OPERATOR.search, marks)):
            return True
        waiting += (each for each in node.children if each.type.endswith(("_expression", "_statement")))
    return False


def _joins_lines(node: Node) -> bool:
    """Whether a line ends between its parts. Bash ends a command there, while the grammar may read on."""
    # By index, as `.row` crashes the process in tree-sitter 0.26.
    return any(one.end_point[0] != other.start_point[0] for one, other in pairwise(node.children))


def _deliver(printed: str, outputs: Sequence[tuple[str, bool]], scope: Scope) -> str:
    for path, append in outputs:
        scope.put(path, printed, append)
    return "" if outputs else printed
