"""A `when` condition: a CEL expression that is type-checked when the policy loads."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from handrail import jsonio
from handrail.api.arguments import Unreadable
from handrail.api.call import Call
from handrail.api.conditions.argument_check import TOO_MANY, ArgumentCheck
from handrail.api.conditions.syntax import Node, Tree
from handrail.api.conditions.variables import NAMES, variables
from handrail.api.tool_call import ToolCall
from handrail.detect.patterns import compile_regex
from handrail.errors import Unavailable
from handrail.spelling import with_hint

_TEXT, _ANY_MAP = cel.Type.STRING, cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
_TEXTS = cel.Type.List(_TEXT)


def _text_in(value: Any) -> str:
    """All the strings in a value, as one text. A command given as a list of words reads as it would be typed."""
    if isinstance(value, dict):
        return "\n".join(filter(None, map(_text_in, value.values())))
    if isinstance(value, list):
        return " ".join(filter(None, map(_text_in, value)))
    return value if isinstance(value, str) else ""


_NOT_TEXT = {
    "stream": cel.Type.BOOL,
    "headers": cel.Type.Map(_TEXT, _TEXT),
    "key.metadata": _ANY_MAP,
    "metadata": _ANY_MAP,
    "tokens": cel.Type.INT,
}
_TOOL_VARIABLES: dict[str, tuple[Any, Callable[[ToolCall], Any]]] = {
    "tool": (_TEXT, lambda tool: tool.name),
    "args": (_ANY_MAP, lambda tool: tool.args),
    "args_text": (_TEXT, lambda tool: _text_in(tool.args)),
    "effects.commands": (
        cel.Type.List(_ANY_MAP),
        lambda tool: [{"program": each.target, "args": list(each.args)} for each in tool.effects.commands],
    ),
    "effects.reads": (_TEXTS, lambda tool: list(tool.effects.reads)),
    "effects.writes": (_TEXTS, lambda tool: list(tool.effects.writes)),
    "effects.deletes": (_TEXTS, lambda tool: list(tool.effects.deletes)),
    "effects.hosts": (_TEXTS, lambda tool: list(tool.effects.hosts)),
    "effects.opaque": (cel.Type.BOOL, lambda tool: tool.effects.opaque),
}
_TYPES = {name: _NOT_TEXT.get(name, _TEXT) for name in NAMES}
_TYPES |= {name: kind for name, (kind, _) in _TOOL_VARIABLES.items()}


def _environment_with(untyped: Iterable[str]) -> cel.Env:
    return cel.NewEnv(variables=_TYPES | dict.fromkeys(untyped, cel.Type.DYN), extensions=[ext_strings.ExtStrings()])


_ENVIRONMENT = _environment_with(())

_STRING = r"""[rR](?:"[^"]*"|'[^']*')|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NAME = re.compile(rf"{_STRING}|\.\s*\w+|((?:key|effects)\s*\.\s*\w+|\w+)")
_HEADER_READ = re.compile(r"""(?<!has\()\bheaders\s*(?:\[\s*["']([^"']+)["']\s*\]|\.(\w+)\b(?!\())""")
_LITERAL_PATTERN = re.compile(rf"\.matches\(\s*({_STRING})\s*\)")
_EACH_COMMAND = re.compile(r"\beffects\.commands\.\w+\(\s*(\w+)\s*,")
_COMMAND_FIELDS = ("program", "args")
_KEY_INDEX = re.compile(rf"""{_STRING}|(?<![\w.])(key|effects)\s*\[\s*["'](\w+)["']\s*\]""")
_INTEGER = re.compile(rf"{_STRING}|(?<![\w.\[])(\d+)(?![\w.])")
_UNSAFE_FOR_CEL = re.compile("[\x00\ud800-\udfff]")


class Condition:
    def __init__(self, source: str, possible: Mapping[str, Collection[str]] = {}) -> None:
        """`possible` has the values that some variables can take. Raises ValueError, with the cause."""
        # `key.name` is one variable to CEL, so that it has a type.
        source = _KEY_INDEX.sub(lambda match: f"{match[1]}.{match[2]}" if match[1] else match[0], source)
        names = {"".join(name.split()) for name in _NAME.findall(source)}
        try:
            self._program = _ENVIRONMENT.compile(source)
        except RuntimeError as error:
            raise ValueError(_explained(str(error), names)) from None
        if self._program.return_type().name() not in ("BOOL", "DYN"):
            raise ValueError("must be true or false, such as: tokens > 1000")
        for literal in _LITERAL_PATTERN.findall(source):
            try:
                compile_regex(_ENVIRONMENT.compile(literal).eval().value())
            except ValueError as error:
                raise ValueError(f"has an invalid RE2 pattern ({error})") from None
        for variable in _EACH_COMMAND.findall(source):
            for field in re.findall(rf"{_STRING}|(?<![\w.]){variable}\.(\w+)", source):
                if field and field not in _COMMAND_FIELDS:
                    raise ValueError(with_hint(f"a command has no '{field}'", field, _COMMAND_FIELDS))
        tree = Tree(self._program)
        self._source = source
        self._has_arithmetic = any(node.function in ("_+_", "_-_", "_*_", "_/_") for node in tree.root.walk())
        compared = list(_compared(tree.root))
        # A misspelt value would switch the stage off as silently as a misspelt name.
        for name, value, _ in compared:
            if name in possible and value not in possible[name]:
                cause, known = f"unknown {name} '{value}'", list(filter(None, possible[name]))
                raise ValueError(with_hint(cause, value, known) if known else f"{cause}; the policy has no 'keys'")
        self.routes_wanted = [value for name, value, is_wanted in compared if name == "route" and is_wanted]
        self._arguments = ArgumentCheck(tree, _environment_with) if names & {"args", "args_text"} else None
        self._names = names.intersection(NAMES)
        self._headers = [indexed or dotted for indexed, dotted in _HEADER_READ.findall(source)]
        self.needs_session = "session" in names
        self._tool_getters = {name: getter for name, (_, getter) in _TOOL_VARIABLES.items() if name in names}
        self.is_about_tools = bool(self._tool_getters)
        self.reads_effects = any(name.startswith("effects.") for name in self._tool_getters)

    async def __call__(self, call: Call, tool: ToolCall | None = None) -> bool:
        """Whether the condition holds. Raises Unreadable if a tool's arguments are at fault, or else Unavailable."""
        data = await variables(call, self._names)
        unreadable = None
        for name, getter in self._tool_getters.items():
            try:
                data |= {name: getter(tool)} if tool else {}
            except Unreadable as error:  # The rest of the condition may settle it.
                unreadable = error
        for name in self._headers if "headers" in data else ():  # CEL maps have no default.
            data["headers"][name] = data["headers"].get(name.lower(), "")
        data = _for_cel(data)
        try:
            return self._evaluate(data, bool(tool), unreadable)
        except Unreadable:
            # JSON has one kind of number, and CEL cannot multiply 9.5 by 2.
            for each in self._in_doubles if "args" in data else ():
                with suppress(Unreadable, Unavailable):
                    return each._evaluate(data | {"args": jsonio.mapped(data["args"], int, float)}, True, None)
            raise

    @cached_property
    def _in_doubles(self) -> list["Condition"]:
        """The variants to try with doubles, if there is arithmetic: this one, and one with `2` written as `2.0`."""
        if not self._has_arithmetic:
            return []
        try:
            return [self, Condition(_INTEGER.sub(lambda it: f"{it[1]}.0" if it[1] else it[0], self._source))]
        except ValueError:
            return [self]

    def _evaluate(self, data: dict[str, Any], has_tool: bool, unreadable: Unreadable | None) -> bool:
        try:
            result = self._program.eval(data=data).value()
        except RuntimeError as error:
            if self._arguments and self._arguments.has_loop and "Iteration budget" in str(error):
                raise Unreadable(TOO_MANY) from None
            raise
        fault = self._arguments.fault_in(data) if self._arguments and has_tool and not unreadable else None
        if fault and not (isinstance(result, bool) and self._without_nulls(data) is result):
            raise fault
        if isinstance(result, bool):
            return result
        if unreadable:
            raise unreadable
        # CEL's own message can quote the request.
        missing = "Key not found" in str(result)
        raise Unavailable(
            "its condition read a key that this request lacks; guard it with has()"
            if missing
            else "its condition could not be evaluated for this request"
        )

    def _without_nulls(self, data: dict[str, Any]) -> object:
        """The result with null arguments left out. In strict mode, null is how a model leaves one out."""
        data = data | {"args": {name: value for name, value in data.get("args", {}).items() if value is not None}}
        return None if self._arguments and self._arguments.fault_in(data) else self._program.eval(data=data).value()


def _compared(node: Node, is_wanted: bool = True) -> Iterator[tuple[str, str, bool]]:
    """Each variable that is compared to a string, the string, and whether it is asked for rather than ruled out."""
    is_wanted ^= node.function in ("!_", "_!=_")
    for operand, value in node.comparisons():
        if operand.kind == "variable" and isinstance(value, str):
            yield operand.name, value, is_wanted
    for child in node.children:
        yield from _compared(child, is_wanted)


def _for_cel(value: Any) -> Any:
    """A value made safe for CEL, whose binding cuts text at a NUL and fails on lone surrogates and huge integers."""
    if isinstance(value, str):
        return _UNSAFE_FOR_CEL.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_for_cel(key): _for_cel(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_for_cel(item) for item in value]
    return float(Decimal(value)) if isinstance(value, int) and abs(value) >= 2**63 else value


def _explained(message: str, names: set[str]) -> str:
    cause = re.sub(r"^.*?<input>:\d+:\d+: | \(in container ''\)| \[\w+\]$", "", message.splitlines()[0])
    if unknown := re.search(r"undeclared reference to '([\w.]+)'", cause):
        given = next((name for name in names - _TYPES.keys() if name.startswith(f"{unknown[1]}.")), unknown[1])
        return with_hint(f"unknown name '{given}'", given, _TYPES)
    return f"invalid CEL: {cause}"
