from collections.abc import Mapping
from dataclasses import replace

from handrail import jsonio
from handrail.api import (
    Globs,
    JsonObject,
    Stage,
    ToolCall,
    ToolFilter,
    ToolHandler,
    ToolOutcome,
    ToolPhase,
    either_or_both,
    exact_arguments,
)
from handrail.jsonio import Json


class ToolArgs(Stage, ToolFilter, use="tool_args", can_refuse=False, tool_phase=ToolPhase.REWRITE):
    """Forces or fills in the arguments of tool calls."""

    tools: Globs = ["*"]
    """Globs of the tools that it is about."""
    set: JsonObject = {}
    """Arguments that replace the model's, merged deeply."""
    defaults: JsonObject = {}
    """Arguments for where the model gave none, or null, merged deeply."""

    _has_arguments = either_or_both("set", "defaults")

    def applies_to(self, tool: ToolCall) -> bool:
        return tool.matches(self.tools)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        _ = tool.args  # A call whose arguments cannot be read is skipped.
        given = exact_arguments(tool.arguments)
        written = jsonio.dumps(_forced(_filled(given, self.defaults), self.set))
        if written == jsonio.dumps(given):  # As text, since Python takes 1 and true for equal.
            return await proceed(tool)
        self.decide(tool, "rewrite")
        return await proceed(replace(tool, arguments=written.decode()))


def _filled(given: Json, defaults: Json) -> Json:
    if isinstance(given, Mapping) and isinstance(defaults, Mapping):
        return {**given, **{key: _filled(given.get(key), value) for key, value in defaults.items()}}
    return defaults if given is None else given


def _forced(given: Json, forced: Json) -> Json:
    if not isinstance(given, Mapping) or not isinstance(forced, Mapping):
        return forced
    # A client that ignores letter case could otherwise take the model's `Theme` for our `theme`.
    taken = {key.casefold() for key in forced}
    kept = {key: value for key, value in given.items() if key in forced or key.casefold() not in taken}
    return {**kept, **{key: _forced(given.get(key), value) for key, value in forced.items()}}
