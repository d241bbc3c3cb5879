from handrail.api import Call, ModelHandler, NonEmptyText, Reply, Stage

_NO_CALL = "(A tool's result was left out, as its call is not in this conversation.)"


class RepairHistory(Stage, use="repair_history", can_refuse=False, needs_history=True):
    """Mends the tool calls in a history that a provider would refuse, as after a run that was interrupted."""

    result: NonEmptyText = "This call has no result. It was interrupted, and may or may not have run."
    """What the model is told of a call that has no result."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        repaired = call.with_calls_repaired(self.result, _NO_CALL)
        if repaired is not call:
            self.decide(call, "repair")
        return await proceed(repaired)
