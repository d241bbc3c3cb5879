from contextlib import suppress
from typing import Literal

from handrail.api import Call, CallLimit, Deny, End, ModelHandler, ModelOutcome, StoreDown


class ModelCallLimit(CallLimit):
    """Caps the model calls of a session and of a run."""

    use = "model_call_limit"
    needs_session = True

    action: Literal["end", "deny"] = "end"
    """`end` gives the agent a last message, so that it stops cleanly; `deny` is a 403."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        turn, session = call.turn, call.request.session
        if turn.notes.get(self.name):  # A retry or a fallback of a call that is paid for.
            return await proceed(call)

        if used_up := await self.take_one(session, "model call"):
            reason = f"Model call limit reached: {used_up}."
            return Deny(reason) if self.action == "deny" else End(reason)

        attempts = turn.attempts
        try:
            return await proceed(call)
        finally:
            turn.notes[self.name] = turn.attempts > attempts
            if turn.attempts == attempts:  # An inner stage refused or answered, so no model was called.
                with suppress(StoreDown):
                    await self.give_back(session)
