"""The policy in force."""

import yaml
from fastapi import Response

from handrail.api.stage import spec_of
from handrail.policy.reloading import LivePolicy
from handrail.policy.showing import without_secrets
from handrail.server.admin.access import Routes
from handrail.server.admin.bodies import json_response


class PolicyRoutes:
    def __init__(self, routes: Routes, policy: LivePolicy) -> None:
        self._policy = policy
        routes.add("GET", "/policy", "viewer", self._show)

    def _show(self) -> Response:
        live, policy = self._policy, self._policy.current.policy
        stages = [
            {"name": stage.name, "use": spec_of(stage).use, "mode": stage.mode} | ({"team": team} if team else {})
            for team, listed in policy.stage_sets.items()
            for stage in listed.stages
        ]
        text = yaml.safe_dump(without_secrets(policy), sort_keys=False, allow_unicode=True)
        status: dict[str, object] = {"file": live.name, "loaded_at": live.loaded_at, "error": live.error}
        status["keeps_history"] = bool(policy.options.history)
        names = {"teams": list(policy.teams), "models": list(policy.options.models)}
        names["keys"] = [name for name, key in live.current.keys_by_name().items() if key.status == "active"]
        return json_response({**status, **names, "stages": stages, "yaml": text})
