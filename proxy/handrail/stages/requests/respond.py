from handrail.api import Call, ModelHandler, NonEmptyText, Reply, Stage


class Respond(Stage):
    """Answers without calling the model. Use it with `when`."""

    use = "respond"
    can_refuse = False

    text: NonEmptyText
    """The answer."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        self.decide(call, "respond")
        return call.answer(self.text)
