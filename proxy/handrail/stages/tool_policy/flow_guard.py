from handrail.api import (
    VERDICTS,
    Call,
    Charge,
    Globs,
    ModelHandler,
    Reply,
    Stage,
    ToolAction,
    ToolCall,
    ToolFilter,
    ToolHandler,
    ToolObserver,
    ToolOutcome,
    ToolPhase,
    named_by,
)


class FlowGuard(
    Stage,
    ToolFilter,
    ToolObserver,
    use="flow_guard",
    tool_phase=ToolPhase.JUDGE,
    needs_history=True,
    sees_hosted_tools=True,
):
    """Refuses some tools once the session has read what others returned."""

    after: Globs
    """Globs of the tools whose results are not trusted."""
    tools: Globs
    """Globs of the tools to refuse from then on."""
    action: ToolAction = "skip"
    """What becomes of a call to one of `tools`."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        await self._is_tainted(call)  # This also records it.
        return await proceed(call)

    async def tool_used(self, tool: ToolCall, result: str | None) -> None:
        # Not when its result arrives: with the history at the provider, a result does not name its tool.
        if tool.matches(self.after):
            await tool.call.request.session.charge(Charge(self.name, 1))

    def applies_to(self, tool: ToolCall) -> bool:
        return tool.matches(self.tools)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        if not await self._is_tainted(tool.call):
            return await proceed(tool)
        reason = f"This session has read untrusted content, so the policy no longer allows the tool '{tool.name}'."
        return VERDICTS[self.action](reason)

    async def _is_tainted(self, call: Call) -> bool:
        """Whether the session has read untrusted results. It also checks the history, for calls we never saw."""
        session = call.request.session
        has_read = not session.tally(self.name) and named_by(self.after, call.request.view.tools_used)
        await session.charge(Charge(self.name, int(has_read)))  # Even 0 keeps the count from expiring.
        return session.tally(self.name) > 0
