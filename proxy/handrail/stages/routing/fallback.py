from pydantic import Field

from handrail import Call, ErrorKinds, ModelHandler, ModelName, Reply, Stage, Traffic, UpstreamError


class Fallback(Stage, use="fallback", can_refuse=False, runs_on=Traffic.REQUEST):
    """Tries other models, in order, if the first fails before its first content."""

    models: list[ModelName] = Field(min_length=1)
    """Aliases, or models of the default upstream."""
    errors: ErrorKinds = ["connection", "timeout", "rate_limit", "server_error", "context_overflow"]
    """Kinds of error, or HTTP statuses, on which the first model is given up."""
    embeddings: bool = False
    """Let embeddings fall back to a different model too, although its vectors will not be comparable."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        # A shadow changes nothing, and an upstream may be skipped only if that leads to a backup.
        takes_over = self.mode == "enforce" and "connection" in self.errors
        failures: list[UpstreamError] = []
        calls = [call, *self._backups(call)]
        for each in calls:
            if failures:
                self.decide(call, "fallback")
                call.request.record.explain(self.name, "fallback", f"{failures[0].message} Another model was tried.")
            try:
                return await proceed(each.with_backup() if takes_over and each is not calls[-1] else each)
            except UpstreamError as error:
                if not failures and not error.matches(self.errors):
                    raise
                failures.append(error)
        # An upstream's own words tell the client more than ours, and an agent can act on an overflow.
        answered = [failure for failure in failures if failure.answer]
        overflows = [failure for failure in answered if failure.kind == "context_overflow"]
        raise (overflows or answered or failures[:1])[-1]

    def _backups(self, call: Call) -> list[Call]:
        any_model = self.embeddings if call.route == "embeddings" else call.route != "tokenize"
        backups = [call.with_model(model) for model in self.models if model != call.model]
        return backups if any_model else [backup for backup in backups if backup.upstream_model == call.upstream_model]
