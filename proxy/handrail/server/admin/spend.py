"""What was spent, and how much of each budget is used."""

import csv
import io
import re
from collections.abc import Iterator
from typing import cast, get_args

from fastapi import Request, Response

from handrail.errors import BadRequest
from handrail.jsonio import Json
from handrail.periods import written
from handrail.policy.reloading import LivePolicy
from handrail.policy.runtime import Runtime
from handrail.records.entries import Grouping, SpendQuery, day_of
from handrail.server.admin.access import Routes
from handrail.server.admin.bodies import NO_STORE, json_response, query_of, time_range
from handrail.sessions.callers import key_scope, team_scope
from handrail.stages.limits.budget import Budget
from handrail.store.base import Draw
from handrail.telemetry.record import COST_UNITS

_COLUMNS = ("name", "requests", "input_tokens", "output_tokens", "cost")
_MOST_BUDGETS = 500
# A spreadsheet takes a cell that starts with one of these for a formula. Some also split a line at ; or a tab.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@＝＋－＠])|^(?=[\t\r])")


class SpendRoutes:
    def __init__(self, routes: Routes, policy: LivePolicy) -> None:
        self._policy = policy
        routes.add("GET", "/spend", "viewer", self._spend)
        routes.add("GET", "/budgets", "viewer", self._budgets)

    async def _spend(self, request: Request) -> Response:
        given = query_of(request, ("by", "since", "until", "team", "key", "format"))
        by, form = given.get("by", "team").lower(), given.get("format", "json").lower()
        if by not in get_args(Grouping):
            raise BadRequest(f"'by' must be one of: {', '.join(get_args(Grouping))}.")
        if form not in ("json", "csv"):
            raise BadRequest("'format' must be json or csv.")
        query = SpendQuery(by=cast(Grouping, by), team=given.get("team"), key=given.get("key"))
        since, until = time_range(given)
        query.first = query.first if since is None else day_of(since)
        query.last = query.last if until is None else day_of(until - 0.001)
        rows = await self._policy.current.records.read(lambda database: database.spend(query))
        if form == "json":
            return json_response({"data": rows})
        headers = {**NO_STORE, "content-disposition": f'attachment; filename="spend-by-{by}.csv"'}
        return Response(_as_csv(rows), headers=headers, media_type="text/csv")

    async def _budgets(self, request: Request) -> Response:
        given, runtime = query_of(request, ("team", "key")), self._policy.current
        owners = [each for each in _owners(runtime) if all(each[1][name] == value for name, value in given.items())]
        data = [await _use_of(runtime, budget, owner) for budget, owner in owners[:_MOST_BUDGETS]]
        return json_response({"data": data, "has_more": len(owners) > _MOST_BUDGETS})


def _as_csv(rows: list[dict[str, Json]]) -> bytes:
    writer = csv.DictWriter(text := io.StringIO(), _COLUMNS)
    writer.writeheader()
    for row in rows:
        cost = f"{row['cost']:.9f}".rstrip("0").rstrip(".")
        writer.writerow(row | {"name": _FORMULA.sub("'", row["name"].replace("\0", "\ufffd")), "cost": cost})
    return text.getvalue().encode(errors="replace")


def _owners(runtime: Runtime) -> Iterator[tuple[Budget, dict[str, str | None]]]:
    """Each budget of a team, then each of a key. Those of users and sessions are too many to list."""
    policy = runtime.policy
    budgets = {
        team: [each for each in policy.stages_for(team).stages if isinstance(each, Budget)]
        for team in policy.stage_sets
    }
    for team in policy.teams:
        yield from ((each, {"team": team, "key": None}) for each in budgets[team] if each.per == "team")
    for key in (key for key in runtime.keys_by_name().values() if key.status == "active"):
        own = (each for each in budgets.get(key.team, ()) if each.per == "key" or (each.per, key.team) == ("team", ""))
        yield from ((each, {"team": key.team or None, "key": key.name}) for each in own)


async def _use_of(runtime: Runtime, budget: Budget, owner: dict[str, str | None]) -> dict[str, Json]:
    scope = key_scope(owner["key"]) if owner["key"] else team_scope(owner["team"] or "")
    # A draw on a limit of nothing takes nothing, and says by how much it falls short.
    probe, none = Draw(0, 1, 1), Draw(None, 0, 0)
    store, quota = runtime.sessions.store, budget.quota(budget.per)
    tokens, cost = [-(await store.spend(scope, quota, draws)).left for draws in ((probe, none), (none, probe))]
    return {
        "stage": budget.name,
        "mode": budget.mode,
        **owner,
        "window": budget.window,
        "resets": budget.resets_at and written(budget.resets_at),
        "tokens": budget.tokens,
        "used_tokens": tokens,
        "cost": budget.cost,
        "used_cost": None if budget.cost is None else cost / COST_UNITS,
    }
