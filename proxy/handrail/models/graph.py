"""Builds an ONNX graph, and runs it with ONNX Runtime.

The few messages of onnx.proto that this takes are written here, as the `onnx` package would add 25 MB.
"""

import os
import struct
from collections.abc import Callable, Mapping, Sequence

from handrail.models.words import Array

# Unless told before it is imported, the library reports its use to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

_Value = int | float | str | bytes

_IR_VERSION = 9
_OPERATOR_SETS = {"": 17, "com.microsoft": 1}
_TYPES = {"float32": 1, "int8": 3, "int64": 7}


class Graph:
    """A function from rows of floats to rows of floats. Its nodes see them as a batch of one."""

    INPUT = "input"

    def __init__(self) -> None:
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def add(self, operator: str, *inputs: str | Array, **attributes: float | list[int]) -> str:
        """Adds a node, and returns the name of its output. An array is a constant; "" is an input left out."""
        domain, _, kind = operator.rpartition(".")
        output = f"node{len(self._nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        settings = [_attribute(name, value) for name, value in attributes.items()]
        self._nodes.append(_message({1: names, 2: output, 3: output, 4: kind, 5: settings, 7: domain}))
        return output

    def compile(self, output: str) -> Callable[[Array], Array]:
        """The function runs on its caller's thread alone, and several threads may call it at once."""
        floats = _message({1: _message({1: _TYPES["float32"]})})
        given, returned = (_message({1: name, 2: floats}) for name in (self.INPUT, output))
        graph = _message({1: self._nodes, 2: "graph", 5: self._constants, 11: given, 12: returned})
        sets = [_message({1: domain, 2: version}) for domain, version in _OPERATOR_SETS.items()]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(
            _message({1: _IR_VERSION, 7: graph, 8: sets}), options, ["CPUExecutionProvider"]
        )
        return lambda rows: session.run(None, {Graph.INPUT: rows[None]})[0][0]

    def _constant(self, array: Array) -> str:
        name = f"constant{len(self._constants)}"
        tensor = _message({1: array.shape, 2: _TYPES[array.dtype.name], 8: name, 9: array.tobytes()})
        self._constants.append(tensor)
        return name


def _attribute(name: str, value: float | list[int]) -> bytes:
    field, kind = {float: (2, 1), int: (3, 2), list: (8, 7)}[type(value)]
    return _message({1: name, field: value, 20: kind})


def _message(fields: Mapping[int, _Value | Sequence[_Value]]) -> bytes:
    """A protocol buffer, from each field's number and its value or values."""
    listed = {number: [own] if isinstance(own, _Value) else own for number, own in fields.items()}
    return b"".join(_field(number, value) for number, values in listed.items() for value in values)


def _field(number: int, value: _Value) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
