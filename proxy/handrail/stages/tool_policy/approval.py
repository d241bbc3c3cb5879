from pydantic import Field

from handrail.api import (
    ApprovalTerms,
    Duration,
    Globs,
    Stage,
    ToolCall,
    ToolFilter,
    ToolHandler,
    ToolOutcome,
    ToolPhase,
    Url,
    ask_person,
)


class Approval(Stage, ToolFilter, use="approval", tool_phase=ToolPhase.APPROVE, sees_hosted_tools=True):
    """Holds tool calls until a person approves, edits, rejects or answers them."""

    tools: Globs = ["*"]
    """Globs of the tools that need approval."""
    timeout: Duration = 300
    """With no decision by then, the call is rejected."""
    notify: Url | None = Field(None, repr=False)
    """Gets a signed POST, with a link to the console, for each new approval."""

    def applies_to(self, tool: ToolCall) -> bool:
        return tool.matches(self.tools) and self.name not in tool.approved_by

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        return await ask_person(self, tool, proceed, ApprovalTerms(self.timeout, self.notify, self.tools))
