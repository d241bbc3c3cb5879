from handrail import Call, ModelHandler, ModelName, Reply, Stage


class Route(Stage, use="route", can_refuse=False, needs_session=True):
    """Sends the request to another model. Use it with `when`."""

    model: ModelName
    """An alias, or a model of the default upstream."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        self.decide(call, "route")
        call.request.record.explain(self.name, "route", f"The request was sent to the model '{self.model}'.")
        routed = call.with_model(self.model)
        if not routed.goes_where_asked and await self._began_there(routed):
            routed = routed.as_if_asked()
        return await proceed(routed)

    async def _began_there(self, call: Call) -> bool:
        """Whether the conversation began at this upstream. Only then are its signed reasoning and ids valid there."""
        notes, upstream = await call.request.session.notes(), call.target.upstream.name
        name = f"route:{self.mode}:{upstream}"
        if call.request.view.opens_conversation:
            notes.set(name, True)
        return bool(notes.get(name))
