from collections.abc import Sequence

from handrail.api import Helper, ModelName, NonEmptyText
from handrail.stages.screening.base import ScreeningStage, Threshold
from handrail.stages.screening.check import Checker, Excerpt
from handrail.stages.screening.rulings import ruling_on


class Judge(ScreeningStage, use="judge"):
    """Has a model check messages or replies against a written rubric."""

    objection = "it goes against the policy"

    rubric: NonEmptyText
    """What is and is not acceptable, in plain words."""
    model: ModelName | None = None
    """Applies the rubric. Default: the request's model."""
    threshold: Threshold | None = None
    """The least score that is flagged. Default: the model's own yes or no."""

    def checker(self, helper: Helper) -> Checker:
        async def assess(excerpts: Sequence[Excerpt]) -> list[str]:
            rulings = [await ruling_on(helper, self.rubric, text, role) for role, text in excerpts]
            return ["rubric" if ruling.is_flagged(self.threshold) else "" for ruling in rulings]

        return Checker(assess, self.identity(helper, self.rubric, self.threshold), helper.target.upstream.trusted)
