"""The admin API, which the console and `handrail approvals` use."""

import asyncio
import hmac
import time
from typing import Literal

import yaml
from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, ConfigDict, ValidationError

from handrail import jsonio
from handrail.api.arguments import Unreadable, exact_arguments
from handrail.api.stage import spec_of
from handrail.dialects.tools import as_text
from handrail.errors import BadRequest, HandrailError
from handrail.jsonio import Json
from handrail.policy import preview
from handrail.policy.reloading import LivePolicy
from handrail.policy.showing import without_secrets
from handrail.server.body import parse_body, read_body
from handrail.server.feed import Feed
from handrail.server.tickets import approval_of
from handrail.sessions.approvals import Approvals, Decision
from handrail.sessions.callers import bearer_token
from handrail.stages.toolsets.todo_list import latest_todos

_MAX_BODY = 4 << 20


class _DecisionBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    decision: Literal["approve", "edit", "reject", "respond"]
    arguments: Json = None
    message: str | None = None


class Admin:
    def __init__(self, policy: LivePolicy, feed: Feed) -> None:
        self._policy = policy
        self._feed = feed
        self.router = APIRouter(prefix="/admin", dependencies=[Depends(self._authorize)])
        self.router.add_api_route("/approvals", self._pending)
        self.router.add_api_route("/approvals/{id}", self._decide, methods=["POST"])
        self.router.add_api_route("/decisions", self._decisions)
        self.router.add_api_route("/todos", self._todos)
        self.router.add_api_route("/policy", self._show_policy)
        self.router.add_api_route("/scan", self._scan, methods=["POST"])

    async def _authorize(self, request: Request) -> None:
        key = self._policy.current.options.admin_key
        if not key:
            raise BadRequest("The admin API is off, as the policy has no admin_key.", "admin_disabled", 404)
        given = bearer_token(request.headers)
        only = request.state.only_approval = approval_of(given, key)
        if only and request.scope["path"] in ("/admin/approvals", f"/admin/approvals/{only}"):
            return
        if not hmac.compare_digest(jsonio.utf8(given), key.encode()):
            message = "Send the policy's admin_key as a bearer token."
            raise HandrailError(
                401, "authentication_error", "invalid_admin_key", message, {"www-authenticate": "Bearer"}
            )

    @property
    def _approvals(self) -> Approvals:
        sessions = self._policy.current.sessions
        return Approvals(sessions.store, sessions.keyring)

    async def _pending(self, request: Request) -> Response:
        data = [
            {"id": id, **question, "arguments": exact_arguments(question["arguments_text"])}
            for id, question in (await self._approvals.pending()).items()
            if request.state.only_approval in (None, id)
        ]
        return _json({"now": time.time(), "data": data})

    async def _decide(self, id: str, request: Request) -> Response:
        decision, approvals = _decision(await _body(request)), self._approvals
        question = (await approvals.pending()).get(id)
        if question and await approvals.close(id, decision, question["expires_at"]):
            if audit := self._policy.current.audit:
                asked = {name: question[name] for name in ("request_id", "stage", "key")}
                audit.write("approval", {"id": id, "decision": decision.kind, **asked})
            return _json({"id": id, "decision": decision.kind})
        if earlier := await approvals.decision(id):
            raise BadRequest(f"This approval is already closed ({earlier.kind}).", "already_decided", 409)
        raise BadRequest("There is no approval with this id.", "approval_not_found", 404)

    async def _decisions(self) -> Response:
        return _json({"data": await self._feed.latest()})

    async def _todos(self) -> Response:
        return _json({"data": await latest_todos(self._policy.current.sessions)})

    def _show_policy(self) -> Response:
        live, policy = self._policy, self._policy.current.policy
        stages = [{"name": stage.name, "use": spec_of(stage).use, "mode": stage.mode} for stage in policy.stages]
        text = yaml.safe_dump(without_secrets(policy), sort_keys=False, allow_unicode=True)
        status = {"file": live.name, "loaded_at": live.loaded_at, "error": live.error}
        return _json({**status, "stages": stages, "yaml": text})

    async def _scan(self, request: Request) -> Response:
        text, runtime = (await _body(request)).get("text"), self._policy.current
        if not isinstance(text, str):
            raise BadRequest("'text' is required, and must be a string.")

        def scan() -> Json:
            masked = preview.masked(runtime.policy, runtime.sessions.keyring, text)
            return {**masked._asdict(), "spans": preview.spans(runtime.policy, text)}

        return _json(await asyncio.to_thread(scan))


async def _body(request: Request) -> dict[str, Json]:
    raw = await read_body(request.receive, request.headers, _MAX_BODY)
    body: dict[str, Json] = jsonio.with_exact_arguments(parse_body(raw), raw)
    return body


def _json(value: Json) -> Response:
    return Response(jsonio.dumps(value), headers={"cache-control": "no-store"}, media_type="application/json")


def _decision(body: dict[str, Json]) -> Decision:
    try:
        verdict = _DecisionBody.model_validate(body)
    except ValidationError as error:
        problem = error.errors()[0]
        where = f"'{problem['loc'][0]}'" if problem["loc"] else "A field's name"
        raise BadRequest(f"{where}: {problem['msg']}.") from None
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
