"""The ASGI application. FastAPI serves our own routes; proxied traffic skips its middleware and its router."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.routing import Router
from starlette.types import Message, Receive, Scope, Send

from handrail.api.resources import ResourcePool
from handrail.dialects.base import openai_error_body
from handrail.engine.notices import Audience
from handrail.errors import BadRequest, HandrailError
from handrail.hosts import is_loopback
from handrail.policy.loading import Source
from handrail.policy.reloading import LivePolicy
from handrail.policy.runtime import Runtime, SharedResources
from handrail.policy.schema import PolicyFile
from handrail.records.entries import DatabaseDown
from handrail.records.key_list import POLL_INTERVAL
from handrail.server import admin, console, origins
from handrail.server.admission import Admission
from handrail.server.feed import Feed
from handrail.server.handler import RequestHandler, WorkerState
from handrail.store.base import StoreDown
from handrail.telemetry.record import Record
from handrail.telemetry.request_ids import new_request_id
from handrail.upstream.client import Client


class App:
    def __init__(self, source: Source, shared: SharedResources | None = None) -> None:
        shared = shared or SharedResources(Client(), ResourcePool(), Audience())
        self.metrics = shared.metrics
        self.idle_connections: dict[object, asyncio.Transport] = {}  # Oldest first.
        self._policy = LivePolicy(source, shared)
        self._on_loopback = is_loopback(source.host)
        self._admission = Admission(lambda: self._policy.current.options, self.metrics, self._is_sending)
        self._with_cors = origins.with_cors(self._route)
        self._own_routes = {"/healthz": self._healthz, "/readyz": self._readyz, "/metrics": self._scrape}
        self._feed = Feed(lambda: self._policy.current.sessions)
        self._worker = WorkerState(self.metrics, self._feed, self._admission)
        self._lifecycle = Router(lifespan=self._lifespan)

    @cached_property
    def _own(self) -> FastAPI:
        """Built on first use, as it takes a third of the time that a test needs to start a gateway."""
        own = FastAPI(openapi_url=None, redirect_slashes=False)
        own.include_router(admin.router_for(self._policy, self._feed))
        own.include_router(console.router)
        for kind in (HandrailError, StoreDown, DatabaseDown, HTTPException):
            own.add_exception_handler(kind, _error_response)
        for path, endpoint in self._own_routes.items():
            own.add_api_route(path, endpoint, methods=["GET", "HEAD"])
        return own

    @property
    def options(self) -> PolicyFile:
        return self._policy.current.options

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._lifecycle(scope, receive, send)
            return
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        if "anthropic-beta" in headers:  # It is a list, which may come in several lines.
            lines = (value for name, value in scope["headers"] if name == b"anthropic-beta")
            headers["anthropic-beta"] = b",".join(lines).decode("latin-1")
        scope["state"] = {"headers": headers}
        try:
            is_cross_origin = origins.is_cross_origin(headers, self.options, self._on_loopback)
        except HandrailError as error:
            self.served(await self._handler(scope, receive, send).serve(error))
        else:
            await (self._with_cors if is_cross_origin else self._route)(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(("/admin/", "/console")) or (
            scope["path"] in self._own_routes and scope["method"] in ("GET", "HEAD")
        ):
            await self._own(scope, receive, _with_request_id(send))
        else:
            self.served(await self._handler(scope, receive, send).serve())

    def _handler(self, scope: Scope, receive: Receive, send: Send) -> RequestHandler:
        return RequestHandler(self.runtime_for(scope), self._worker, scope, receive, send)

    def runtime_for(self, scope: Scope) -> Runtime:
        """The runtime that serves a proxied request. `handrail run` overrides it to follow the client's provider."""
        return self._policy.for_request()

    def _is_sending(self) -> bool:
        return any(each.get_write_buffer_size() for each in self.idle_connections.values())

    def served(self, record: Record) -> None:
        """Called after each proxied request. The test kit overrides it to show what became of the request."""

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        await self._policy.start()
        await self._refresh_keys()
        chores = (self._policy.watch(), self._feed.keep_saving(), self._watch_keys())
        tasks = list(map(asyncio.create_task, chores))
        try:
            with self._admission.draining_on_signal():
                yield
        finally:
            for task in tasks:
                task.cancel()
            await self._policy.close()

    async def _watch_keys(self) -> None:
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            await self._refresh_keys()

    async def _refresh_keys(self) -> None:
        if self.options.requires_key:
            await self._policy.current.stored_keys.refresh()

    async def _healthz(self) -> Response:
        return JSONResponse({"status": "ok"})

    async def _readyz(self) -> Response:
        if self._admission.is_draining:
            return JSONResponse({"status": "unavailable", "cause": "it is draining, to shut down"}, 503)
        try:
            await self._policy.current.sessions.store.ping()
        except StoreDown as error:
            self.metrics.store_errors().inc()  # A replica that is not ready gets no request that could count it.
            return JSONResponse({"status": "unavailable", "cause": str(error)}, 503)
        return JSONResponse({"status": "ok"})

    def _scrape(self) -> Response:
        return Response(self.metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _error_response(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = BadRequest(f"{error.detail}.", "unknown_route", error.status_code)
    elif isinstance(error, DatabaseDown):
        error = HandrailError(503, "server_error", "database_unavailable", f"Try again later: {error}.")
    elif not isinstance(error, HandrailError):
        error = HandrailError(503, "guard_unavailable", "store_unavailable", f"Try again later: {error}.")
    return Response(openai_error_body(error), error.status, error.headers, "application/json")


def _with_request_id(send: Send) -> Send:
    async def send_with_id(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (b"x-handrail-request-id", new_request_id().encode())]
        await send(message)

    return send_with_id
