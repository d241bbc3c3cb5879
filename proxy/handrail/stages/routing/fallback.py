from pydantic import Field

from handrail.api import (
    TRANSIENT,
    Call,
    ModelHandler,
    NonEmptyText,
    Reply,
    Stage,
    Traffic,
    Trigger,
    UpstreamError,
    is_triggered,
)
from handrail.jsonio import Path


class Fallback(Stage):
    """Tries other models, in order, if the first fails before its first content."""

    use = "fallback"
    can_refuse = False
    runs_on = Traffic.REQUEST

    models: list[NonEmptyText] = Field(min_length=1)
    """Aliases, or models of the default upstream."""
    errors: list[Trigger] = Field([*TRANSIENT, "context_overflow"], min_length=1)
    """Kinds of error, or HTTP statuses, on which the first model is given up."""
    embeddings: bool = False
    """Let embeddings fall back to a different model too, although its vectors will not be comparable."""

    def models_named(self) -> dict[Path, str]:
        return {("models", at): model for at, model in enumerate(self.models)}

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        # A shadow changes nothing, and an upstream may be skipped only if that leads to a backup.
        takes_over = self.mode == "enforce" and "connection" in self.errors
        turn, outer_backup = call.turn, call.turn.has_backup
        failures: list[UpstreamError] = []
        models = [call, *self._backups(call)]
        for each in models:
            if failures:
                self.decide(call, "fallback")
            turn.has_backup = outer_backup or (takes_over and each is not models[-1])
            try:
                return await proceed(each)
            except UpstreamError as error:
                if not failures and not is_triggered(self.errors, error):
                    raise
                failures.append(error)
            finally:
                turn.has_backup = outer_backup
        # An upstream's own words tell the client more than ours, and agents act on them.
        raise next((failure for failure in failures if failure.answer), failures[0])

    def _backups(self, call: Call) -> list[Call]:
        any_model = self.embeddings or call.route != "embeddings"
        backups = [call.with_model(model) for model in self.models if model != call.model]
        return backups if any_model else [backup for backup in backups if backup.target.model == call.target.model]
