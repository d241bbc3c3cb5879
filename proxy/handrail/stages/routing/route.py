from handrail import Call, ModelHandler, ModelName, Reply, Stage
from handrail.stages.routing.choosing import Choosing, chosen_model


class Route(Stage, use="route", can_refuse=False, needs_session=True):
    """Sends the request to another model. Use it with `when`, or let a helper `choose`."""

    model: ModelName
    """An alias, or a model of the default upstream. With `choose`, it is for when the helper makes no choice."""
    choose: Choosing | None = None
    """Has a helper model read the user's message, and choose the model for the run."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        model = self.model
        if self.choose and self.mode == "enforce":
            model = await chosen_model(call, self.name, self.choose) or model
        self.decide(call, "route")
        call.request.record.explain(self.name, "route", f"The request was sent to the model '{model}'.")
        routed = call.with_model(model)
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
