"""A stage with a hook for tool calls."""

from enum import IntEnum
from typing import ClassVar, Literal

from handrail.errors import Refusal
from handrail.pipeline.stage import RefusingStage, Stage
from handrail.pipeline.tools.call import End, Result, ToolCall, ToolHandler, ToolOutcome, skipped

ToolAction = Literal["skip", "end", "deny"]


class ToolPhase(IntEnum):
    """All of a reply's calls pass one phase before any enters the next. File order holds within a phase."""

    REWRITE = 0
    JUDGE = 1
    APPROVE = 2
    RUN = 3


class ToolStage(Stage):
    tool_phase: ClassVar[ToolPhase] = ToolPhase.JUDGE
    sees_hosted_tools: ClassVar[bool] = False

    def covers(self, tool: ToolCall) -> bool:
        """Asked before `when`, which may read arguments that only these tools have."""
        return True

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        return await proceed(tool)

    async def tool_used(self, tool: ToolCall, result: str | None) -> None:
        """Told of each call that is released or has run, whatever `when` says. Only one run here has a result."""

    def decide_on(self, tool: ToolCall, action: str) -> None:
        action = "remove" if tool.hosted else action
        tool.call.request.record.decide(self.name, action, self.mode, tool=tool.name)


class ToolGuard(ToolStage, RefusingStage):
    def withhold(self, tool: ToolCall, action: ToolAction, reason: str, message: str | None = None) -> Result | End:
        self.decide_on(tool, action)
        said = message or self.message or reason
        if action == "skip" or tool.hosted:
            return skipped(said)
        if action == "deny":
            raise Refusal(self.use, said)
        return End(said)
