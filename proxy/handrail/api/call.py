"""One call to a model, on its way through the stages."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from msgspec import Struct

from handrail import jsonio
from handrail.api.context import RequestContext
from handrail.api.reply import Reply
from handrail.api.usage import UsageTracker
from handrail.dialects.events import Batch
from handrail.dialects.history import Position
from handrail.dialects.parts import Message, mapping
from handrail.dialects.view import View
from handrail.frozen import Frozen
from handrail.jsonio import REMOVE, Json, Path
from handrail.upstream.routing import Target

CREDENTIAL = re.compile(r"authorization|cookie|api[-_]?key|\b(?:token|secret|password)\b")
_NOT_SETTINGS = ("model", "stream", "background")


class Turn(Struct):
    """Shared by the retries and fallbacks of one call, so that a stage can act on them once."""

    attempts: int = 0
    notes: dict[str, Any] = {}
    may_be_hidden: bool = False
    closing_message: str | None = None  # The turn loop is ending the run, so no model is asked.
    is_helper: bool = False
    has_backup: bool = False  # A fallback would take over from an upstream that is skipped.
    failed_servers: set[str] = set()
    next_bill: UsageTracker | None = None  # For the next attempt to fill in, if a stage counts it.
    on_rejection: list[Callable[[], Awaitable[None]]] = []

    async def reject_reply(self) -> None:
        """Its reply is of no use, so nothing may give it again."""
        while self.on_rejection:
            await self.on_rejection.pop()()


class Call(Frozen):
    """Immutable: each `with_…` gives a new call, in which all else is as it came."""

    request: RequestContext
    view: View
    raw: bytes | None  # The body as it came, until something edits it.
    model: str  # As the policy knows it: an alias, if it has one.
    target: Target
    turn: Turn

    @property
    def route(self) -> str:
        return self.request.dialect.route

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
        return mapping(self.view.body.get("metadata"))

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
    def state(self) -> dict[str, Json]:
        """The session's, shared by all of your stages. Edit it in place."""
        return self.request.state

    def with_model(self, model: str) -> "Call":
        return Call(self.request, self.view, self.raw, model, self.request.routing.resolve(model), self.turn)

    def with_system(self, text: str, position: Position = "replace") -> "Call":
        if not text and position != "replace":
            return self
        return self.edited(self.view.dialect.history.with_system(self.view.body, text, position))

    def with_messages(self, messages: Iterable[Message]) -> "Call":
        """Takes those of `messages`, perhaps `with_text`, and new ones that have only a role and a text."""
        listed = list(messages)
        opening = list(takewhile(lambda each: each.role == "system" and not each.origin, listed))
        view = self.view.with_messages(listed[len(opening) :])
        call = self if view is self.view else self._replace(view=view, raw=None)
        return call.with_system("\n\n".join(each.text for each in opening), "append")

    def with_tools(self, names: Collection[str]) -> "Call":
        """Without the client's other functions. One that `tool_choice` forces stays, as do the provider's."""
        tools, body = self.view.dialect.tools, self.view.body
        unwanted = [tool for tool in tools.dispensable(body) if tool.name not in names] if tools else []
        return self.edited(tools.leaving_out(body, unwanted)) if tools and unwanted else self

    def with_fields(self, **fields: Json) -> "Call":
        """Sets top-level fields of the body, as the client's API names them. None removes one."""
        if fixed := fields.keys() & {*_NOT_SETTINGS, self.view.dialect.input_field}:
            raise ValueError(f"with_fields cannot change '{fixed.pop()}'")
        return self.edited({(name,): REMOVE if value is None else value for name, value in fields.items()})

    def answer(self, text: str, action: str = "respond") -> Reply:
        """A reply of our own, which outer stages see as they would a model's."""
        whole = self.view.dialect.answer(self.view.body, text)
        headers = {"content-type": "application/json", "x-handrail-action": action}
        return Reply.of(self.events_of(jsonio.dumps(whole)), headers)

    # The rest is for the pipeline and for built-in stages.

    def edited(self, edits: Mapping[Path, Json]) -> "Call":
        return self._with_body(jsonio.patch(self.view.body, edits)) if edits else self

    def _with_body(self, body: dict[str, Json]) -> "Call":
        return Call(self.request, self.view.with_body(body), None, self.model, self.target, self.turn)

    def addressed(self) -> "Call":
        """The call as its destination should get it. Done afresh for each attempt, so none inherits another's."""
        body, target = self.view.body, self.target
        edits: dict[Path, Json] = {}
        if target.drop or target.set:
            edits = {(key,): REMOVE for key in target.drop if key in body}
            edits |= {(key,): value for key, value in target.set.items()}
        if target.model != body.get("model", ""):
            edits["model",] = target.model
        if not self.goes_where_asked:
            edits |= dict.fromkeys(self.view.dialect.sealed(body), REMOVE)
        call = self.edited(edits)
        body = self.view.dialect.without_own_replies(call.view.body)
        return call if body is call.view.body else call._with_body(body)

    @property
    def goes_where_asked(self) -> bool:
        return self.target.upstream is self.request.requested_upstream

    def as_if_asked(self) -> "Call":
        """Its destination is taken to be where the conversation has been held so far."""
        return self._replace(request=self.request._replace(requested_upstream=self.target.upstream))

    def followed_by(self, reply: Message, correction: str) -> "Call":
        """Another turn, in which the model is told what was wrong with `reply`."""
        added = [*([Message("assistant", reply.text)] if reply.text.strip() else []), Message("user", correction)]
        # A conversation at the provider has everything but the correction.
        messages = added[-1:] if self.view.dialect.conversation(self.view.body) else [*self.messages, *added]
        if not self.view.dialect.has_history:  # More items would be a batch of prompts.
            messages = [each.with_text(f"{each.text}{reply.text}\n\n{correction}\n") for each in self.messages]
        view = self.view.with_messages(messages, own_words=True)
        return self._replace(view=view, raw=None, turn=Turn(may_be_hidden=self.turn.may_be_hidden))

    def events_of(self, whole: bytes) -> Batch:
        """The events of a whole reply, framed as the client asked."""
        dialect = self.view.dialect
        events = dialect.reader().whole(whole)
        if not self.request.stream:
            return events
        # An SDK that asked for a stream and gets plain JSON yields nothing, silently.
        reader = dialect.reader()
        batch: Batch = []
        for frame in dialect.as_stream(self.view.body, jsonio.loads(whole)):
            reader.frame(frame, batch)
        return batch

    async def pause(self, seconds: float) -> None:
        self.request.record.waited += seconds
        await asyncio.sleep(seconds)
