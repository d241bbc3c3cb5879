import time
from dataclasses import replace
from functools import partial

from pydantic import Field

from handrail.api import (
    RECORDING,
    Decision,
    Duration,
    Edited,
    Globs,
    Result,
    Skip,
    Stage,
    ToolCall,
    ToolFilter,
    ToolHandler,
    ToolOutcome,
    ToolPhase,
    UpstreamError,
    Url,
    log,
    safe_label,
    skipped,
)
from handrail.jsonio import Json

MAX_ARGUMENTS = 1 << 20
_CONTEXT = 2000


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
        question = await self._question(tool)
        if len(tool.arguments) > MAX_ARGUMENTS:
            return Skip("Its arguments are too long for a person to review.")
        self.decide(tool, "ask")
        if self.mode == "shadow":
            return await proceed(tool)

        decision = await self.decision_on(tool, question)
        entry = {"stage": self.name, "tool": safe_label(tool.name), "decision": decision.kind}
        tool.call.request.record.approvals.append(entry)
        if recording := RECORDING.get():
            recording.approvals.append([tool.name, tool.place, list(decision)])
        self.decide(tool, decision.kind)
        match decision.kind:
            case "approve":
                return await proceed(replace(tool, approved_by=tool.approved_by | {self.name}))
            case "edit":
                return Edited(replace(tool, arguments=decision.arguments, approved_by=frozenset({self.name})))
            case "respond":
                return Result(decision.message)
            case "reject":
                return skipped(f"A person rejected it. {decision.message or self.message or ''}".strip())
            case _:
                return skipped(f"It was rejected, as nobody approved it in time. {self.message or ''}".strip())

    async def decision_on(self, tool: ToolCall, question: dict[str, Json]) -> Decision:
        place = f"{self.name}:{tool.place}:{tool.arguments}"
        return await tool.call.request.checkpoint.ask(place, question, partial(self._announce, tool, question))

    async def _question(self, tool: ToolCall) -> dict[str, Json]:
        call, now = tool.call, time.time()
        return {
            "tool": tool.name,
            "arguments": tool.args,
            "arguments_text": tool.arguments.strip() or "{}",  # Parsing rounds long decimals.
            "stage": self.name,
            "key": call.request.caller.key_name or None,
            "user": call.view.user[:_CONTEXT],
            "session": (await call.request.session.name())[:_CONTEXT],
            "model": call.model[:_CONTEXT],
            "request_id": call.request.record.id,
            "created_at": now,
            "expires_at": now + self.timeout,
            "user_text": call.view.user_text[-_CONTEXT:],
            "assistant_text": tool.said[-_CONTEXT:],
        }

    def _announce(self, tool: ToolCall, question: dict[str, Json], id: str) -> None:
        request = tool.call.request
        log.info("approval_waiting", request_id=request.record.id, stage=self.name, approval=id)
        if not self.notify:
            return
        # The model wrote the name, and could have put anything in it.
        known = tool.offer or tool.name in tool.call.tools or tool.name in self.tools
        name = tool.name if known else "(undeclared)"
        url = f"{request.own_url}/console#{id}"
        notice = {
            "version": 1,
            "event": "approval.requested",
            "id": id,
            "tool": name,
            **{key: question[key] for key in ("stage", "key", "request_id", "expires_at")},
            "url": url,
            "text": f"A tool call is waiting for approval: {url}",
        }

        def failed(error: UpstreamError) -> None:
            self.decide(tool, "notify_failed")
            log.warning("notify_failed", request_id=request.record.id, stage=self.name, cause=error.message)

        request.services.webhooks.notify(self.notify, notice, failed)
