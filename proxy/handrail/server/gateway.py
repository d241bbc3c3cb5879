"""Every request that is not for one of our own routes: who sent it, where it goes, and how it ends."""

import asyncio
import codecs
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from time import perf_counter
from urllib.parse import parse_qsl, urlencode

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from handrail.dialects.base import Dialect, Traffic, openai_error_body
from handrail.dialects.events import Preamble, is_last
from handrail.dialects.registry import BY_PATH, DIALECTS, MESSAGES, MODELS_PATH, dialect_for
from handrail.errors import BadRequest, HandrailError
from handrail.jsonio import Json
from handrail.pipeline.call import Call, Turn
from handrail.pipeline.callers import session_named
from handrail.pipeline.pause import Pause
from handrail.pipeline.request import Caller, Request
from handrail.pipeline.session import Session
from handrail.pipeline.view import View
from handrail.policy.runtime import Runtime
from handrail.server import relays
from handrail.server.body import parse_body, read_body
from handrail.server.feed import Feed
from handrail.server.responder import Responder
from handrail.telemetry import log
from handrail.telemetry.metrics import Metrics
from handrail.telemetry.record import Record
from handrail.upstream.routing import Target

_CLIENT_LEFT = 499
_ROUTES = ", ".join([*(f"{each.method} {each.path}" for each in DIALECTS), f"GET {MODELS_PATH}"])


class Visit:
    def __init__(
        self, runtime: Runtime, metrics: Metrics, feed: Feed, scope: Scope, receive: Receive, send: Send
    ) -> None:
        self._runtime = runtime
        self._feed = feed
        self._scope = scope
        self._receive = receive
        self._headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        self._dialect = dialect_for(scope["method"], scope["path"])
        self._record = Record(metrics, runtime.routing.aliases)
        self._responder = Responder(send, self._record)
        self._resources = AsyncExitStack()

    async def serve(self) -> Record:
        record, responder = self._record, self._responder
        is_anthropic = "anthropic-version" in self._headers or self._scope["path"].startswith(MESSAGES.path)
        dialect = self._dialect or (MESSAGES if is_anthropic else None)
        render = dialect.error_body if dialect else openai_error_body
        try:
            await self._dispatch()
        except ClientDisconnect:
            record.error = "client_left"
            record.answered(_CLIENT_LEFT)
        except HandrailError as error:
            await responder.fail(error, render)
        except Exception as error:
            log.crash("internal_error", error, request_id=record.id)
            message = f"Handrail failed on this request. Its log has the details under {record.id}."
            await responder.fail(HandrailError(500, "server_error", "internal_error", message), render)
        finally:
            # The watch for a disconnect is over by now, so nothing cancels the clean-up.
            responder.stop()
            record.answered(responder.status or 503)
            try:
                await self._resources.aclose()
            finally:
                record.write_log()
                if self._runtime.options.admin_key:
                    self._feed.add(record)
        return record

    async def _dispatch(self) -> None:
        runtime, record, headers = self._runtime, self._record, self._headers
        method, path = self._scope["method"], self._scope["path"]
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

        caller = runtime.callers.identify(headers)
        record.key = caller.key_name or None
        started = perf_counter()
        raw = await read_body(self._receive, headers, int(runtime.options.max_body))
        record.waited += perf_counter() - started
        with self._until_client_leaves():
            if self._dialect:
                await self._guard(self._call(self._dialect, caller, raw))
                return
            relay = relays.Relay(runtime, headers, record, self._responder, self._resources)
            if record.route == "models":
                await relay.models()
            else:
                await relay.passthrough(method, path, self._scope["query_string"].decode("latin-1"), raw)

    def _call(self, dialect: Dialect, caller: Caller, raw: bytes) -> Call:
        runtime, record = self._runtime, self._record
        raw = raw.removeprefix(codecs.BOM_UTF8)
        path, body = self._stored_response() if dialect.method == "GET" else (dialect.path, parse_body(raw))
        dialect.check(body)
        model = record.model = body.get("model", "")
        is_turn = dialect.traffic is Traffic.MODEL_TURN
        stream = record.stream = is_turn and bool(body.get("stream"))
        name = session_named(self._headers, body) or dialect.conversation(body)
        if name is None and runtime.options.sessions.require and is_turn:
            raise BadRequest("The policy requires a session. Send an X-Session-Id header.", "session_required")
        routing = runtime.routing
        target = Target(routing.default, "") if dialect.method == "GET" else routing.resolve(model)
        view = View(dialect, body)
        session = Session(runtime.sessions, caller.scope, name, view, record)
        request = Request(
            dialect,
            path,
            self._headers,
            caller,
            model,
            target.upstream,
            stream,
            routing,
            session,
            record,
            self._resources,
            view,
            {},
            Pause(runtime.sessions.store, session, self._headers, raw, self._keep_waiting),
            runtime.webhooks,
            self._own_url(),
            runtime.client,
            runtime.concealers,
            runtime.keeper,
            {},
            {},
        )
        return Call(request, view, raw, model, target, Turn())

    def _keep_waiting(self) -> None:
        self._responder.keep_waiting(self._runtime.options.keep_alive)

    def _own_url(self) -> str:
        """Never from the Host header: a client could then send a person, and their admin key, anywhere."""
        host, port = self._scope["server"]
        return (self._runtime.options.public_url or f"http://{f'[{host}]' if ':' in host else host}:{port}").rstrip("/")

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
                else:
                    await responder.write(data, last=is_last(batch))

    @contextmanager
    def _until_client_leaves(self) -> Iterator[None]:
        """Cancels the work inside when the client goes, which closes its upstream request."""
        work = asyncio.current_task()
        assert work is not None
        left = False

        async def watch() -> None:
            nonlocal left
            while (await self._receive())["type"] != "http.disconnect":
                pass
            if not self._responder.finished:
                left = True
                work.cancel()

        watcher = asyncio.create_task(watch())
        try:
            yield
        except asyncio.CancelledError:
            if not left:
                raise
            work.uncancel()
            raise ClientDisconnect from None
        finally:
            watcher.cancel()
