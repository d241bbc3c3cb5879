from handrail.api import Call, ErrorKinds, ModelHandler, Reply, RetryingStage, Traffic, UpstreamError, UpstreamSkipped


class Retry(RetryingStage, use="retry", runs_on=Traffic.REQUEST, wraps_helper_calls=True):
    """Tries the same model again if it fails before its first content."""

    errors: ErrorKinds = ["connection", "timeout", "rate_limit", "server_error"]
    """Kinds of error, or HTTP statuses, that are tried again."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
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
