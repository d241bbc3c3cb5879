"""Reads the JavaScript that Codex's `exec` runs, for its calls of `tools` and what they are given."""

import re
from collections.abc import Callable, Iterator, Sequence

import tree_sitter_javascript
from tree_sitter import Node

from handrail.effects.escapes import unescape
from handrail.effects.model import COMPUTED
from handrail.effects.scope import Scope
from handrail.effects.trees import Grammar, text_of
from handrail.frozen import Frozen
from handrail.jsonio import Json

GRAMMAR = Grammar(tree_sitter_javascript.language())

_REACH_TOOLS = ("tools", "eval", "Function", "globalThis", "global", "self", "require", "Reflect")
_HIDDEN_REACH = "a script reaches its tools in a way that cannot be read"
_FUNCTIONS = (
    "arrow_function",
    "function_expression",
    "function_declaration",
    "generator_function_declaration",
    "method_definition",
    "generator_function",
)
_CHANGES = ("assignment_expression", "augmented_assignment_expression", "update_expression")
_COUNTING = re.compile(r"for *\(let (\w+) *= *0; *\1 *< *(\w+)\.length; *(?:\1\+\+|\+\+\1)\)")
_EACH = ("map", "forEach", "flatMap", "filter", "some", "every", "find")
_LEAVES_ALONE = ("text", "JSON.stringify", "console.log", "Promise.all", "Promise.allSettled", "String", "store")

Names = dict[str, Json]


class _Function(Frozen, frozen=True):
    node: Node
    names: Names


def read(script: str, scope: Scope, call: Callable[[str, Json], None]) -> None:
    """Gives `call` each tool's name and argument. What is not known of an argument is `COMPUTED`."""
    scope.reading.spend(text=len(script) * 4)  # Parsing costs more than copying.
    root = GRAMMAR.parse(script)
    if root.has_error:
        scope.opaque("it is not valid JavaScript")
    _Script(root, scope, call).read()


class _Script:
    def __init__(self, root: Node, scope: Scope, call: Callable[[str, Json], None]) -> None:
        self._root, self._scope, self._call_tool = root, scope, call
        self._uncalled: dict[int, _Function] = {}
        self._calling: set[int] = set()
        # Loops and branches are not followed, so a name that is assigned again anywhere is never known.
        self._changed = set[str]()
        for node in self._nodes(root):
            if node.type in _CHANGES and not (node.type == "update_expression" and _counts(node.parent)):
                self._changed.update(re.findall(r"[\w$]+", _changed_by(node)))

    def read(self) -> None:
        self._value(self._root, {})
        while self._uncalled:
            self._apply(self._uncalled.popitem()[1], None)

    def _nodes(self, root: Node) -> Iterator[Node]:
        waiting = [root]
        while waiting:
            self._scope.reading.spend()
            yield (node := waiting.pop())
            waiting += () if node.type == "string" else [each for each in node.named_children if each.child_count]

    def _field(self, node: Node, field: str, names: Names) -> Json:
        child = node.child_by_field_name(field)
        return self._value(child, names) if child else COMPUTED

    def _value(self, node: Node, names: Names) -> Json:
        with self._scope.reading:
            match node.type:
                case "string":
                    return unescape(text_of(node)[1:-1], javascript=True)
                case "number":
                    return text_of(node)
                case "true" | "false" | "null" | "undefined":
                    return {"true": True, "false": False}.get(node.type)
                case "template_string":
                    return self._template(node, names, raw=False)
                case "identifier" | "shorthand_property_identifier":
                    return self._named(text_of(node), names)
                case "this" | "import" | "import_statement" | "with_statement":
                    self._scope.opaque(_HIDDEN_REACH)
                case "array" | "arguments":
                    return self._list(node, names)
                case "object":
                    return self._object(node, names)
                case "await_expression" | "parenthesized_expression":
                    return [COMPUTED, *(self._value(child, names) for child in node.named_children)][-1]
                case "binary_expression":
                    return self._sum(node, names)
                case "member_expression" | "subscript_expression":
                    return _item(self._field(node, "object", names), self._key(node, names))
                case "call_expression":
                    return self._call(node, names)
                case "variable_declarator":
                    self._bind(node.named_children[0], self._field(node, "value", names), names)
                case "for_statement" if header := _counts(node):
                    items = self._named(header[2], names)
                    for at in map(str, range(len(items))) if isinstance(items, list) and items else [COMPUTED]:
                        self._field(node, "body", self._inner(names) | {header[1]: at})
                case "for_in_statement":
                    self._for(node, names)
                case kind if kind in _FUNCTIONS:
                    function = self._uncalled[node.id] = _Function(node, names)
                    if kind == "function_declaration":
                        self._bind(node.named_children[0], function, names)
                    return function
                case "return_statement":
                    value = self._value(node.named_children[0], names) if node.named_child_count else COMPUTED
                    names.setdefault("return", []).append(value)
                case kind:
                    self._others(node, self._inner(names) if kind == "statement_block" else names)
            return COMPUTED

    def _others(self, node: Node, names: Names) -> None:
        hoisted = sorted(node.named_children, key=lambda child: child.type != "function_declaration")
        values = [self._value(child, names) for child in hoisted]
        if node.type in _CHANGES:
            values.append(names.get(_changed_by(node)))
        if node.type in (*_CHANGES, "ternary_expression", "new_expression"):
            self._forget(values)  # It may now be changed under another name.

    def _inner(self, names: Names) -> Names:
        self._scope.reading.spend(text=len(names))
        return names.copy()

    def _named(self, name: str, names: Names) -> Json:
        if name in _REACH_TOOLS and (name == "tools" or name not in names):
            self._scope.opaque(_HIDDEN_REACH)
        return COMPUTED if name in self._changed else names.get(name, COMPUTED)

    def _key(self, node: Node, names: Names) -> Json:
        name = node.child_by_field_name("property")
        key = text_of(name) if name else self._field(node, "index", names)
        if key == "constructor":
            self._scope.opaque(_HIDDEN_REACH)
        return key

    def _template(self, node: Node, names: Names, raw: bool) -> str:
        pieces = []
        for child in node.named_children:
            if child.type == "template_substitution":
                pieces.append(_text(self._value(child.named_children[-1], names)))
            else:
                pieces.append(text_of(child) if raw else unescape(text_of(child), javascript=True))
        return self._joined("", pieces)

    def _joined(self, glue: str, values: Sequence[Json]) -> str:
        pieces = list(map(_text, values))
        self._scope.reading.spend(text=sum(map(len, pieces)) + len(glue) * len(pieces))
        return glue.join(pieces)

    def _sum(self, node: Node, names: Names) -> Json:
        terms, adds = [], True  # A long sum is a deep tree, so this does not recurse.
        while node.type == "binary_expression":
            adds = adds and any(child.type == "+" for child in node.children)
            terms.append(node.children[-1])
            node = node.children[0]
        values = [self._value(term, names) for term in (node, *reversed(terms))]
        if adds and node.type != "number":
            return self._joined("", values)
        self._forget(values)
        return COMPUTED

    def _list(self, node: Node, names: Names) -> list[Json]:
        found: list[Json] = []
        for child in node.named_children:
            if child.type == "spread_element":
                spread = self._value(child.named_children[0], names)
                found += spread if isinstance(spread, list) else [COMPUTED]
                self._scope.reading.spend(len(found))
            elif child.type != "comment":
                found.append(self._value(child, names))
        return found

    def _object(self, node: Node, names: Names) -> Json:
        found: Names = {}
        known = True
        for child in node.named_children:
            if child.type == "pair":
                written = child.named_children[0]
                if written.type == "computed_property_name":
                    written = written.named_children[0]
                key = text_of(written) if written.type == "property_identifier" else _text(self._value(written, names))
                found[key] = self._field(child, "value", names)
                known = known and COMPUTED not in key
            elif child.type == "shorthand_property_identifier":
                found[text_of(child)] = self._value(child, names)
            elif child.type != "comment":
                spread = self._value(child.named_children[0] if child.type == "spread_element" else child, names)
                known = known and isinstance(spread, dict)
                found |= spread if isinstance(spread, dict) else {}
                self._scope.reading.spend(len(found))
        return found if known else COMPUTED

    def _bind(self, pattern: Node, value: Json, names: Names) -> None:
        with self._scope.reading:
            if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
                name = text_of(pattern)
                if pattern.parent and pattern.parent.parent and pattern.parent.parent.type == "variable_declaration":
                    value = COMPUTED if name in names else value  # `var` may be the same name as in an outer block.
                    self._changed |= {name} if name in names else set()
                names[name] = value
            elif pattern.type in ("array_pattern", "formal_parameters"):
                holes = re.search(r"[\[,]\s*,", text_of(pattern))
                for at, child in enumerate(pattern.named_children):
                    self._bind(child, COMPUTED if holes else _item(value, str(at)), names)
            elif pattern.type == "object_pattern":
                for child in pattern.named_children:
                    inner = child.named_children[-1] if child.type == "pair_pattern" else child
                    self._bind(inner, _item(value, text_of(child).partition(":")[0].strip()), names)
            elif pattern.type in ("assignment_pattern", "object_assignment_pattern"):
                self._value(pattern.named_children[-1], names)
                self._bind(pattern.named_children[0], value, names)
            elif pattern.type == "rest_pattern":
                self._bind(pattern.named_children[0], COMPUTED, names)

    def _for(self, node: Node, names: Names) -> None:
        values, target = self._field(node, "right", names), node.child_by_field_name("left")
        over_items = isinstance(values, list) and values and any(child.type == "of" for child in node.children)
        for value in list(values) if over_items else [COMPUTED]:
            inner = self._inner(names)
            if target:
                self._bind(target, value, inner)
            self._field(node, "body", inner)

    def _apply(self, function: _Function, arguments: Json) -> Json:
        node = function.node
        self._uncalled.pop(node.id, None)
        if node.id in self._calling:
            self._scope.opaque("a function calls itself")
            return COMPUTED
        names: Names = self._inner(function.names) | {"return": []}
        if single := node.child_by_field_name("parameter"):
            self._bind(single, _item(arguments, "0"), names)
        elif several := node.child_by_field_name("parameters"):
            self._bind(several, arguments, names)
        self._calling.add(node.id)
        value = self._field(node, "body", names)
        self._calling.discard(node.id)
        return names["return"][0] if len(names["return"]) == 1 else value

    def _call(self, node: Node, names: Names) -> Json:
        callee, written = node.named_children[0], node.named_children[-1]
        name, holder = text_of(callee)[:40], callee.child_by_field_name("object")
        if name == "String.raw" and written.type == "template_string":
            return self._template(written, names, raw=True)
        if holder and text_of(holder) == "tools":
            tool, arguments = _text(self._key(callee, names)), self._value(written, names)
            if COMPUTED in tool:
                self._scope.opaque("a script computes which tool it calls")
            self._call_tool(tool, (arguments or [{}])[0] if isinstance(arguments, list) else arguments)
            return COMPUTED
        receiver = self._value(holder, names) if holder else None
        method = self._key(callee, names) if holder else None
        function = _item(receiver, method) if holder else self._value(callee, names)
        arguments = self._value(written, names)
        first = _item(arguments, "0")
        if isinstance(function, _Function):
            return self._apply(function, arguments)
        if isinstance(receiver, list) and method in _EACH and isinstance(first, _Function):
            results = [self._apply(first, [item, str(at)]) for at, item in enumerate(list(receiver))]
            return results if method == "map" else receiver if method == "filter" else COMPUTED
        if isinstance(receiver, list) and method == "join":
            return self._joined(_text(first) if arguments else ",", receiver)
        if isinstance(receiver, list) and method == "entries":
            return [[str(at), item] for at, item in enumerate(receiver)]
        if isinstance(receiver, str) and method in ("trim", "trimStart", "trimEnd"):
            return receiver.strip()
        if name in ("Object.entries", "Object.values") and isinstance(first, dict):
            return [list(pair) if method == "entries" else pair[1] for pair in first.items()]
        if name == "JSON.stringify" and isinstance(first, str):
            return self._joined("", ['"', first.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"), '"'])
        if name not in _LEAVES_ALONE:
            self._forget([receiver, arguments])
        return COMPUTED

    def _forget(self, values: list[Json]) -> None:
        """Marks what unknown code may have changed, or may call with anything."""
        waiting = list(values)
        while waiting:
            self._scope.reading.spend()
            value = waiting.pop()
            if isinstance(value, _Function):
                self._apply(value, None)
            elif isinstance(value, dict):
                waiting += value.values()
                value.update(dict.fromkeys(value, COMPUTED))
            elif isinstance(value, list):
                waiting += value
                value[:] = [COMPUTED]


def _changed_by(change: Node) -> str:
    target = change.named_children[0]
    while inner := target.child_by_field_name("object"):
        target = inner
    return text_of(target)


def _counts(loop: Node | None) -> re.Match[str] | None:
    """The counter and the list of `for (let i = 0; i < list.length; i++)`."""
    return _COUNTING.match(text_of(loop)) if loop and loop.type == "for_statement" else None


def _text(value: Json) -> str:
    return value if isinstance(value, str) else COMPUTED


def _item(holder: Json, key: Json) -> Json:
    if isinstance(holder, dict) and isinstance(key, str):
        return holder.get(key, COMPUTED)
    if isinstance(holder, list) and isinstance(key, str) and re.fullmatch("[0-9]{1,6}", key) and int(key) < len(holder):
        return holder[int(key)]
    return COMPUTED
