from pydantic import Field

from handrail.api import Call, Deny, ModelHandler, ModelOutcome, PausedTurn, Stage, is_paused


class ResumeTurn(Stage, use="resume_turn", needs_history=True):
    """Has Claude finish a turn that Anthropic paused, so that the agent does not take half of it for the answer."""

    max_resumes: int = Field(5, ge=1, le=100)
    """How often one turn is sent back. If it is still paused then, the request is refused."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        reply, tools = await proceed(call), call.view.dialect.tools
        can_pause = call.route == "messages" and tools and tools.hosted(call.view.body)  # Other streams keep flowing.
        if not can_pause or not is_paused(await reply.events()):
            return reply
        turn = PausedTurn(call.view, is_streamed=call.request.stream)
        turn.add(await reply.events())
        for _ in range(self.max_resumes):
            self.decide(call, "resume")
            reply = await proceed(call.edited(turn.continuation()))
            turn.add(events := await reply.events())
            if not is_paused(events):
                return call.reply_of(turn.whole, reply.headers)
        return Deny(f"The model's turn was still paused after max_resumes ({self.max_resumes}).")
