"""What the `pii` stages would do to a text: in any call, or in one with a given model and key."""

import asyncio
from dataclasses import replace
from functools import cached_property
from typing import Literal

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict

from handrail.api.call import Call, Cleanup, RequestContext, Turn
from handrail.api.stage import spec_of
from handrail.dialects.registry import CHAT
from handrail.dialects.view import View
from handrail.errors import BadRequest, HandrailError
from handrail.jsonio import Json
from handrail.policy import preview
from handrail.policy.reloading import LivePolicy
from handrail.policy.runtime import Runtime
from handrail.server.admin.access import Routes
from handrail.server.admin.bodies import body_of, json_response, validated
from handrail.sessions.callers import ANONYMOUS, Caller
from handrail.sessions.checkpoint import Checkpoint
from handrail.sessions.session import Session
from handrail.spelling import with_hint
from handrail.store.memory import MemoryStore
from handrail.telemetry.metrics import Metrics
from handrail.telemetry.record import Record

_CHANGE_THE_MODEL = ("route", "fallback")


class _Sample(BaseModel):
    model_config = ConfigDict(strict=True)

    text: str
    model: str | None = None
    key: str | None = None
    role: Literal["user", "system", "assistant", "tool"] = "user"
    user: str = ""
    headers: dict[str, str] = {}


class ScanRoutes:
    def __init__(self, routes: Routes, policy: LivePolicy) -> None:
        self._policy = policy
        routes.add("POST", "/scan", "viewer", self._scan)

    @cached_property
    def _unpublished_metrics(self) -> Metrics:
        return Metrics()

    async def _scan(self, request: Request) -> Response:
        body, runtime = await body_of(request), self._policy.current
        if not isinstance(body.get("text"), str):
            raise BadRequest("'text' is required, and must be a string.")
        sample = validated(_Sample, body)
        stages, scope, about = preview.on_input(runtime.policy), ANONYMOUS.scope, dict[str, Json]()
        if sample.model is not None:
            call = _call(runtime, sample, self._unpublished_metrics)
            listed = runtime.policy.stages_for(call.key_team)
            stages, left_out = await preview.for_call(listed, call, sample.role)
            rerouting = (each for each in listed.stages if spec_of(each).use in _CHANGE_THE_MODEL)
            scope = call.request.caller.scope
            about = {
                "upstream": call.target.upstream.name,
                "left_out": [{"stage": name, "reason": reason} for name, reason in left_out.items()],
                "may_reroute": [each.name for each in rerouting if each.mode == "enforce"],
            }
        elif given := sorted(sample.model_fields_set - {"text", "model"}):
            raise BadRequest(f"'{given[0]}' describes a call, so 'model' is needed too.")

        def scan() -> Json:
            masked = preview.masked_by(stages, runtime.sessions.keyring, sample.text, scope)
            return {**masked._asdict(), "spans": preview.spans_of(stages, sample.text), **about}

        return json_response(await asyncio.to_thread(scan))


def _call(runtime: Runtime, sample: _Sample, metrics: Metrics) -> Call:
    """A call for conditions to read. It is never sent, and its session is in a store of its own."""
    model, headers = sample.model or "", {name.lower(): value for name, value in sample.headers.items()}
    try:
        caller = _caller(runtime, sample.key)
        caller.check_model(model)
        target = runtime.services.routing.resolve(model)
    except HandrailError as error:  # As a 401 or 403, it would seem to be about the admin's own key.
        raise BadRequest(f"Such a call would be refused. {error.message}") from None
    view = View(
        CHAT, {"model": model, "user": sample.user, "messages": [{"role": sample.role, "content": sample.text}]}
    )
    record, sessions = Record(metrics), replace(runtime.sessions, store=MemoryStore())
    session = Session(sessions, caller.scope, headers.get("x-session-id", "scan"), view, headers, record)
    request = RequestContext(
        services=runtime.services,
        caller=caller,
        path=CHAT.path,
        headers=headers,
        view=view,
        stream=False,
        own_url="",
        session=session,
        checkpoint=Checkpoint(session, headers, b"", lambda: None),
        record=record,
        cleanup=Cleanup(),
    )
    return Call(request, Turn(), view, None, model, target, target.upstream)


def _caller(runtime: Runtime, name: str | None) -> Caller:
    if not name:
        if runtime.options.requires_key:
            raise BadRequest("The policy requires a key: give its name as 'key'.")
        return ANONYMOUS
    keys = runtime.keys_by_name()
    if name not in keys:
        raise BadRequest(with_hint(f"There is no key named {name[:64]!r}", name[:64], keys))
    return runtime.callers.caller_for(keys[name])
