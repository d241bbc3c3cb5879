"""Lists the tool calls that wait for a person, and decides them."""

import asyncio
import json
import time
from typing import Literal

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict

from handrail.api.arguments import Unreadable, exact_arguments
from handrail.dialects.tools import as_text
from handrail.errors import BadRequest
from handrail.jsonio import Json
from handrail.policy.reloading import LivePolicy
from handrail.server.admin.access import Routes, admin_of, report
from handrail.server.admin.bodies import body_of, json_response, unknown_name, validated
from handrail.sessions.approvals import Approvals, Decision, Status


class _DecisionBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    decision: Literal["approve", "edit", "reject", "respond"]
    tool: str | None = None
    arguments: Json = None
    message: str | None = None


class ApprovalRoutes:
    def __init__(self, routes: Routes, policy: LivePolicy) -> None:
        self._policy = policy
        routes.add("GET", "/approvals", "viewer", self._pending)
        routes.add("GET", "/approvals/{id}", "viewer", self._one)
        routes.add("POST", "/approvals/{id}", "approver", self._decide)

    @property
    def _approvals(self) -> Approvals:
        sessions = self._policy.current.sessions
        return Approvals(sessions.store, sessions.keyring)

    async def _pending(self, request: Request) -> Response:
        approvals, only = self._approvals, admin_of(request).only_approval
        questions = {id: question for id, question in (await approvals.pending()).items() if only in (None, id)}
        statuses = await asyncio.gather(*map(approvals.status, questions))
        data = [
            {name: value for name, value in _waiting(id, question, status).items() if not name.endswith("_full")}
            for (id, question), status in zip(questions.items(), statuses, strict=True)
        ]
        return json_response({"now": time.time(), "data": data})

    async def _one(self, id: str) -> Response:
        approvals = self._approvals
        question, status = (await approvals.pending()).get(id), await approvals.status(id)
        if status.decision:
            return json_response(_closed(id, status.decision, status))
        if question:
            return json_response({**_waiting(id, question, status), "decision": None})
        raise _not_found()

    async def _decide(self, id: str, request: Request) -> Response:
        verdict, approvals = validated(_DecisionBody, await body_of(request)), self._approvals
        decision = _decision(verdict)._replace(by=admin_of(request).name, at=time.time())
        if question := (await approvals.pending()).get(id):
            decision = decision._replace(tool=_other_tool(verdict.tool, question))
            agent_gone = (await approvals.status(id)).agent_gone
            if await approvals.close(id, decision, question["expires_at"]):
                asked = {name: question[name] for name in ("request_id", "stage", "key")}
                report(self._policy.current, request, "approval", id=id, decision=decision.kind, **asked)
                return json_response({"id": id, "decision": decision.kind, "by": decision.by, "agent_gone": agent_gone})
        if earlier := await approvals.decision(id):
            by = f", by {earlier.by}" if earlier.by else ""
            raise BadRequest(f"This approval is already closed ({earlier.kind}{by}).", "already_decided", 409)
        raise _not_found()


def _not_found() -> BadRequest:
    return BadRequest("There is no approval with this id.", "approval_not_found", 404)


def _waiting(id: str, question: dict[str, Json], status: Status) -> dict[str, Json]:
    arguments = exact_arguments(question["arguments_text"])
    return {"id": id, **question, "arguments": arguments, "agent_gone": status.agent_gone}


def _closed(id: str, decision: Decision, status: Status) -> dict[str, Json]:
    return {
        "id": id,
        "decision": decision.kind,
        "by": decision.by or None,
        "new_tool": decision.tool or None,
        "outcome": status.outcome and status.outcome.kind,
        "outcome_reason": status.outcome and status.outcome.reason,
        "agent_gone": status.agent_gone,
    }


def _other_tool(name: str | None, question: dict[str, Json]) -> str:
    """The tool that an edit names, or nothing if it stays the same."""
    if name is None or name == question["tool"]:
        return ""
    others = question.get("other_tools")  # A replica of an earlier release lists none.
    if not others:
        raise BadRequest("'tool': this call cannot go to another tool, as its request has none that could take it.")
    if name not in others:
        raise unknown_name("'tool': the request has no tool", name, others)
    return name


def _decision(verdict: _DecisionBody) -> Decision:
    is_edit = verdict.decision == "edit"
    # Dropping arguments that came with "approve" would run a call other than the one that was meant.
    if is_edit == (verdict.arguments is None):
        raise BadRequest("'arguments' must come with the decision 'edit', and with no other.")
    if verdict.tool is not None and not is_edit:
        raise BadRequest("'tool' can only come with the decision 'edit'.")
    if verdict.decision == "respond" and not (verdict.message or "").strip():
        raise BadRequest("The decision 'respond' needs a 'message', which the model gets as the tool's result.")
    try:
        arguments = as_text(exact_arguments(as_text(verdict.arguments).strip() or "null")) if is_edit else ""
    except Unreadable as error:
        raise BadRequest(f"The 'arguments' {error}.{_position_of_mistake(as_text(verdict.arguments))}") from None
    return Decision(verdict.decision, arguments, verdict.message or "")


def _position_of_mistake(text: str) -> str:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return f" Line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at').removesuffix(' starting')}."
    except RecursionError:
        return ""
    return ""
