"""One call to a model, on its way through the stages."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from handrail import jsonio
from handrail.dialects.events import Batch
from handrail.jsonio import REMOVE, Json, Path
from handrail.pipeline.reply import Reply
from handrail.pipeline.request import Request
from handrail.pipeline.view import View
from handrail.upstream.routing import Target


@dataclass(slots=True)
class Turn:
    """Shared by the retries and fallbacks of one call, so that a stage can act on them once."""

    attempts: int = 0
    notes: dict[str, Any] = field(default_factory=dict)


class Call(NamedTuple):
    request: Request
    view: View
    raw: bytes | None  # The body as it came, until something edits it.
    model: str  # As the policy knows it: an alias, if it has one.
    target: Target
    turn: Turn

    @property
    def route(self) -> str:
        return self.request.dialect.route

    def to_model(self, model: str) -> "Call":
        return Call(self.request, self.view, self.raw, model, self.request.routing.resolve(model), self.turn)

    def edited(self, edits: Mapping[Path, Json]) -> "Call":
        if not edits:
            return self
        view = View(self.view.dialect, jsonio.patch(self.view.body, edits))
        return Call(self.request, view, None, self.model, self.target, self.turn)

    def addressed(self) -> "Call":
        """The call as its destination should get it. Done afresh for each attempt, so none inherits another's."""
        body, target = self.view.body, self.target
        edits: dict[Path, Json] = {(key,): REMOVE for key in target.drop if key in body}
        edits |= {(key,): value for key, value in target.set.items()}
        if target.model != body.get("model", ""):
            edits["model",] = target.model
        if not self.goes_where_asked:
            edits |= dict.fromkeys(self.view.dialect.sealed(body), REMOVE)
        call = self.edited(edits)
        return call.edited(self.view.dialect.without_own_replies(call.view.body))

    @property
    def goes_where_asked(self) -> bool:
        return self.target.upstream is self.request.requested_upstream

    def answer(self, text: str, action: str) -> Reply:
        """A reply of our own, which outer stages see as they would a model's."""
        whole = self.view.dialect.answer(self.view.body, text)
        headers = {"content-type": "application/json", "x-handrail-action": action}
        return Reply.of(self.events_of(jsonio.dumps(whole)), headers)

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
