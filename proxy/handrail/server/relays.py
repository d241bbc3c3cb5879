"""Routes on which no stage runs: the list of models, and what the policy lets pass through."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from handrail import jsonio
from handrail.dialects.registry import MODELS_PATH
from handrail.dialects.view import mapping, sequence, string
from handrail.errors import UpstreamError
from handrail.jsonio import Json
from handrail.pipeline.request import headers_for
from handrail.policy.runtime import Runtime
from handrail.server.responder import Responder
from handrail.telemetry.record import Record
from handrail.upstream.client import Exchange
from handrail.upstream.failures import kind_of
from handrail.upstream.servers import Outcome

# The fields of OpenAI's list and of Anthropic's, which share this route.
_ALIAS = {
    "object": "model",
    "created": 0,
    "owned_by": "handrail",
    "type": "model",
    "created_at": "1970-01-01T00:00:00Z",
}


@dataclass(frozen=True)
class Relay:
    runtime: Runtime
    headers: Mapping[str, str]
    record: Record
    responder: Responder
    resources: AsyncExitStack

    async def passthrough(self, method: str, path: str, query: str, body: bytes) -> None:
        exchange = await self._send(method, f"{path}?{query}", body)
        await self.responder.start(exchange.status, _headers(exchange))
        while chunk := await exchange.read():
            await self.responder.write(chunk)
        await self.responder.write(b"", last=True)

    async def models(self) -> None:
        routing = self.runtime.routing
        if not routing.aliases:
            await self.passthrough("GET", MODELS_PATH, "", b"")
            return
        listed = [{"id": alias, "display_name": alias, **_ALIAS} for alias in routing.aliases]
        if routing.pass_unknown:
            listed += [each for each in await self._upstream_models() if string(each.get("id")) not in routing.aliases]
        await self.responder.whole(200, {}, jsonio.dumps({"object": "list", "data": listed, "has_more": False}))

    async def _upstream_models(self) -> list[dict[str, Json]]:
        """None if the upstream fails: the aliases may well work without it."""
        try:
            exchange = await self._send("GET", MODELS_PATH, b"")
            body = await exchange.read_all()
            return [mapping(each) for each in sequence(mapping(jsonio.loads(body)).get("data"))]
        except (UpstreamError, ValueError):
            return []

    async def _send(self, method: str, path: str, body: bytes) -> Exchange:
        upstream = self.runtime.routing.default
        headers = headers_for(upstream, self.headers)
        if (content_type := self.headers.get("content-type", "")) and content_type.isascii():
            headers["content-type"] = content_type
        seat = self.runtime.servers.seat(upstream)
        self.resources.callback(seat.leave)
        exchange = self.runtime.client.exchange(replace(upstream, url=seat.url), self.record)
        self.resources.callback(exchange.close)
        try:
            await exchange.send(method, path, headers, body)
        except UpstreamError as error:
            seat.report(self.record, error.kind)
            raise
        outcome: Outcome = "ok" if exchange.status < 300 else kind_of(exchange.status, b"")
        if self.record.route == "models":  # Health checks ask for this, and a broken server can still answer it.
            self.record.attempted(upstream.name, outcome)
        else:
            seat.report(self.record, outcome)
        return exchange


def _headers(exchange: Exchange) -> dict[str, str]:
    return {**exchange.headers, "x-handrail-upstream": exchange.upstream.name}
