"""One call to a model, and the three contexts around it: the services, the request and the turn."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar, cast

from msgspec import field

from handrail import jsonio
from handrail.api.reply import Reply
from handrail.api.resources import Resource, ResourcePool, ResourceSpec
from handrail.api.usage import UsageTracker
from handrail.dialects.base import Traffic
from handrail.dialects.events import Batch, BrokenReply, ReportedError
from handrail.dialects.history import Position
from handrail.dialects.marks import marked_paths
from handrail.dialects.parts import Message, mapping
from handrail.dialects.repairs import repaired
from handrail.dialects.tools import ToolSpec
from handrail.dialects.view import View
from handrail.effects.tools import ToolTable
from handrail.errors import CannotServe, Unavailable
from handrail.frozen import Frozen
from handrail.jsonio import REMOVE, Json, Path
from handrail.sessions.approvals import Decision
from handrail.sessions.callers import Caller
from handrail.sessions.checkpoint import Checkpoint
from handrail.sessions.session import Session
from handrail.telemetry.record import Record
from handrail.upstream.client import Client
from handrail.upstream.routing import Routing, Target, Upstream
from handrail.upstream.servers import Servers
from handrail.upstream.webhooks import Webhooks

CREDENTIAL = re.compile(r"authorization|cookie|api[-_]?key|\b(?:token|secret|password)\b")
_NOT_SETTINGS = ("model", "stream", "background")
_JSON = {"content-type": "application/json"}


T = TypeVar("T")
R = TypeVar("R", bound=Resource)


class MaskedTexts(NamedTuple):
    texts: Sequence[str]
    restore: Callable[[str], str]


class Masker(ABC):
    """The role of a stage that also masks what other stages send out."""

    @property
    @abstractmethod
    def masks_requests(self) -> bool: ...

    @abstractmethod
    async def mask_texts(self, call: "Call", texts: Sequence[str], for_model: bool) -> MaskedTexts: ...

    @property
    @abstractmethod
    def restores_calls(self) -> bool:
        """Whether it puts values back into tool calls. A call for which it cannot is then withheld."""

    @abstractmethod
    def may_withhold(self, call: "Call") -> bool:
        """Whether a reply of this request has had a call that `reason_to_withhold` must look at."""

    @abstractmethod
    def reason_to_withhold(self, call: "Call", tool: str, arguments: str) -> str | None: ...

    @abstractmethod
    def restored_values(self, call: "Call") -> Collection[str]:
        """What it has put back into this request's replies. Cut or in other words, one may not be masked again."""


class OfferedTool(NamedTuple):
    """A tool that Handrail itself runs."""

    stage: str
    owner: str  # Its MCP server, or Handrail.
    spec: ToolSpec
    hints: Mapping[str, bool] = {}  # MCP's annotations, such as `readOnlyHint`.


class StageLocals:
    """What each stage keeps to itself for one request or one turn."""

    def __init__(self) -> None:
        self._values: dict[object, Any] = {}

    def get(self, stage: str, kind: Callable[[], T]) -> T:
        """The stage's one `kind()`, made on first use."""
        if (stage, kind) not in self._values:
            self._values[stage, kind] = kind()
        return cast(T, self._values[stage, kind])

    def is_first_time(self, stage: str) -> bool:
        is_first, self._values[stage] = stage not in self._values, True
        return is_first


class Cleanup(AsyncExitStack):
    """What is given back when a request ends. Nothing can be added after that, as it would be held for good."""

    _has_ended = False

    async def aclose(self) -> None:
        try:
            await super().aclose()
        finally:
            self._has_ended = True

    def push_async_callback(self, callback: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._has_ended:
            raise Unavailable("its request has ended")
        return super().push_async_callback(callback, *args, **kwargs)


class ApprovalTerms(NamedTuple):
    timeout: float
    notify: str | None
    known_tools: Sequence[str] = ()  # Names that a notice may show, besides those that the request declares.


class Services(Frozen):
    """What all requests under one policy share."""

    routing: Routing
    client: Client
    servers: Servers
    webhooks: Webhooks
    pool: ResourcePool
    maskers: Sequence[Masker]
    send_helper_call: Callable[["Call"], Awaitable[Reply]]  # It passes no stage but the meters.
    tools: ToolTable
    approval_terms: ApprovalTerms  # For `action: ask`.
    recorded_decisions: Callable[[str, str], Decision] | None = None  # By tool and place. A replay asks nobody.


class RequestContext(Frozen, kw_only=True):
    """What lasts for one client request."""

    services: Services
    caller: Caller
    path: str  # With its query, if that goes on.
    headers: Mapping[str, str]
    view: View  # As the client sent it: without hidden turns, and without any stage's edits.
    stream: bool
    own_url: str
    session: Session
    checkpoint: Checkpoint
    record: Record
    cleanup: AsyncExitStack  # It is closed when the request ends, however it ends.
    locals: StageLocals = field(default_factory=StageLocals)


class Turn(Frozen):
    """What lasts for one turn of the model, with its retries and fallbacks."""

    own_tools: Mapping[str, OfferedTool] = {}  # By the names that the model is given.
    may_be_hidden: bool = False
    can_withhold: bool = False  # A turn loop will judge the reply's calls, if only on demand.
    lacks_hidden_turns: bool = False  # They have yet to be put back.
    closing_message: str | None = None  # The turn loop is ending the run, so no model is asked.
    is_helper: bool = False
    failed_servers: set[str] = set()  # So that a retry goes to another.
    locals: StageLocals = field(default_factory=StageLocals)


class Call(Frozen):
    """One attempt's input. It is immutable: each `with_…` gives a new call, in which all else is as it came."""

    request: RequestContext
    turn: Turn
    view: View
    raw: bytes | None  # The body as it came, until something edits it.
    model: str  # As the policy knows it: an alias, if it has one.
    target: Target
    home: Upstream  # Where the conversation has been held so far, for sealed state whose maker is not on record.
    state: dict[str, Json] = {}  # The session's, shared by all users' stages, which edit it in place.
    has_backup: bool = False
    listeners: Sequence[Callable[[UsageTracker], None]] = ()
    needs_usage: bool = False  # A stream is asked to report it.
    output_cap: int | None = None  # For a call that has no limit of its own.

    @property
    def route(self) -> str:
        return self.request.view.dialect.route

    @property
    def system(self) -> str:
        return self.view.system

    @property
    def messages(self) -> Sequence[Message]:
        """The conversation, without the system prompt that opens it. Each tool result is one message."""
        return self.view.messages

    @property
    def user_text(self) -> str:
        return self.view.user_text

    @property
    def tools(self) -> frozenset[str]:
        return frozenset(self.view.tools_declared)

    @property
    def tokens(self) -> int:
        return self.view.tokens

    @property
    def user(self) -> str:
        return self.view.user

    @property
    def metadata(self) -> Mapping[str, Json]:
        return mapping(jsonio.plain(self.view.body.get("metadata")))

    @property
    def headers(self) -> Mapping[str, str]:
        return {name: value for name, value in self.request.headers.items() if not CREDENTIAL.search(name)}

    @property
    def key_name(self) -> str:
        return self.request.caller.key_name

    @property
    def key_metadata(self) -> Mapping[str, Json]:
        return self.request.caller.key_metadata

    @property
    def key_team(self) -> str:
        return self.request.caller.team

    @property
    def upstream_model(self) -> str:
        """The model's name at its upstream."""
        return self.target.model

    @property
    def trusted(self) -> bool:
        """Whether the policy lets this call's upstream see personal data."""
        return self.target.upstream.trusted

    def with_model(self, model: str) -> "Call":
        return self._replace(model=model, target=self.request.services.routing.resolve(model))

    def with_backup(self) -> "Call":
        """The same call, which fails at once if all of its upstream's servers are out, as another model waits."""
        return self._replace(has_backup=True)

    def with_system(self, text: str, position: Position = "replace") -> "Call":
        if not text and position != "replace":
            return self
        return self.edited(self.view.dialect.history.with_system(self.view.body, text, position))

    def with_messages(self, messages: Iterable[Message]) -> "Call":
        """The call with these messages: its own, perhaps changed, and new ones with only a role and a text."""
        listed = list(messages)
        opening = list(takewhile(lambda each: each.role == "system" and not each.origin, listed))
        view = self.view.with_messages(listed[len(opening) :])
        call = self if view is self.view else self._replace(view=view, raw=None)
        return call.with_system("\n\n".join(each.text for each in opening), "append")

    def with_tools(self, names: Collection[str]) -> "Call":
        """The call with only these of the client's functions. A forced one stays, as do the provider's tools."""
        tools, body = self.view.dialect.tools, self.view.body
        unwanted = [tool for tool in tools.optional_tools(body) if tool.name not in names] if tools else []
        return self.edited(tools.without_optional(body, unwanted)) if tools and unwanted else self

    def with_fields(self, **fields: Json) -> "Call":
        """Sets top-level fields of the body, as the client's API names them. None removes one."""
        if fixed := fields.keys() & {*_NOT_SETTINGS, self.view.dialect.input_field}:
            raise ValueError(f"with_fields cannot change '{fixed.pop()}'")
        return self.edited({(name,): REMOVE if value is None else value for name, value in fields.items()})

    def answer(self, text: str, action: str = "respond") -> Reply:
        """A reply of our own, which outer stages see as they would a model's."""
        return self.reply_of(self.view.dialect.answer(self.view.body, text), {**_JSON, "x-handrail-action": action})

    # The rest may change in any release.

    def with_listener(self, listener: Callable[[UsageTracker], None]) -> "Call":
        """The same call, whose `listener` gets a tracker for each attempt that is made of it."""
        return self._replace(listeners=(*self.listeners, listener))

    def with_calls_repaired(self, no_result: str, no_call: str) -> "Call":
        """The call with a history in which each tool call has its result. These texts stand in for what is missing."""
        view = repaired(self.view, no_result, no_call)
        return self if view is self.view else self._replace(view=view, raw=None)

    def begin_attempt(self) -> UsageTracker:
        tracker = UsageTracker()
        for listener in self.listeners:
            listener(tracker)
        return tracker

    def edited(self, edits: Mapping[Path, Json]) -> "Call":
        return self._with_body(jsonio.patch(self.view.body, edits)) if edits else self

    def _with_body(self, body: dict[str, Json]) -> "Call":
        return self._replace(view=self.view.with_body(body), raw=None)

    def addressed(self) -> "Call":
        """The call as its destination should get it. Done afresh for each attempt, so none inherits another's."""
        body, target = self.view.body, self.target
        edits: dict[Path, Json] = {}
        if target.drop or target.set:
            edits = {(key,): REMOVE for key in target.drop if key in body}
            edits |= {(key,): value for key, value in target.set.items()}
        if target.model != body.get("model", ""):
            edits["model",] = target.model
        if self.model != self.request.view.body.get("model", "") and not self.may_go_to_claude:
            # Cache marks were meant for the model that was asked for, and other providers refuse them.
            edits |= {path: REMOVE for path in marked_paths(body) if path[:1] not in edits}
        if not self.request.services.routing.pass_unknown:
            edits |= self._other_models()
        call = self.edited(edits)
        body = self.view.dialect.without_own_replies(call.view.body)
        return call if body is call.view.body else call._with_body(body)

    def _other_models(self) -> dict[Path, Json]:
        """The upstream's names for the other models that the client asks it to use. The policy must allow each."""
        target = self.target
        names: dict[Path, Json] = {}
        for path, model in self.view.other_models.items():
            if path[0] not in target.drop and path[0] not in target.set:
                other = self.request.services.routing.resolve(model)
                if other.upstream is not target.upstream:
                    raise CannotServe(target.upstream.name, f"does not serve the model that '{path[0]}' names")
                names |= {path: other.model} if other.model != model else {}
        return names

    @property
    def upstream_dialect(self) -> str | None:
        """The route by which the upstream takes this call. It is another than the client's if it is translated."""
        return self.target.upstream.dialect_for(self.route)

    @property
    def may_go_to_claude(self) -> bool:
        return self.upstream_dialect == "messages" or "claude" in self.upstream_model

    @property
    def goes_where_asked(self) -> bool:
        return self.target.upstream is self.home

    def as_if_asked(self) -> "Call":
        """The same call, as if its conversation had been held at its destination so far."""
        return self._replace(home=self.target.upstream)

    def followed_by(self, reply: Message, correction: str) -> "Call":
        """The next call, in which the model is told what was wrong with `reply`."""
        added = [*([Message("assistant", reply.text)] if reply.text.strip() else []), Message("user", correction)]
        # A conversation at the provider has everything but the correction.
        messages = added[-1:] if self.view.dialect.conversation(self.view.body) else [*self.messages, *added]
        if not self.view.dialect.has_history:  # More items would be a batch of prompts.
            messages = [each.with_text(f"{each.text}{reply.text}\n\n{correction}\n") for each in self.messages]
        view = self.view.with_messages(messages, synthetic=True)
        return self._replace(view=view, raw=None)

    def reply_of(self, whole: Json, headers: Mapping[str, str] = _JSON) -> Reply:
        """The reply that has this body, framed as the client asked."""
        return Reply.of(self.events_of(jsonio.dumps(whole)), headers)

    def events_of(self, whole: bytes) -> Batch:
        """The events of a whole reply, framed as the client asked. Raises BrokenReply or ReportedError."""
        dialect = self.view.dialect
        try:
            events = dialect.reader().whole(whole)
        except ReportedError as error:
            raise (error.with_own_status() if self.request.stream else error) from None
        frame = events[-1].frame
        assert frame is not None
        if dialect.traffic is Traffic.MODEL_TURN and not dialect.has_answer(frame.data):
            raise BrokenReply("sent a reply with no answer in it")
        if not self.request.stream:
            return events
        # An SDK that asked for a stream and gets plain JSON yields nothing, silently.
        reader = dialect.reader()
        batch: Batch = []
        for raw in dialect.as_stream(self.view.body, frame.data):
            reader.frame(raw, batch)
        return batch

    def resource(self, spec: ResourceSpec[R]) -> R:
        """The connection or process that `spec` describes. It stays open until the request ends."""
        return self.request.cleanup.enter_context(self.request.services.pool.using(spec))

    async def pause(self, seconds: float) -> None:
        self.request.record.waited += seconds
        await asyncio.sleep(seconds)
