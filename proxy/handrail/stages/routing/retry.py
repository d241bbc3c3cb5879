from handrail.api import (
    Call,
    End,
    ErrorKinds,
    ModelHandler,
    ModelOutcome,
    NonEmptyText,
    Reply,
    RetryingStage,
    Traffic,
    UpstreamError,
    UpstreamSkipped,
)


class Retry(RetryingStage, use="retry", runs_on=Traffic.REQUEST, wraps_helper_calls=True):
    """Tries the same model again if it fails before its first content."""

    errors: ErrorKinds = ["connection", "timeout", "rate_limit", "server_error"]
    """Kinds of error, or HTTP statuses, that are tried again."""
    end_with: NonEmptyText | None = None
    """A last message for the agent, in place of such an error, once there is no attempt left."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        try:
            return await self._attempts(call, proceed)
        except UpstreamError as error:
            # A helper's stage would take the message for an answer, such as a summary.
            is_agents = call.view.dialect.traffic is Traffic.MODEL_TURN and not call.turn.is_helper
            if self.end_with and is_agents and error.matches(self.errors):
                return End(self.end_with)
            raise

    async def _attempts(self, call: Call, proceed: ModelHandler) -> Reply:
        for retries in range(self.attempts - 1):
            try:
                return await proceed(call)
            except UpstreamError as error:
                asked_for = error.answer.retry_after if error.answer else 0
                hopeless = error.answer is not None and error.answer.headers.get("x-should-retry") == "false"
                hopeless |= isinstance(error, UpstreamSkipped)
                if hopeless or asked_for > self.max_backoff or not error.matches(self.errors):
                    raise
                call.request.record.explain(self.name, "retry", f"{error.message} It was tried again.")
            self.decide(call, "retry")
            await call.pause(self.wait_after(retries, asked_for))
        return await proceed(call)
