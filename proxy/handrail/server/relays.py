"""Routes on which no stage runs: the list of models, and what the policy lets pass through."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from handrail import jsonio
from handrail.dialects.error_text import Edit, clean_headers, edited_body
from handrail.dialects.events import BrokenReply
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.registry import MODELS_PATH
from handrail.dialects.sse import Framer
from handrail.errors import UpstreamError
from handrail.jsonio import Json
from handrail.policy.runtime import Runtime
from handrail.server.responder import Responder
from handrail.telemetry.record import Record
from handrail.upstream.client import Exchange
from handrail.upstream.credentials import credential_remover
from handrail.upstream.headers import headers_for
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
        remove = credential_remover(exchange.upstream)
        headers = {**exchange.headers, "x-handrail-upstream": exchange.upstream.name}
        # Some servers answer the list of models with a 200 that holds an error.
        if remove and (exchange.status >= 300 or self.record.route == "models"):
            body = await exchange.read_all()
            body = edited_body(body, remove) if exchange.status >= 300 else _without_credentials(body, remove)
            await self.responder.start(exchange.status, clean_headers(headers, remove))
            await self.responder.write(body, last=True)
            return
        await self.responder.start(exchange.status, headers)
        # A stream reports its error after the 200.
        is_stream = headers.get("content-type", "").startswith("text/event-stream")
        framer = Framer()
        while chunk := await exchange.read():
            if remove and is_stream:
                chunk = b"".join(_without_credentials(frame, remove) for frame in _frames(framer, chunk, exchange))
            await self.responder.write(chunk)
        await self.responder.write(_without_credentials(framer.rest, remove) if remove else b"", last=True)

    async def models(self) -> None:
        routing = self.runtime.services.routing
        if not routing.aliases:
            await self.passthrough("GET", MODELS_PATH, "", b"")
            return
        listed = [{"id": alias, "display_name": alias, **_ALIAS} for alias in routing.aliases]
        if routing.pass_unknown:
            listed += [each for each in await self._upstream_models() if string(each.get("id")) not in routing.aliases]
        await self.responder.whole(200, {}, jsonio.dumps({"object": "list", "data": listed, "has_more": False}))

    async def _upstream_models(self) -> list[dict[str, Json]]:
        """The upstream's models, or an empty list if it fails: the aliases may well work without it."""
        try:
            exchange = await self._send("GET", MODELS_PATH, b"")
            body = await exchange.read_all()
            return [mapping(each) for each in sequence(mapping(jsonio.loads(body)).get("data"))]
        except (UpstreamError, ValueError):
            return []

    async def _send(self, method: str, path: str, body: bytes) -> Exchange:
        upstream = self.runtime.services.routing.default
        headers = headers_for(upstream, self.headers)
        if (content_type := self.headers.get("content-type", "")) and content_type.isascii():
            headers["content-type"] = content_type
        lease = self.runtime.services.servers.lease(upstream)
        self.resources.callback(lease.release)
        exchange = self.runtime.services.client.exchange(replace(upstream, url=lease.url), self.record)
        self.resources.callback(exchange.close)
        try:
            await exchange.send(method, path, headers, body)
        except UpstreamError as error:
            lease.report(self.record, error.kind)
            raise
        outcome: Outcome = "ok" if exchange.status < 300 else upstream.provider.error_kind(exchange.status, b"")
        if self.record.route == "models":  # Health checks ask for this, and a broken server can still answer it.
            self.record.attempted(upstream.name, outcome)
        else:
            lease.report(self.record, outcome)
        return exchange


def _frames(framer: Framer, chunk: bytes, exchange: Exchange) -> list[bytes]:
    try:
        return framer.feed(chunk)
    except BrokenReply as error:
        raise UpstreamError(exchange.upstream.name, "server_error", str(error)) from None


def _without_credentials(frame: bytes, remove: Edit) -> bytes:
    return edited_body(frame, remove) if b"error" in frame else frame
