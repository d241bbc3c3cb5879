from handrail.api import Call, ModelHandler, NonEmptyText, Reply, Stage
from handrail.jsonio import Path


class Route(Stage):
    """Sends the request to another model. Use it with `when`."""

    use = "route"
    can_refuse = False
    needs_session = True

    model: NonEmptyText
    """An alias, or a model of the default upstream."""

    def models_named(self) -> dict[Path, str]:
        return {("model",): self.model}

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        self.decide(call, "route")
        routed = call.with_model(self.model)
        if not routed.goes_where_asked and await self._began_there(routed):
            routed = routed.as_if_asked()
        return await proceed(routed)

    async def _began_there(self, call: Call) -> bool:
        """Only then are the history's signed reasoning and response ids that upstream's own."""
        notes, upstream = await call.request.session.notes(), call.target.upstream.name
        name = f"route:{self.mode}:{upstream}"
        if call.request.view.opens_conversation:
            notes.set(name, True)
        return bool(notes.get(name))
