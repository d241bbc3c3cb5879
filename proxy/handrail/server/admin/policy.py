"""The policy in force, and what it would do to a text."""

import asyncio

import yaml
from fastapi import Request, Response

from handrail.api.stage import spec_of
from handrail.errors import BadRequest
from handrail.jsonio import Json
from handrail.policy import preview
from handrail.policy.reloading import LivePolicy
from handrail.policy.showing import without_secrets
from handrail.server.admin.access import Routes
from handrail.server.admin.bodies import body_of, json_response


class PolicyRoutes:
    def __init__(self, routes: Routes, policy: LivePolicy) -> None:
        self._policy = policy
        routes.add("GET", "/policy", "viewer", self._show)
        routes.add("POST", "/scan", "viewer", self._scan)

    def _show(self) -> Response:
        live, policy = self._policy, self._policy.current.policy
        stages = [
            {"name": stage.name, "use": spec_of(stage).use, "mode": stage.mode} | ({"team": team} if team else {})
            for team, listed in policy.stage_sets.items()
            for stage in listed.stages
        ]
        text = yaml.safe_dump(without_secrets(policy), sort_keys=False, allow_unicode=True)
        status = {"file": live.name, "loaded_at": live.loaded_at, "error": live.error}
        names = {"teams": list(policy.teams), "models": list(policy.options.models)}
        return json_response({**status, **names, "stages": stages, "yaml": text})

    async def _scan(self, request: Request) -> Response:
        text, runtime = (await body_of(request)).get("text"), self._policy.current
        if not isinstance(text, str):
            raise BadRequest("'text' is required, and must be a string.")

        def scan() -> Json:
            masked = preview.masked(runtime.policy, runtime.sessions.keyring, text)
            return {**masked._asdict(), "spans": preview.spans(runtime.policy, text)}

        return json_response(await asyncio.to_thread(scan))
