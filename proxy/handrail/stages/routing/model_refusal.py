from typing import Literal

from handrail.api import Call, Deny, End, ModelHandler, ModelName, ModelOutcome, Stage, is_refusal


class ModelRefusal(Stage, use="model_refusal"):
    """Keeps a model's refusal from passing as an answer. A stream waits until it is complete."""

    models: list[ModelName] = []
    """Asked in turn, until one does not refuse."""
    action: Literal["deny", "end"] = "deny"
    """For when every model has refused: a 403, or a last message."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        for each in (call, *(call.with_model(model) for model in self.models if model != call.model)):
            if each is not call:
                self.decide(call, "refused")
            reply = await proceed(each)
            if not is_refusal(await reply.events()):
                return reply
            if self.mode == "enforce":
                await reply.discard()
        return (Deny if self.action == "deny" else End)("The model refused to answer.")
