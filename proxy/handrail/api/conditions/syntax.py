"""The syntax tree of a compiled CEL expression.

The binding gives it only as a serialized `cel.expr.CheckedExpr`. The numbers here are the fields of that message, in
CEL's checked.proto and syntax.proto. Reading so few of them is not worth a dependency on protobuf.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from cel_expr_python import cel

Kind = Literal["constant", "variable", "field", "has", "call", "list", "map", "loop"]

_CONSTANT_TYPES: dict[int, object] = {1: None, 2: False, 3: 0, 4: 0, 5: 0.0, 7: b""}


@dataclass(frozen=True, eq=False)
class Node:
    kind: Kind
    name: str  # Of the variable, the field, the function (`_==_`, `@in`, `size`) or the loop's variable.
    children: tuple["Node", ...]  # A map's are key, value, key…; a loop's are its range, start and step.
    serialized: bytes
    constant: object = None  # A string as it is. Of any other constant, only the type is right.
    accumulator: str = ""  # The variable in which a loop keeps its result.

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def variables(self) -> frozenset[str]:
        return frozenset(node.name for node in self.walk() if node.kind == "variable")

    @property
    def function(self) -> str:
        return self.name if self.kind == "call" else ""

    def comparisons(self) -> Iterator[tuple["Node", object]]:
        """If this is `==`, `!=` or `in`: an operand, with each constant that it is compared to."""
        if self.function in ("_==_", "_!=_"):
            pairs = [self.children, self.children[::-1]]
        elif self.function == "@in" and (collection := self.children[1]).kind in ("list", "map"):
            pairs = [(self.children[0], each) for each in collection.children[:: 2 if collection.kind == "map" else 1]]
        else:
            pairs = []
        return ((operand, other.constant) for operand, other in pairs if other.kind == "constant")


class Tree:
    def __init__(self, program: cel.Expression) -> None:
        envelope = _fields(program.serialize())
        self._type_url, checked = envelope[1][0], _fields(envelope[2][0])
        self._annotations = b"".join(_field(number, each) for number in (2, 3) for each in checked[number])
        self.root = _node(checked[4][0])

    def serialized(self, node: Node) -> bytes:
        """One node as a program of its own, for `Env.deserialize`."""
        return _field(1, self._type_url) + _field(2, self._annotations + _field(4, node.serialized))


def _node(data: bytes) -> Node:
    number, (body,) = max(_fields(data).items())
    own = _fields(body)

    def text(field: int) -> str:
        return b"".join(own[field]).decode(errors="replace")

    def nodes(*fields: int) -> tuple[Node, ...]:
        return tuple(_node(each) for field in fields for each in own[field])

    match number:
        case 3:
            return Node("constant", "", (), data, text(6) if 6 in own else _CONSTANT_TYPES.get(max(own)))
        case 4:
            return Node("variable", text(1), (), data)
        case 5:
            return Node("has" if own[3] else "field", text(2), nodes(1), data)
        case 6:
            return Node("call", text(2), nodes(1, 3), data)
        case 7:
            return Node("list", "", nodes(1), data)
        case 8:
            parts = (each for entry in map(_fields, own[2]) for each in entry[3] + entry[4])
            return Node("map", "", tuple(map(_node, parts)), data)
    return Node("loop", text(1), nodes(2, 4, 6), data, accumulator=text(3))


def _fields(data: bytes) -> defaultdict[int, list[bytes]]:
    fields: defaultdict[int, list[bytes]] = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        if tag & 7 == 2:
            size, at = _varint(data, at)
        else:
            size = {1: 8, 5: 4}.get(tag & 7) or _varint(data, at)[1] - at
        fields[tag >> 3].append(data[at : at + size])
        at += size
    return fields


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if data[at] < 128:
        return data[at], at + 1
    high, end = _varint(data, at + 1)
    return data[at] - 128 + (high << 7), end


def _field(number: int, data: bytes) -> bytes:
    head, size = [number << 3 | 2], len(data)
    while size >= 128:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + data
