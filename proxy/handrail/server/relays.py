"""Requests to the default upstream on which no stage runs."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from handrail.dialects.error_text import Edit, clean_headers, edited_body
from handrail.dialects.events import BrokenReply
from handrail.dialects.sse import Framer
from handrail.errors import UpstreamError
from handrail.policy.runtime import Runtime
from handrail.server.responder import Responder
from handrail.telemetry.record import Record
from handrail.upstream.client import Exchange
from handrail.upstream.credentials import credential_remover
from handrail.upstream.headers import headers_for
from handrail.upstream.servers import Outcome, ServerLease


@dataclass(frozen=True)
class Relay:
    runtime: Runtime
    headers: Mapping[str, str]
    record: Record
    responder: Responder
    resources: AsyncExitStack

    async def passthrough(self, method: str, path: str, query: str, body: bytes) -> None:
        exchange, _ = await self.send(method, f"{path}?{query}", body)
        remove = credential_remover(exchange.upstream)
        if remove and exchange.status >= 300:
            await self.pass_on(exchange, await exchange.read_all())
            return
        headers = {**exchange.headers, "x-handrail-upstream": exchange.upstream.name}
        await self.responder.start(exchange.status, headers)
        # A stream reports its error after the 200.
        is_stream = headers.get("content-type", "").startswith("text/event-stream")
        framer = Framer()
        while chunk := await exchange.read():
            if remove and is_stream:
                chunk = b"".join(_without_credentials(frame, remove) for frame in _frames(framer, chunk, exchange))
            await self.responder.write(chunk)
        await self.responder.write(_without_credentials(framer.rest, remove) if remove else b"", last=True)

    async def pass_on(self, exchange: Exchange, body: bytes) -> None:
        """Answers with a reply that has been read whole."""
        headers = {**exchange.headers, "x-handrail-upstream": exchange.upstream.name}
        if remove := credential_remover(exchange.upstream):
            # Some servers answer the list of models with a 200 that holds an error.
            body = edited_body(body, remove) if exchange.status >= 300 else _without_credentials(body, remove)
            headers = clean_headers(headers, remove)
        await self.responder.start(exchange.status, headers)
        await self.responder.write(body, last=True)

    async def send(self, method: str, path: str, body: bytes) -> tuple[Exchange, ServerLease]:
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
        return exchange, lease


def _frames(framer: Framer, chunk: bytes, exchange: Exchange) -> list[bytes]:
    try:
        return framer.feed(chunk)
    except BrokenReply as error:
        raise UpstreamError(exchange.upstream.name, "server_error", str(error)) from None


def _without_credentials(frame: bytes, remove: Edit) -> bytes:
    return edited_body(frame, remove) if b"error" in frame else frame
