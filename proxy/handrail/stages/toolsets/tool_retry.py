import asyncio

from handrail.api import Globs, Result, RetryingStage, ToolCall, ToolFilter, ToolHandler, ToolOutcome, ToolPhase


class ToolRetry(RetryingStage, ToolFilter, use="tool_retry", tool_phase=ToolPhase.RETRY, sees_outcomes_in_shadow=True):
    """Runs a tool of Handrail's own again if it fails."""

    tools: Globs = ["*"]
    """Globs of the tools that are safe to run twice."""

    def applies_to(self, tool: ToolCall) -> bool:
        return tool.offer is not None and tool.matches(self.tools)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        outcome = await proceed(tool)
        for retries in range(self.attempts - 1):
            if not (isinstance(outcome, Result) and outcome.ran and outcome.failed):
                break
            self.decide(tool, "retry")
            if self.mode == "shadow":
                break
            await asyncio.sleep(self.wait_after(retries))
            outcome = await proceed(tool)
        return outcome
