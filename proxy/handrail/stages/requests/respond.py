from handrail import Call, ModelHandler, NonEmptyText, Reply, Stage


class Respond(Stage, use="respond", can_refuse=False):
    """Answers without calling the model. Use it with `when`."""

    text: NonEmptyText
    """The answer."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        self.decide(call, "respond")
        return call.answer(self.text)
