from typing import Literal

from handrail.api import Call, CallLimit, Deny, End, ModelHandler, ModelOutcome, UpstreamError, UsageTracker


class ModelCallLimit(CallLimit, use="model_call_limit", needs_session=True):
    """Caps the model calls of a session and of a run."""

    action: Literal["end", "deny"] = "end"
    """`end` gives the agent a last message, so that it stops cleanly; `deny` is a 403."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        # A call that failed has paid for the retry or fallback that takes its place.
        failed: list[str] = call.turn.locals.get(self.name, list)
        is_repeat = bool(failed and failed.pop())
        if not is_repeat and (used_up := await self.take_one(call, "model call")):
            return (Deny if self.action == "deny" else End)(f"Model call limit reached: {used_up}.")

        attempts: list[UsageTracker] = []
        try:
            return await proceed(call.with_listener(attempts.append))
        except UpstreamError as error:
            if attempts or is_repeat:
                failed.append(error.kind)
            raise
        finally:
            if not (attempts or is_repeat):  # An inner stage refused or answered, so no model was called.
                await self.give_back(call)
