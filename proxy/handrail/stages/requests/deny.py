from handrail import Call, Deny, ModelHandler, ModelOutcome, Stage, Traffic


class DenyStage(Stage, use="deny", runs_on=Traffic.REQUEST):
    """Refuses the request, on any guarded route. Use it with `when`."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        return Deny(self.message or "The policy does not allow this request.")
