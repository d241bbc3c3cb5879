import random

from pydantic import Field

from handrail import Call, ModelHandler, Reply, Stage
from handrail.errors import UpstreamError
from handrail.pipeline.options import Delay, Duration
from handrail.pipeline.stage import Traffic
from handrail.pipeline.triggers import TRANSIENT, Trigger, is_triggered
from handrail.upstream.failures import retry_after


class Retry(Stage):
    """Tries the same model again if it fails before its first content."""

    use = "retry"
    can_refuse = False
    runs_on = Traffic.REQUEST

    attempts: int = Field(3, ge=1, le=20)
    """In all, the first included."""
    backoff: Delay = 0.5
    """The first wait. It doubles each time, and jitter takes off up to half."""
    max_backoff: Duration = 30
    """The longest wait. If `retry-after` asks for more, the error is passed on at once."""
    errors: list[Trigger] = Field(TRANSIENT, min_length=1)
    """Kinds of error, or HTTP statuses, that are tried again."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        for retries in range(self.attempts - 1):
            try:
                return await proceed(call)
            except UpstreamError as error:
                asked_for = retry_after(error.answer)
                hopeless = error.answer is not None and error.answer.headers.get("x-should-retry") == "false"
                if hopeless or asked_for > self.max_backoff or not is_triggered(self.errors, error):
                    raise
            self.decide(call, "retry")
            step = min(self.backoff * 2**retries, self.max_backoff)
            # Jitter goes on top of `retry-after` too, or every client would come back at the same moment.
            await call.pause(max(asked_for, step / 2) + random.uniform(0, step / 2))
        return await proceed(call)
