from typing import Self

from pydantic import model_validator

from handrail.pipeline import ToolAction, ToolCall, ToolGuard, ToolHandler, ToolOutcome
from handrail.pipeline.options import Count, Globs
from handrail.store.base import Charge


class ToolCallLimit(ToolGuard):
    """Caps the tool calls of a session and of a run."""

    use = "tool_call_limit"

    tools: Globs = ["*"]
    """Globs of the tools that share this limit."""
    per_session: Count | None = None
    """The most calls in one session."""
    per_run: Count | None = None
    """The most calls for one user message."""
    action: ToolAction = "skip"
    """What becomes of a call past the limit."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.per_session is None and self.per_run is None:
            raise ValueError("needs per_session, per_run or both")
        return self

    def covers(self, tool: ToolCall) -> bool:
        return tool.matches(self.tools)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        session = tool.call.request.session
        exceeded = await session.charge(Charge(self.name, 1, self.per_session, self.per_run))
        if not exceeded:
            tool.unless_used(lambda: session.charge(Charge(self.name, -1)))
            return await proceed(tool)
        limit = self.per_session if exceeded == "session" else self.per_run
        which = "" if self.tools == ["*"] else f" to {', '.join(self.tools)}"
        reason = f"Tool call limit reached: this {exceeded} has used its {limit} call{'s' * (limit != 1)}{which}."
        return self.withhold(tool, self.action, reason)
