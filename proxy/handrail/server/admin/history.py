"""Past requests, the latest decisions and to-do lists, and erasing a user."""

import asyncio
import re
from collections import defaultdict

from fastapi import Request, Response

from handrail.errors import BadRequest
from handrail.jsonio import Json
from handrail.policy.reloading import LivePolicy
from handrail.records.entries import Search
from handrail.records.records import WRITE_INTERVAL
from handrail.server.admin.access import Routes, report
from handrail.server.admin.bodies import json_response, query_of, time_range
from handrail.server.admin.reasons import with_reason
from handrail.server.feed import Feed
from handrail.stages.toolsets.todo_board import latest_todos
from handrail.telemetry import log
from handrail.telemetry.record import COST_UNITS, shortened
from handrail.telemetry.request_ids import first_id_at, id_bytes, is_request_id, time_of

_EXACT = ("key", "team", "user", "session", "model", "stage", "action")
_FILTERS = (*_EXACT, "status", "since", "until", "limit", "after")
_MOST = 1000
_ERASED_AT_ONCE = 500


class HistoryRoutes:
    def __init__(self, routes: Routes, policy: LivePolicy, feed: Feed) -> None:
        self._policy = policy
        self._feed = feed
        routes.add("GET", "/requests", "viewer", self._search)
        routes.add("GET", "/requests/{id}", "viewer", self._one)
        routes.add("GET", "/decisions", "viewer", self._decisions)
        routes.add("GET", "/todos", "viewer", self._todos)
        routes.add("DELETE", "/users/{user:text}", "admin", self._erase)

    async def _search(self, request: Request) -> Response:
        search = _search_for(query_of(request, _FILTERS))
        limit, search.limit = search.limit, search.limit + 1
        found = await self._policy.current.records.search(search)
        after = found[limit - 1]["request_id"] if len(found) > limit else None
        return json_response({"data": list(map(_shown, found[:limit])), "next": after})

    async def _one(self, id: str) -> Response:
        records = self._policy.current.records
        found = is_request_id(id) and await records.search(Search(first=id_bytes(id), before=id_bytes(id) + b"\0"))
        if not found:
            kept = "The policy keeps no history" if records.keep is None else "It may be older than history.keep"
            raise BadRequest(f"There is no request with this id. {kept}.", "request_not_found", 404)
        return json_response(_shown(found[0]))

    async def _decisions(self) -> Response:
        return json_response({"data": await self._feed.latest()})

    async def _todos(self) -> Response:
        return json_response({"data": await latest_todos(self._policy.current.sessions)})

    async def _erase(self, user: str, request: Request) -> Response:
        if not user:
            raise BadRequest("'user' must not be empty.")
        runtime, user = self._policy.current, shortened(user)
        await asyncio.sleep(3 * WRITE_INTERVAL)  # For other workers to write what they have.
        held: dict[str, dict[str, list[str]]] = defaultdict(lambda: {"session": [], "item": []})
        holdings = await runtime.records.read(lambda database: database.holdings_of(user))
        # The store comes first: if it fails, the database still knows what to erase.
        for at in range(0, len(holdings), _ERASED_AT_ONCE):
            for each in holdings[at : at + _ERASED_AT_ONCE]:
                held[each.scope][each.kind].append(each.id)
            while held:
                scope, ids = held.popitem()
                await runtime.sessions.store.erase(scope, ids["session"], ids["item"])
        requests = await runtime.records.run(lambda database: database.erase(user))
        counts = {"requests": requests, "sessions": sum(each.kind == "session" for each in holdings)}
        report(runtime, request, "user_erased", user=runtime.sessions.keyring.user_hash(user), **counts)
        return json_response({"erased": counts})


def _search_for(query: dict[str, str]) -> Search:
    search = Search()
    for name in query.keys() & _EXACT:
        setattr(search, name, shortened(query[name]))
    if "status" in query:
        if not re.fullmatch(r"[1-5](?:\d\d|xx)", status := query["status"].lower(), re.ASCII):
            raise BadRequest("'status' must be an HTTP status such as 403, or a class such as 4xx.")
        search.statuses = range(int(status.replace("x", "0")), int(status.replace("x", "9")) + 1)
    if "limit" in query:
        search.limit = int(query["limit"]) if re.fullmatch(r"\d{1,4}", query["limit"], re.ASCII) else 0
        if not 1 <= search.limit <= _MOST:
            raise BadRequest(f"'limit' must be a number from 1 to {_MOST}.")
    since, until = time_range(query)
    search.first = first_id_at(since or 0)
    search.before = search.before if until is None else first_id_at(until)
    if "after" in query:
        if not is_request_id(query["after"]):
            raise BadRequest("'after' must be the 'next' of the page before.")
        search.before = min(search.before, id_bytes(query["after"]))
    return search


def _shown(fields: dict[str, Json]) -> dict[str, Json]:
    spend = [
        {"model": model, "input_tokens": input, "output_tokens": output, "cost": cost / COST_UNITS}
        for model, (input, output, cost) in fields["spend"].items()
    ]
    decisions = [with_reason(each, fields) for each in fields["decisions"]]
    return {"time": log.timestamp(time_of(fields["request_id"])), **fields, "decisions": decisions, "spend": spend}
