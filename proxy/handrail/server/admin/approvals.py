"""Lists the tool calls that wait for a person, and decides them."""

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
from handrail.server.admin.bodies import body_of, json_response, validated
from handrail.sessions.approvals import Approvals, Decision


class _DecisionBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    decision: Literal["approve", "edit", "reject", "respond"]
    arguments: Json = None
    message: str | None = None


class ApprovalRoutes:
    def __init__(self, routes: Routes, policy: LivePolicy) -> None:
        self._policy = policy
        routes.add("GET", "/approvals", "viewer", self._pending)
        routes.add("POST", "/approvals/{id}", "approver", self._decide)

    @property
    def _approvals(self) -> Approvals:
        sessions = self._policy.current.sessions
        return Approvals(sessions.store, sessions.keyring)

    async def _pending(self, request: Request) -> Response:
        data = [
            {"id": id, **question, "arguments": exact_arguments(question["arguments_text"])}
            for id, question in (await self._approvals.pending()).items()
            if admin_of(request).only_approval in (None, id)
        ]
        return json_response({"now": time.time(), "data": data})

    async def _decide(self, id: str, request: Request) -> Response:
        decision, approvals = _decision(validated(_DecisionBody, await body_of(request))), self._approvals
        question = (await approvals.pending()).get(id)
        if question and await approvals.close(id, decision, question["expires_at"]):
            asked = {name: question[name] for name in ("request_id", "stage", "key")}
            report(self._policy.current, request, "approval", id=id, decision=decision.kind, **asked)
            return json_response({"id": id, "decision": decision.kind})
        if earlier := await approvals.decision(id):
            raise BadRequest(f"This approval is already closed ({earlier.kind}).", "already_decided", 409)
        raise BadRequest("There is no approval with this id.", "approval_not_found", 404)


def _decision(verdict: _DecisionBody) -> Decision:
    is_edit = verdict.decision == "edit"
    # Dropping arguments that came with "approve" would run a call other than the one that was meant.
    if is_edit == (verdict.arguments is None):
        raise BadRequest("'arguments' must come with the decision 'edit', and with no other.")
    if verdict.decision == "respond" and not (verdict.message or "").strip():
        raise BadRequest("The decision 'respond' needs a 'message', which the model gets as the tool's result.")
    try:
        arguments = as_text(exact_arguments(as_text(verdict.arguments).strip() or "null")) if is_edit else ""
    except Unreadable as error:
        raise BadRequest(f"The 'arguments' {error}.") from None
    return Decision(verdict.decision, arguments, verdict.message or "")
