"""The ASGI application. FastAPI serves our own routes; proxied traffic skips its middleware and its router."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.types import Message, Receive, Scope, Send

from handrail.policy.loading import Source
from handrail.policy.reloading import LivePolicy
from handrail.server.gateway import Visit
from handrail.store.base import StoreDown
from handrail.telemetry.metrics import Metrics
from handrail.telemetry.record import new_request_id


class App:
    def __init__(self, source: Source) -> None:
        self._metrics = Metrics()
        self._policy = LivePolicy(source, self._metrics)
        self._own_routes = {"/healthz": self._healthz, "/readyz": self._readyz, "/metrics": self._scrape}
        self._own = FastAPI(lifespan=self._lifespan, openapi_url=None)
        for path, endpoint in self._own_routes.items():
            self._own.add_api_route(path, endpoint, methods=["GET", "HEAD"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._own(scope, receive, send)
        elif scope["path"] in self._own_routes and scope["method"] in ("GET", "HEAD"):
            await self._own(scope, receive, _with_request_id(send))
        else:
            await Visit(self._policy.current, self._metrics, scope, receive, send).serve()

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        watching = asyncio.create_task(self._policy.watch())
        try:
            yield
        finally:
            watching.cancel()
            await self._policy.close()

    async def _healthz(self) -> Response:
        return JSONResponse({"status": "ok"})

    async def _readyz(self) -> Response:
        try:
            await self._policy.current.sessions.store.ping()
        except StoreDown as error:
            return JSONResponse({"status": "unavailable", "cause": str(error)}, 503)
        return JSONResponse({"status": "ok"})

    def _scrape(self) -> Response:
        return Response(self._metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _with_request_id(send: Send) -> Send:
    async def send_with_id(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (b"x-handrail-request-id", new_request_id().encode())]
        await send(message)

    return send_with_id
