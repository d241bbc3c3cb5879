"""Handles every request that is not for one of our own routes: who sent it, where it goes, and how it ends."""

import asyncio
import codecs
from collections import Counter
from functools import partial
from time import perf_counter
from urllib.parse import parse_qsl, urlencode

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from handrail.api.call import Call, Cleanup, RequestContext, Turn
from handrail.api.scheduling import TimeSlice
from handrail.dialects.base import Dialect, Traffic, openai_error_body
from handrail.dialects.events import Preamble, is_last
from handrail.dialects.registry import BY_PATH, DIALECTS, MESSAGES, MODELS_PATH, dialect_for
from handrail.dialects.view import View
from handrail.errors import BadRequest, HandrailError
from handrail.frozen import Frozen
from handrail.jsonio import Json
from handrail.policy.runtime import Runtime
from handrail.server import relays
from handrail.server.admission import Admission
from handrail.server.auditing import audit_request
from handrail.server.body import parse_body, read_body
from handrail.server.connection import ClientConnection, connection_of
from handrail.server.feed import Feed
from handrail.server.refusals import as_final
from handrail.server.responder import Responder
from handrail.sessions.callers import Caller, session_name_in
from handrail.sessions.checkpoint import Checkpoint
from handrail.sessions.session import Session
from handrail.telemetry import log
from handrail.telemetry.metrics import Metrics
from handrail.telemetry.record import Record
from handrail.telemetry.recording import RECORDING, Recording
from handrail.upstream.routing import Target

_CLIENT_LEFT = 499
_ROUTES = ", ".join([*(f"{each.method} {each.path}" for each in DIALECTS), f"GET {MODELS_PATH}"])


class WorkerState(Frozen):
    """What a worker's requests share."""

    metrics: Metrics
    feed: Feed
    admission: Admission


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
        self._dialect = dialect_for(scope["method"], scope["path"])
        self._record = Record(worker.metrics, runtime.services.routing.aliases)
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
                if runtime.options.admin_key:
                    self._worker.feed.add(record)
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
        method, path = self._scope["method"], self._scope["path"]
        if refusal:
            raise refusal
        if "websocket" in headers.get("upgrade", "").lower():
            raise BadRequest("WebSocket connections cannot be guarded. Use HTTP.", "websocket_unsupported", 426)
        if self._dialect:
            record.route = self._dialect.route
        elif (method, path) == ("GET", MODELS_PATH):
            record.route = "models"
        elif path not in BY_PATH and runtime.passthrough.fullmatch(f"{method} {path}"):
            record.route = "passthrough"
        else:
            message = f"Unknown route. Handrail serves {_ROUTES}, and what the policy lists under 'passthrough'."
            raise BadRequest(message, "unknown_route", 404)

        caller = self._caller = runtime.callers.identify(headers)
        record.key = caller.key_name or None
        self._worker.admission.admit(self)
        self._task, self._connection.on_loss = asyncio.current_task(), lambda: self.interrupt(ClientDisconnect())
        try:
            started = perf_counter()
            on_bytes = partial(self._worker.admission.buffer, self)
            raw = await read_body(self._receive, headers, int(runtime.options.max_body), on_bytes)
            record.waited += perf_counter() - started
            if self._dialect:
                time_slice = TimeSlice()
                self._first_call = self._call(self._dialect, caller, raw)
                if time_slice.is_over():
                    await time_slice.let_others_in()
                await self._guard(self._first_call)
                return
            relay = relays.Relay(runtime, headers, record, self._responder, self._resources)
            if record.route == "models":
                await relay.models()
            else:
                await relay.passthrough(method, path, self._scope["query_string"].decode("latin-1"), raw)
        except asyncio.CancelledError:
            if not (self._task and self._interruption):
                raise
            self._task.uncancel()
            raise self._interruption from None
        finally:
            self._task = self._connection.on_loss = None

    def _call(self, dialect: Dialect, caller: Caller, raw: bytes) -> Call:
        runtime, record = self._runtime, self._record
        raw = raw.removeprefix(codecs.BOM_UTF8)
        path, body = self._stored_response() if dialect.method == "GET" else (dialect.path, parse_body(raw))
        dialect.check(body)
        model = record.model = body.get("model", "")
        is_turn = dialect.traffic is Traffic.MODEL_TURN
        stream = record.stream = is_turn and bool(body.get("stream"))
        name = session_name_in(self._headers, body) or dialect.conversation(body)
        if name is None and runtime.options.sessions.require and is_turn:
            raise BadRequest("The policy requires a session. Send an X-Session-Id header.", "session_required")
        routing = runtime.services.routing
        target = Target(routing.default, "") if dialect.method == "GET" else routing.resolve(model)
        view = View(dialect, body)
        session = Session(runtime.sessions, caller.scope, name, view, self._headers, record)
        keep_waiting = partial(self._responder.keep_waiting, runtime.options.keep_alive)
        request = RequestContext(
            services=runtime.services,
            caller=caller,
            path=path,
            headers=self._headers,
            view=view,
            stream=stream,
            own_url=_own_url(runtime.options.public_url, self._scope["server"]),
            session=session,
            checkpoint=Checkpoint(runtime.sessions.store, session, self._headers, raw, keep_waiting),
            record=record,
            cleanup=self._resources,
        )
        return Call(request, Turn(), view, raw, model, target, target.upstream)

    def _stored_response(self) -> tuple[str, dict[str, Json]]:
        path, query = self._scope["path"], parse_qsl(self._scope["query_string"].decode("latin-1"))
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


def _own_url(public_url: str | None, server: tuple[str, int]) -> str:
    """Handrail's URL, for links. Not from the Host header, or a client could send a person's admin key anywhere."""
    host, port = server
    return (public_url or f"http://{f'[{host}]' if ':' in host else host}:{port}").rstrip("/")
