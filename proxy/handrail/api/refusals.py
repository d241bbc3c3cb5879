"""Refusing and failing, for where a hook cannot just return a verdict or raise."""

from handrail.api.call import Call
from handrail.api.stage import Stage, record_decision, recordable, spec_of
from handrail.api.tool_call import Result, Stop, ToolCall, skipped
from handrail.api.verdicts import ToolAction
from handrail.errors import NotRecorded, Refusal, StageFailed, Unavailable
from handrail.store.base import StoreDown
from handrail.telemetry import log


def refuse(stage: Stage, call: Call, reason: str) -> Refusal:
    """Counts a refusal, and gives the error to raise. For the middle of a stream, where Deny cannot be returned."""
    record_decision(stage, call, "deny", reason=recordable(stage, reason))
    return Refusal(spec_of(stage).use, stage.message or reason)


def withhold(
    stage: Stage, tool: ToolCall, action: ToolAction, reason: str, message: str | None = None
) -> Result | Stop:
    """What Skip, End and Deny do to a tool call. `message` goes before the stage's own."""
    action = "skip" if action == "ask" else action  # Only the verdict Ask can wait.
    record_decision(stage, tool, action, reason=recordable(stage, reason))
    said = message or stage.message or reason
    if action == "skip" or tool.hosted:
        return skipped(said)
    if action == "deny":
        raise Refusal(spec_of(stage).use, said)
    return Stop(said)


def report_failure(stage: Stage, call: Call, error: Exception, can_go_on: bool = True) -> None:
    """Counts a stage's failure, and raises unless the policy lets the request go on."""
    cause = str(error) if isinstance(error, Unavailable) else f"internal error ({type(error).__name__})"
    is_safe = not isinstance(error, Unavailable) or ":" not in spec_of(type(stage)).use or isinstance(error, StoreDown)
    record_decision(stage, call, "error", reason=f"The stage failed: {cause}." if is_safe else "")
    call.request.record.failures.append((stage.name, error))
    if not isinstance(error, Unavailable):
        log.crash("stage_error", error, request_id=call.request.record.id, stage=stage.name)
    if not can_go_on or (stage.on_error == "deny" and stage.mode == "enforce" and type(error) is not NotRecorded):
        raise StageFailed(spec_of(stage).use, f"Stage '{stage.name}' failed: {cause}.") from None
