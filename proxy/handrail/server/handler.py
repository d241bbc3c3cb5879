"""Handles every request that is not for one of our own routes: who sent it, where it goes, and how it ends."""

import asyncio
import codecs
from collections import Counter
from dataclasses import replace
from functools import partial
from time import perf_counter
from urllib.parse import parse_qsl, unquote_plus, urlencode

from msgspec import field
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from handrail import jsonio
from handrail.api.call import Call, Cleanup, RequestContext, Services, Turn
from handrail.api.scheduling import TimeSlice
from handrail.conversation_cache import NO_CACHE
from handrail.dialects.base import Dialect, Traffic, openai_error_body
from handrail.dialects.events import Preamble, is_last
from handrail.dialects.registry import MESSAGES
from handrail.dialects.view import View
from handrail.errors import BadRequest, HandrailError
from handrail.frozen import Frozen
from handrail.jsonio import Json
from handrail.policy.runtime import Runtime
from handrail.server import relays, routes
from handrail.server.admission import Admission
from handrail.server.auditing import audit_request
from handrail.server.body import read_body
from handrail.server.connection import ClientConnection, connection_of
from handrail.server.feed import Feed
from handrail.server.model_list import ModelList
from handrail.server.refusals import as_final
from handrail.server.relayed_models import models_in
from handrail.server.resent import ResentBodies
from handrail.server.responder import Responder
from handrail.sessions.callers import KEY_HEADER, BadKey, Caller, session_name_in, without_proxy_ids
from handrail.sessions.checkpoint import Checkpoint
from handrail.sessions.session import Session
from handrail.telemetry import log
from handrail.telemetry.metrics import Metrics
from handrail.telemetry.record import Record, shortened
from handrail.telemetry.recording import RECORDING, Recording
from handrail.upstream.routing import Target, Upstream

_CLIENT_LEFT = 499


class WorkerState(Frozen):
    """What a worker's requests share."""

    metrics: Metrics
    feed: Feed
    admission: Admission
    bodies: ResentBodies = field(default_factory=ResentBodies)


class RequestHandler:
    def __init__(self, runtime: Runtime, worker: WorkerState, scope: Scope, receive: Receive, send: Send) -> None:
        self._runtime = runtime
        self._worker = worker
        self._scope = scope
        self._receive = receive
        self._headers: dict[str, str] = scope["state"]["headers"]
        self._task: asyncio.Task[object] | None = None  # While it may be interrupted.
        self._interruption: Exception | None = None
        self._caller: Caller | None = None
        self._first_call: Call | None = None
        self._connection = connection_of(scope)
        self._route = routes.find(scope["method"], scope["path"], runtime.passthrough)
        self._dialect = self._route.dialect if self._route else None
        self._record = Record(worker.metrics, runtime.named_models)
        # An answer to HEAD has no body for its head to wait for.
        connection = ClientConnection() if scope["method"] == "HEAD" else self._connection
        self._responder = Responder(send, connection, self._record)
        self._resources = Cleanup()

    async def serve(self, refusal: HandrailError | None = None) -> Record:
        runtime, record, responder = self._runtime, self._record, self._responder
        audit = runtime.options.audit
        # Set for every request, as one can inherit the context of another on its connection.
        RECORDING.set(recording := Recording() if audit and audit.traffic else None)
        record.unreported = Counter() if audit else None
        if runtime.exporter:
            record.trace = runtime.exporter.begin(self._headers)
        try:
            await self._dispatch(refusal)
        except ClientDisconnect:
            record.error = "client_left"
            record.answered(_CLIENT_LEFT)
        except HandrailError as error:
            await responder.fail(as_final(error, self._headers), self._error_body)
        except Exception as error:
            log.crash("internal_error", error, request_id=record.id)
            message = f"Handrail failed on this request. Its log has the details under {record.id}."
            await responder.fail(HandrailError(500, "server_error", "internal_error", message), self._error_body)
        finally:
            # The work cannot be interrupted any more, so nothing cancels the clean-up.
            responder.stop()
            record.answered(responder.status or 503)
            try:
                await self._resources.aclose()
            finally:
                self._worker.admission.release(self)
                summary = record.summary()
                log.info("request", **summary)
                record.trace.end(summary)
                if runtime.audit:
                    audit_request(runtime, record, self._caller, self._first_call, self._scope, recording)
                if runtime.options.admin_key or runtime.options.admins:
                    self._worker.feed.add(record)
                if record.user and record.session and self._caller:
                    record.left_in_store.append((self._caller.scope, "session", record.session, runtime.sessions.ttl))
                runtime.records.add(record, summary)
                # Both refer back to this handler, and the cycle would keep the body in memory until it is collected.
                self._first_call = self._interruption = None
        return record

    def interrupt(self, error: Exception) -> None:
        """Cancels the request's task, which closes its upstream request, and ends the request with `error`."""
        if self._task and not (self._interruption or self._responder.finished):
            self._interruption = error
            self._task.cancel()

    def _error_body(self, error: HandrailError) -> bytes:
        is_anthropic = "anthropic-version" in self._headers or self._scope["path"].startswith(MESSAGES.path)
        dialect = self._dialect or (MESSAGES if is_anthropic else None)
        return dialect.error_body(error) if dialect else openai_error_body(error)

    async def _dispatch(self, refusal: HandrailError | None) -> None:
        runtime, record, headers = self._runtime, self._record, self._headers
        if refusal:
            raise refusal
        if "websocket" in headers.get("upgrade", "").lower():
            raise BadRequest("WebSocket connections cannot be guarded. Use HTTP.", "websocket_unsupported", 426)
        if not (route := self._route):
            raise BadRequest(routes.UNKNOWN, "unknown_route", 404)
        record.route = route.name

        try:
            caller = runtime.callers.identify(headers)
        except BadKey as error:
            caller = await self._second_look(error)
        self._caller = caller
        runtime = self._runtime = runtime.for_team(caller.team)
        headers.pop(KEY_HEADER, None)  # From here on, no stage, upstream or log can come by it.
        if runtime.services.routing.account_takers:
            runtime.callers.remove_keys(headers)
        if route.is_azures and "api-key" in headers:  # No other provider reads that header.
            headers.setdefault("authorization", f"Bearer {headers['api-key']}")
        record.key, record.team = caller.key_name or None, caller.team or None
        self._worker.admission.admit(self)
        self._task, self._connection.on_loss = asyncio.current_task(), lambda: self.interrupt(ClientDisconnect())
        try:
            started = perf_counter()
            on_bytes = partial(self._worker.admission.buffer, self)
            raw = await read_body(self._receive, headers, int(runtime.options.max_body), on_bytes)
            record.waited += perf_counter() - started
            if self._dialect:
                time_slice = TimeSlice()
                self._first_call = self._call(route, self._dialect, caller, raw)
                if time_slice.is_over():
                    await time_slice.let_others_in()
                await self._guard(self._first_call)
                return
            await self._relay(route, caller, raw)
        except asyncio.CancelledError:
            if not (self._task and self._interruption):
                raise
            self._task.uncancel()
            raise self._interruption from None
        finally:
            self._task = self._connection.on_loss = None

    async def _second_look(self, error: BadKey) -> Caller:
        """The caller, if its key was made a moment ago at another replica."""
        if error.key:
            self._record.key, self._record.team = error.key.name, error.key.team or None
        if not error.may_be_new:
            raise error
        await (stored := self._runtime.stored_keys).refresh()
        if not stored.is_loaded:
            message = "The key cannot be checked, as the database cannot be used. Try again shortly."
            raise HandrailError(503, "server_error", "database_unavailable", message, {"retry-after": "1"})
        return self._runtime.callers.identify(self._headers)

    async def _relay(self, route: routes.Route, caller: Caller, raw: bytes) -> None:
        runtime, is_models = self._runtime, route.name == "models"
        query = self._scope["query_string"].decode("latin-1")
        for model in models_in(query, self._headers, raw) if caller.model_lists and not is_models else ():
            caller.check_model(model)
        if runtime.services.routing.account_takers:
            runtime = replace(runtime, services=self._services_for(route, runtime.services.routing.default))
        relay = relays.Relay(runtime, self._headers, self._record, self._responder, self._resources)
        if is_models:
            await ModelList(relay, caller).serve(route.model)
        else:
            await relay.passthrough(self._scope["method"], route.path, query, raw)

    def _services_for(self, route: routes.Route, asked: Upstream) -> Services:
        """The services of a request whose account may go on, with its query."""
        runtime, kept = self._runtime, []
        for pair in self._scope["query_string"].decode("latin-1").split("&"):
            name, _, value = map(unquote_plus, pair.partition("="))
            if pair and name not in route.own_parameters and not runtime.callers.is_key(value):
                kept.append(pair)
        routing = runtime.services.routing.for_client(asked, route.path, "&".join(kept))
        return runtime.services._replace(routing=routing)

    def _call(self, route: routes.Route, dialect: Dialect, caller: Caller, raw: bytes) -> Call:
        runtime, record = self._runtime, self._record
        raw = raw.removeprefix(codecs.BOM_UTF8)
        if dialect.method == "GET":
            (path, body), cache = self._stored_response(route.path), NO_CACHE
        else:
            path, (body, cache) = dialect.path, self._worker.bodies.parse(raw, caller.scope, dialect.input_field)
        if route.model and route.model != body.get("model"):
            raw = jsonio.dumps(body := {**body, "model": route.model})
        dialect.check(body)
        model = record.model = body.get("model", "")
        is_turn = dialect.traffic is Traffic.MODEL_TURN
        stream = record.stream = is_turn and bool(body.get("stream"))
        name = session_name_in(self._headers, body) or dialect.conversation(body)
        if name is None and runtime.options.sessions.require and is_turn:
            raise BadRequest("The policy requires a session. Send an X-Session-Id header.", "session_required")
        if (own := without_proxy_ids(body)) is not body:
            raw = cache.dumps(body := own, dialect.input_field)
        view = View(dialect, body, cache=cache)
        record.user, record.session_name = shortened(view.user), shortened(name or "")
        for named in (model, *view.other_models.values()) if caller.model_lists and dialect.method != "GET" else ():
            caller.check_model(named)
        services = runtime.services
        if services.routing.account_takers:
            services = self._services_for(route, _target(services, dialect, model).upstream)
        target = _target(services, dialect, model)
        session = Session(runtime.sessions, caller.scope, name, view, self._headers, record)
        keep_waiting = partial(self._responder.keep_waiting, runtime.options.keep_alive)
        request = RequestContext(
            services=services,
            caller=caller,
            path=path,
            headers=self._headers,
            view=view,
            stream=stream,
            own_url=_own_url(runtime.options.public_url, self._scope["server"]),
            session=session,
            checkpoint=Checkpoint(session, self._headers, raw, keep_waiting),
            record=record,
            cleanup=self._resources,
        )
        return Call(request, Turn(), view, raw, model, target, target.upstream)

    def _stored_response(self, path: str) -> tuple[str, dict[str, Json]]:
        query = parse_qsl(self._scope["query_string"].decode("latin-1"))
        if any(name == "stream" and value != "false" for name, value in query):
            raise BadRequest("Resuming a stream cannot be guarded. Fetch the response whole.", "background_unsupported")
        included = urlencode([(name, value) for name, value in query if name.startswith("include")])
        return f"{path}?{included}", {"previous_response_id": path.rpartition("/")[2]}

    async def _guard(self, call: Call) -> None:
        responder = self._responder
        writer = call.view.dialect.writer(call.model)
        if call.request.stream:
            responder.keep_alive(writer, self._runtime.options.keep_alive)
        reply = await self._runtime.chains[call.view.dialect](call)
        responder.reply_headers = reply.headers
        if not call.request.stream:
            await responder.whole(200, reply.headers, writer.whole(await reply.read()))
            return
        started = False
        while not responder.finished:
            if batch := await reply.read():
                if not started:
                    started = True
                    self._record.stream_started()
                data = b"".join([frame.raw for frame in writer.frames(batch)])
                if type(batch[0]) is Preamble:
                    responder.defer(data)
                elif (last := is_last(batch)) or data:
                    await responder.write(data, last=last)


def _target(services: Services, dialect: Dialect, model: str) -> Target:
    return Target(services.routing.default, "") if dialect.method == "GET" else services.routing.resolve(model)


def _own_url(public_url: str | None, server: tuple[str, int]) -> str:
    """Handrail's URL, for links. Not from the Host header, or a client could send a person's admin key anywhere."""
    host, port = server
    return (public_url or f"http://{f'[{host}]' if ':' in host else host}:{port}").rstrip("/")
