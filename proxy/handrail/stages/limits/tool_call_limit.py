from handrail.api import CallLimit, Globs, ToolAction, ToolCall, ToolHandler, ToolOutcome, ToolPhase


class ToolCallLimit(CallLimit):
    """Caps the tool calls of a session and of a run."""

    use = "tool_call_limit"
    tool_phase = ToolPhase.JUDGE

    tools: Globs = ["*"]
    """Globs of the tools that share this limit."""
    action: ToolAction = "skip"
    """What becomes of a call past the limit."""

    def covers(self, tool: ToolCall) -> bool:
        return tool.matches(self.tools)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        session = tool.call.request.session
        used_up = await self.take_one(session, "call")
        if not used_up:
            tool.unless_used(lambda: self.give_back(session))
            return await proceed(tool)
        which = "" if self.tools == ["*"] else f" to {', '.join(self.tools)}"
        return self.withhold(tool, self.action, f"Tool call limit reached: {used_up}{which}.")
