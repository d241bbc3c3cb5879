"""The models that a client may name: the policy's aliases, then the default upstream's."""

from contextlib import suppress
from urllib.parse import urlencode

from handrail import jsonio
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.registry import MODELS_PATH
from handrail.errors import BadRequest, UpstreamError
from handrail.jsonio import Json
from handrail.providers.cloud import segment
from handrail.server.relays import Relay
from handrail.sessions.callers import Caller
from handrail.upstream.client import Exchange

# The fields of OpenAI's list and of Anthropic's, which share this route.
_ALIAS = {
    "object": "model",
    "created": 0,
    "owned_by": "handrail",
    "type": "model",
    "created_at": "1970-01-01T00:00:00Z",
}
_MAX_PAGES = 50
_MAX_PAGE_BYTES = 16 << 20


class ModelList:
    def __init__(self, relay: Relay, caller: Caller) -> None:
        self._relay, self._caller = relay, caller
        self._routing = routing = relay.runtime.services.routing
        self._asks_upstream = routing.pass_unknown and routing.default.provider.lists_models

    async def serve(self, model: str) -> None:
        """Answers with one model, or with all of them on one page."""
        await (self._one(model) if model else self._all())

    async def _all(self) -> None:
        aliases = self._routing.aliases
        listed = list(map(_entry, aliases))
        if self._asks_upstream and not aliases:
            exchange, body = await self._get(MODELS_PATH)
            if not _object_in(body).get("has_more") and (exchange.status >= 300 or not self._caller.model_lists):
                await self._relay.pass_on(exchange, body)
                return
            listed = await self._from_page(body)
        elif self._asks_upstream:
            listed += [each for each in await self._upstream_models() if string(each.get("id")) not in aliases]
        listed = [each for each in listed if self._caller.may_use(string(each.get("id")))]
        first, last = (listed[0].get("id"), listed[-1].get("id")) if listed else (None, None)
        await self._answer({"object": "list", "data": listed, "has_more": False, "first_id": first, "last_id": last})

    async def _one(self, model: str) -> None:
        self._caller.check_model(model)
        self._routing.resolve(model)  # It refuses one that the policy does not allow.
        if model in self._routing.aliases:
            await self._answer(_entry(model))
            return
        if not self._asks_upstream:
            raise BadRequest("This is no alias, and the upstream has no list of models.", "model_not_found", 404)
        exchange, body = await self._get(f"{MODELS_PATH}/{segment(model)}")
        # vLLM and llama.cpp have only the list.
        listed = await self._upstream_models() if exchange.status in (404, 405) else []
        found = next((each for each in listed if each.get("id") == model), None)
        await (self._answer(found) if found else self._relay.pass_on(exchange, body))

    async def _upstream_models(self) -> list[dict[str, Json]]:
        """The upstream's models, or an empty list if it fails: the aliases may well work without it."""
        with suppress(UpstreamError):
            return await self._from_page((await self._get(MODELS_PATH))[1])
        return []

    async def _from_page(self, body: bytes) -> list[dict[str, Json]]:
        """The models of this page and of all after it, each once. Anthropic's list has pages."""
        models: dict[str, dict[str, Json]] = {}
        for _ in range(_MAX_PAGES):
            page, known = _object_in(body), len(models)
            models |= {string(each.get("id")): each for each in map(mapping, sequence(page.get("data")))}
            if not page.get("has_more") or len(models) == known:
                break
            after = string(page.get("last_id")) or next(reversed(models))
            query = urlencode({"after_id": after, "limit": 1000}, errors="replace")
            exchange, body = await self._get(f"{MODELS_PATH}?{query}")
            if exchange.status >= 300:
                kind = exchange.upstream.provider.error_kind(exchange.status, body)
                raise UpstreamError(exchange.upstream.name, kind, f"answered {exchange.status} for a page of models")
        return list(models.values())

    async def _get(self, path: str) -> tuple[Exchange, bytes]:
        exchange, lease = await self._relay.send("GET", path, b"")
        body = await exchange.read_all(_MAX_PAGE_BYTES)
        lease.release()  # Or the next page would count against `max_in_flight` beside this one.
        return exchange, body

    async def _answer(self, data: Json) -> None:
        await self._relay.responder.whole(200, {}, jsonio.dumps(data))


def _entry(alias: str) -> dict[str, Json]:
    return {"id": alias, "display_name": alias, **_ALIAS}


def _object_in(body: bytes) -> dict[str, Json]:
    try:
        return mapping(jsonio.loads(body))
    except ValueError:
        return {}
