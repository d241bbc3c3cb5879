from handrail import VERDICTS, CallLimit, Globs, ToolAction, ToolCall, ToolFilter, ToolHandler, ToolOutcome, ToolPhase


class ToolCallLimit(CallLimit, ToolFilter, use="tool_call_limit", tool_phase=ToolPhase.JUDGE):
    """Caps the tool calls of a session and of a run."""

    tools: Globs = ["*"]
    """Globs of the tools that share this limit."""
    action: ToolAction = "skip"
    """What becomes of a call past the limit."""

    def applies_to(self, tool: ToolCall) -> bool:
        return tool.matches(self.tools)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        used_up = await self.take_one(tool.call, "call")
        if not used_up:
            tool.unless_used(lambda: self.give_back(tool.call))
            return await proceed(tool)
        which = "" if self.tools == ["*"] else f" to {', '.join(self.tools)}"
        return VERDICTS[self.action](f"Tool call limit reached: {used_up}{which}.")
