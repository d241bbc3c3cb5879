"""Requests to an operator's own endpoints."""

import asyncio
import hmac
import time
from collections.abc import Callable, Mapping

from handrail import jsonio
from handrail.errors import UpstreamError
from handrail.jsonio import Json
from handrail.upstream.client import Client
from handrail.upstream.routing import Upstream

_MAX_ANSWER_BYTES = 64 << 20
_MAX_LOOKUP_BYTES = 1 << 20
_NOTIFY_TIMEOUT = 10
_NOTIFY_DELAYS = (0, 1, 4)


class Webhooks:
    def __init__(self, client: Client, secret: str) -> None:
        self._client = client
        self._secret = jsonio.utf8(secret)
        self._deliveries: set[asyncio.Task[None]] = set()

    async def post(self, url: str, payload: Json, timeout: float, headers: Mapping[str, str] = {}) -> bytes:
        """Posts a signed payload, and returns the body of a 2xx answer. Anything else raises UpstreamError."""
        body, now = jsonio.dumps(payload), int(time.time())
        signature = hmac.digest(self._secret, b"%d.%b" % (now, body), "sha256").hex()
        own = {"content-type": "application/json", "x-handrail-signature": f"t={now},v1={signature}"}
        return await self._send("POST", url, {**headers, **own}, body, timeout)

    async def get(self, url: str, timeout: float, headers: Mapping[str, str]) -> bytes:
        """The body of a 2xx answer to a GET, or `{}` for a 404. Anything else raises UpstreamError."""
        return await self._send("GET", url, {"accept": "application/json", **headers}, b"", timeout)

    async def _send(self, method: str, url: str, headers: Mapping[str, str], body: bytes, timeout: float) -> bytes:
        exchange = self._client.exchange(Upstream("webhook", url, "", connect_timeout=timeout, timeout=timeout))
        try:
            await exchange.send(method, "", headers, body)
            if (method, exchange.status) == ("GET", 404):
                return b"{}"
            if not 200 <= exchange.status < 300:
                raise UpstreamError("webhook", "server_error", f"answered {exchange.status}")
            return await exchange.read_all(max_bytes=_MAX_LOOKUP_BYTES if method == "GET" else _MAX_ANSWER_BYTES)
        finally:
            exchange.close()

    def notify(self, url: str, payload: Json, failed: Callable[[UpstreamError], None]) -> None:
        """Posts in the background, with retries, so that the delivery neither delays a request nor ends with one."""

        async def deliver() -> None:
            for wait in _NOTIFY_DELAYS:
                await asyncio.sleep(wait)
                try:
                    await self.post(url, payload, _NOTIFY_TIMEOUT)
                except UpstreamError as error:
                    failed(error)
                else:
                    return

        delivery = asyncio.create_task(deliver())
        self._deliveries.add(delivery)
        delivery.add_done_callback(self._deliveries.discard)
