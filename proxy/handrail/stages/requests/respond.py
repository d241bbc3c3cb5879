from handrail.api import Call, ModelHandler, Reply, Stage, Words


class Respond(Stage):
    """Answers without calling the model. Use it with `when`."""

    use = "respond"
    can_refuse = False

    text: Words
    """The answer."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        self.decide(call, "respond")
        return call.answer(self.text)
