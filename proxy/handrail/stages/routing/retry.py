from pydantic import Field

from handrail.api import (
    TRANSIENT,
    Call,
    ModelHandler,
    Reply,
    RetryingStage,
    Traffic,
    Trigger,
    UpstreamError,
    UpstreamSkipped,
    is_triggered,
    retry_after,
)


class Retry(RetryingStage):
    """Tries the same model again if it fails before its first content."""

    use = "retry"
    runs_on = Traffic.REQUEST

    errors: list[Trigger] = Field(TRANSIENT, min_length=1)
    """Kinds of error, or HTTP statuses, that are tried again."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        for retries in range(self.attempts - 1):
            try:
                return await proceed(call)
            except UpstreamError as error:
                asked_for = retry_after(error.answer)
                hopeless = error.answer is not None and error.answer.headers.get("x-should-retry") == "false"
                hopeless |= isinstance(error, UpstreamSkipped)
                if hopeless or asked_for > self.max_backoff or not is_triggered(self.errors, error):
                    raise
            self.decide(call, "retry")
            await call.pause(self.wait_after(retries, asked_for))
        return await proceed(call)
