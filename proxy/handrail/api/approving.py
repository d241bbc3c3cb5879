"""Holds a tool call until a person decides, for the `approval` stage and for any stage's `action: ask`."""

import time
from dataclasses import replace
from functools import partial

from handrail.api.call import ApprovalTerms
from handrail.api.refusals import withhold
from handrail.api.stage import Stage, record_decision
from handrail.api.tool_call import Edited, Result, ToolCall, ToolDecision, ToolHandler, skipped
from handrail.errors import UpstreamError
from handrail.jsonio import Json
from handrail.sessions.approvals import Decision
from handrail.telemetry import log
from handrail.telemetry.metrics import safe_label
from handrail.telemetry.recording import RECORDING

_MAX_ARGUMENTS = 1 << 20
_CONTEXT = 2000
_FULL_CONTEXT = 50_000


async def ask_person(stage: Stage, tool: ToolCall, proceed: ToolHandler, terms: ApprovalTerms) -> ToolDecision:
    """Asks in the name of `stage`. The one answer also settles the doubts that other stages have raised."""
    question = await _question(stage, tool, terms)
    if len(tool.arguments) > _MAX_ARGUMENTS:
        return withhold(stage, tool, "skip", "Its arguments are too long for a person to review.")
    record_decision(stage, tool, "ask")
    if stage.mode == "shadow":
        return await proceed(tool)

    decision = await _decision(stage, tool, question, terms)
    entry = {"stage": stage.name, "tool": safe_label(tool.name), "decision": decision.kind}
    request = tool.call.request
    entry |= {"by": decision.by} if decision.by else {}
    request.record.approvals.append(entry | ({"new_tool": safe_label(decision.tool)} if decision.tool else {}))
    if recording := RECORDING.get():
        recording.approvals.append([tool.name, tool.place, list(decision[: 4 if decision.tool else 3])])
    record_decision(stage, tool, decision.kind)
    answered = frozenset({stage.name, *(doubt.stage for doubt in tool.doubts)})
    if decision.kind in ("approve", "edit") and decision.message.strip():
        request.checkpoint.review(tool.first_place).setdefault("messages", {})[stage.name] = decision.message
    match decision.kind:
        case "approve":
            return await proceed(replace(tool, approved_by=tool.approved_by | answered, doubts=()))
        case "edit":
            if decision.tool:  # The doubts that the person has seen were about the first tool.
                answered -= {doubt.stage for doubt in tool.doubts}
            return Edited(replace(tool, arguments=decision.arguments, approved_by=answered, doubts=()), decision.tool)
        case "respond":
            return Result(decision.message)
        case "reject":
            return skipped(f"A person rejected it. {decision.message or stage.message or ''}".strip())
        case _:
            return skipped(f"It was rejected, as nobody approved it in time. {stage.message or ''}".strip())


async def _decision(stage: Stage, tool: ToolCall, question: dict[str, Json], terms: ApprovalTerms) -> Decision:
    request = tool.call.request
    if recorded := request.services.recorded_decisions:
        return recorded(tool.name, tool.place)
    place = f"{stage.name}:{tool.place}:{tool.arguments}"
    return await request.checkpoint.ask(
        tool.first_place, place, question, partial(_announce, stage, tool, question, terms)
    )


async def _question(stage: Stage, tool: ToolCall, terms: ApprovalTerms) -> dict[str, Json]:
    call, now = tool.call, time.time()
    return {
        "tool": tool.name,
        "arguments": tool.args,
        "arguments_text": tool.arguments.strip() or "{}",  # Parsing rounds long decimals.
        "other_tools": _other_tools(tool),
        "stage": stage.name,
        "reason": " ".join(dict.fromkeys(doubt.reason for doubt in tool.doubts))[:_CONTEXT],
        "passage": "\n\n".join(dict.fromkeys(doubt.passage for doubt in tool.doubts if doubt.passage))[:_CONTEXT],
        "key": call.request.caller.key_name or None,
        "team": call.request.caller.team or None,
        "user": call.view.user[:_CONTEXT],
        "session": (await call.request.session.name())[:_CONTEXT],
        "model": call.model[:_CONTEXT],
        "request_id": call.request.record.id,
        "created_at": now,
        "expires_at": now + terms.timeout,
        **_long_text("user_text", call.view.user_text),
        **_long_text("assistant_text", tool.said),
    }


def _long_text(name: str, text: str) -> dict[str, Json]:
    """A text's end, for the list; its length; and under `…_full` as much of it as the store should hold."""
    fields = {name: text[-_CONTEXT:], f"{name}_length": len(text)}
    if len(text) <= _CONTEXT:
        return fields
    half, left_out = _FULL_CONTEXT // 2, len(text) - _FULL_CONTEXT
    full = f"{text[:half]}\n\n[{left_out:,} characters are left out]\n\n{text[-half:]}" if left_out > 0 else text
    return {**fields, f"{name}_full": full}


def _other_tools(tool: ToolCall) -> list[str]:
    """The tools that a person may have the call go to instead, by the model's names for them."""
    view = tool.call.view
    if not (tool.is_function and view.dialect.tools):
        return []
    names = dict.fromkeys([*view.dialect.tools.functions(view.body), *tool.call.turn.own_tools])
    return [name for name in names if name and name not in (tool.name_for_model, tool.name)]


def _announce(stage: Stage, tool: ToolCall, question: dict[str, Json], terms: ApprovalTerms, id: str) -> None:
    request = tool.call.request
    log.info("approval_waiting", request_id=request.record.id, stage=stage.name, approval=id)
    if not terms.notify:
        return
    # The model wrote the name, and could have put anything in it.
    known = tool.offer or tool.name in tool.call.tools or tool.name in terms.known_tools
    url = f"{request.own_url}/console#{id}"
    notice = {
        "version": 1,
        "event": "approval.requested",
        "id": id,
        "tool": tool.name if known else "(undeclared)",
        **{key: question[key] for key in ("stage", "key", "request_id", "expires_at")},
        "url": url,
        "text": f"A tool call is waiting for approval: {url}",
    }

    def failed(error: UpstreamError) -> None:
        record_decision(stage, tool, "notify_failed")
        log.warning("notify_failed", request_id=request.record.id, stage=stage.name, cause=error.message)

    request.services.webhooks.notify(terms.notify, notice, failed)
