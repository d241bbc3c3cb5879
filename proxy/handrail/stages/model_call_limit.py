from contextlib import suppress
from typing import Literal, Self

from pydantic import model_validator

from handrail.pipeline import Call, ModelHandler, RefusingStage, Reply
from handrail.pipeline.options import Count
from handrail.store.base import Charge, StoreDown


class ModelCallLimit(RefusingStage):
    """Caps the model calls of a session and of a run."""

    use = "model_call_limit"
    needs_session = True

    per_session: Count | None = None
    """The most model calls in one session."""
    per_run: Count | None = None
    """The most model calls for one user message, with all the tool turns that follow it."""
    action: Literal["end", "deny"] = "end"
    """`end` gives the agent a last message, so that it stops cleanly; `deny` is a 403."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.per_session is None and self.per_run is None:
            raise ValueError("needs per_session, per_run or both")
        return self

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        turn, session = call.turn, call.request.session
        if turn.notes.get(self.name):  # A retry or a fallback of a call that is paid for.
            return await proceed(call)

        exceeded = await session.charge(Charge(self.name, 1, self.per_session, self.per_run))
        if exceeded:
            limit = self.per_session if exceeded == "session" else self.per_run
            reason = f"Model call limit reached: this {exceeded} has used its {limit} model call{'s' * (limit != 1)}."
            if self.action == "deny":
                raise self.refuse(call, reason)
            return self.end(call, reason)

        attempts = turn.attempts
        try:
            return await proceed(call)
        finally:
            turn.notes[self.name] = turn.attempts > attempts
            if turn.attempts == attempts:  # An inner stage refused or answered, so no model was called.
                with suppress(StoreDown):
                    await session.charge(Charge(self.name, -1))
