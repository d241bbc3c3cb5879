"""Finds the tool argument, missing or of the wrong type, that keeps a condition from judging a call.

CEL does not say whose value made it fail, and it takes `"100" == 100` to be false. So the condition is worked out
again, one node at a time. As in CEL, a part that cannot be judged does not matter if the rest settles the result.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from cel_expr_python import cel

from handrail.api.arguments import Unreadable
from handrail.api.conditions.syntax import Node, Tree

TOO_MANY = "hold too many items"

_NUMBER, _STRING, _BOOLEAN, _NULL = "a number", "a string", "true or false", "null"
_TYPES = {int: _NUMBER, float: _NUMBER, str: _STRING, bool: _BOOLEAN, list: "a list", dict: "an object"}
_ORDERINGS = ("_<_", "_<=_", "_>_", "_>=_")
_DECISIVE_VALUE = {"_&&_": False, "_||_": True}

_MAX_WORK = 1_000_000  # In list items handed to CEL. The check runs on the event loop, and loops can nest.
_WORK_OF_A_NODE = 25


class _TooLarge(Exception):
    pass


class _Budget:
    left = _MAX_WORK

    def spend(self, values: Iterable[Any]) -> None:
        self.left -= _WORK_OF_A_NODE + sum(len(value) for value in values if isinstance(value, list | dict))
        if self.left < 0:
            raise _TooLarge


class _Scope(NamedTuple):
    budget: _Budget
    data: Mapping[str, Any]
    arguments: Mapping[str, str]  # The variables that hold what the model wrote, each with its argument's name.
    accepted: frozenset[tuple[str | None, str]] = frozenset()  # Argument and type, from `a == 1 || a == "1"`.

    def argument(self, node: Node) -> str | None:
        """The argument that a node's value comes from, or "" for all of them. The name never quotes the model."""
        if node.kind == "variable":
            return self.arguments.get(node.name)
        found = [name for name in map(self.argument, node.children) if name is not None]
        if found and (step := _key_name(node)):
            return f"{found[0]}.{step}".lstrip(".")
        return found[-1 if node.function == "_?_:_" and found[-1:] != [""] else 0] if found else None


class _OtherFailure(Exception):
    """The condition failed on something other than the arguments."""


class ArgumentCheck:
    def __init__(self, tree: Tree, environment_with: Callable[[list[str]], cel.Env]) -> None:
        loops = [node for node in tree.root.walk() if node.kind == "loop"]
        self._environment = environment_with([name for loop in loops for name in (loop.name, loop.accumulator)])
        self.has_loop = any(loop.children[0].variables & {"args", "args_text"} for loop in loops)
        self._tree = tree
        self._programs: dict[Node, cel.Expression] = {}

    def fault_in(self, data: Mapping[str, Any]) -> Unreadable | None:
        try:
            self._truth(self._tree.root, _Scope(_Budget(), data, {"args": "", "args_text": ""}))
        except Unreadable as fault:
            return fault
        except _TooLarge:
            return Unreadable(TOO_MANY)
        except _OtherFailure:
            pass
        return None

    def _truth(self, node: Node, scope: _Scope) -> bool:
        if isinstance(value := self._value(node, scope), bool):
            return value
        raise _fault(scope.argument(node), _BOOLEAN)

    def _value(self, node: Node, scope: _Scope) -> Any:
        if node.kind == "variable" and node.name in scope.data:
            return scope.data[node.name]
        if node.variables.isdisjoint(scope.arguments):
            return self._evaluated(node, scope, _OtherFailure)
        if node.function in _DECISIVE_VALUE:
            parts = list(_operands(node, node.function))
            compared = {(scope.argument(a), _type_of(b)) for part in parts for a, b in part.comparisons()}
            scope = scope._replace(accepted=frozenset(compared))
            return _short_circuit([partial(self._truth, part, scope) for part in parts], _DECISIVE_VALUE[node.function])
        if node.function == "_?_:_":
            return self._value(node.children[1 if self._truth(node.children[0], scope) else 2], scope)
        if node.kind == "loop":
            return self._loop(node, scope)
        values = [self._value(child, scope) for child in node.children]
        if _key_name(node) and isinstance(values[0], dict) and _key_name(node) in values[0]:
            return values[0][_key_name(node)]
        _check_comparison(node, values, scope)
        return self._evaluated(node, scope, lambda: _error_for(node, values, scope))

    def _loop(self, node: Node, scope: _Scope) -> Any:
        collection, start, step = node.children
        items, first, argument = self._value(collection, scope), self._value(start, scope), scope.argument(collection)
        if not isinstance(items, list | dict):
            raise _fault(argument, "a list")
        arguments = scope.arguments if argument is None else {**scope.arguments, node.name: argument}
        data = ({**scope.data, node.name: item, node.accumulator: first} for item in items)
        steps = (partial(self._value, step, _Scope(scope.budget, each, arguments)) for each in data)
        if isinstance(first, bool):  # `exists` or `all`.
            return _short_circuit(steps, not first)
        for each in steps:
            each()
        return self._evaluated(node, scope, lambda: _fault(argument))

    def _evaluated(self, node: Node, scope: _Scope, error: Callable[[], Exception]) -> Any:
        if node not in self._programs:
            self._programs[node] = self._environment.deserialize(self._tree.serialized(node))
        data = {name: scope.data[name] for name in node.variables & scope.data.keys()}
        if isinstance(args := data.get("args"), dict) and (read := _arguments_read(node)):
            data["args"] = args = {name: args[name] for name in read & args.keys()}  # The binding converts them all.
        scope.budget.spend(args.values() if isinstance(args, dict) else data.values())
        result = self._programs[node].eval(data=data)
        if result.type() == cel.Type.ERROR:
            raise error()
        return result.plain_value()


def _short_circuit(parts: Iterable[Callable[[], bool]], decisive: bool) -> bool:
    failure: Exception | None = None
    for part in parts:
        try:
            if part() is decisive:
                return decisive
        except (Unreadable, _OtherFailure) as error:
            failure = failure if isinstance(failure, Unreadable) else error
    if failure:
        raise failure
    return not decisive


def _check_comparison(node: Node, values: list[Any], scope: _Scope) -> None:
    """Raises if an argument is unequal to something only because their types differ."""
    if node.function in ("_==_", "_!=_"):
        others = values[1:]
    elif node.function == "@in" and isinstance(values[1], list | dict):
        others = list(values[1])
    else:
        return
    left, right = map(scope.argument, node.children)
    own, types = _type_of(values[0]), set(map(_type_of, others))
    wanted = types - {_NULL}  # A test for null says nothing about the type.
    if left and wanted and own not in types and (left, own) not in scope.accepted:
        raise _fault(left, " or ".join(sorted(wanted)))
    is_odd = any(each != own and (right, each) not in scope.accepted for each in types)
    if right and not left and own != _NULL and is_odd and (own, values[0]) not in ((_type_of(v), v) for v in others):
        raise _fault(right, "" if node.function == "@in" else own)


def _error_for(node: Node, values: list[Any], scope: _Scope) -> Exception:
    """The error to raise for a node that failed although all its operands have values."""
    names, types = list(map(scope.argument, node.children)), list(map(_type_of, values))
    if node.function == "@in":
        return _fault(names[1], "a list")
    if (_key_name(node) or node.kind == "has") and not isinstance(values[0], dict):
        return _fault(names[0], "an object")
    if _key_name(node):
        return Unreadable(f"lack '{scope.argument(node)}'")
    usual = _NUMBER if node.function.startswith("_") else _STRING
    operands = list(zip(node.children, names, types, strict=True))
    ours = [(name, type) for _, name, type in operands if name is not None]
    others = [(child, type) for child, name, type in operands if name is None]
    # Metadata has no fixed types either, so it may be what does not fit.
    odd_metadata = any(type != usual and child.variables & {"metadata", "key.metadata"} for child, type in others)
    if not ours or (odd_metadata and all(type in (_NUMBER, _STRING) for _, type in ours)):
        return _OtherFailure()
    name = next((name for name, type in ours if type != usual), ours[0][0])
    return _fault(name, others[0][1] if others and node.function in _ORDERINGS else "")


def _fault(argument: str | None, wanted: str = "") -> Exception:
    if argument is None:
        return _OtherFailure()
    if not argument:
        return Unreadable("have the wrong type or form")
    if not wanted:
        return Unreadable(f"have the wrong type or form for '{argument}'")
    return Unreadable(f"have the wrong type for '{argument}' (it must be {wanted})")


def _key_name(node: Node) -> str:
    """The name in `a.name` or `a["name"]`."""
    if node.function == "_[_]" and isinstance(index := node.children[1].constant, str):
        return index
    return node.name if node.kind == "field" else ""


def _arguments_read(node: Node) -> set[str]:
    """The names of the arguments that a node reads. Empty if it uses `args` as a whole."""
    names = {
        _key_name(each)
        for each in node.walk()
        for child in each.children
        if child.kind == "variable" and child.name == "args"
    }
    return set() if "" in names else names


def _operands(node: Node, operator: str) -> Iterator[Node]:
    for child in node.children:
        yield from _operands(child, operator) if child.function == operator else [child]


def _type_of(value: object) -> str:
    return _NULL if value is None else next((_TYPES[kind] for kind in type(value).__mro__ if kind in _TYPES), "other")
