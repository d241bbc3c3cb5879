import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Discriminator, Field, Tag

from handrail.api import Helper, HelperFailed, ModelName, NonEmptyText, mapping
from handrail.jsonio import Json
from handrail.stages.screening.base import ScreeningStage, Threshold
from handrail.stages.screening.check import Checker, Excerpt

Categories = Annotated[
    Annotated[list[NonEmptyText], Field(min_length=1), Tag("as list")]
    | Annotated[dict[NonEmptyText, Threshold], Field(min_length=1), Tag("as map")],
    Discriminator(lambda value: "as map" if isinstance(value, dict) else "as list"),
]

_BATCH = 16
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_/-]{0,39}")
_UNREADABLE = "gave a moderation result that cannot be read"


class Moderation(ScreeningStage, use="moderation"):
    """Has an OpenAI-compatible moderation endpoint check messages or replies."""

    objection = "moderation flagged it ({finding})"

    model: ModelName = "omni-moderation-latest"
    """Its upstream is sent `POST /v1/moderations`."""
    categories: Categories | None = None
    """The only categories that count: a list, or a map to the threshold of each. Default: all."""
    threshold: Threshold | None = None
    """The least score that is flagged, in categories with no threshold of their own. Default: the endpoint's flags."""

    def checker(self, helper: Helper) -> Checker:
        async def assess(excerpts: Sequence[Excerpt]) -> list[str]:
            return [self._finding(result) for result in await helper.moderate([each.text for each in excerpts])]

        identity = self.identity(helper, self.categories, self.threshold)
        return Checker(assess, identity, helper.target.upstream.trusted, _BATCH)

    def _finding(self, result: dict[str, Json]) -> str:
        flags, scores = _known(result.get("categories")), _known(result.get("category_scores"))
        limits = self._limits(scores or flags)
        if self.categories or self.threshold:
            over = [name for name, limit in limits.items() if _is_over(name, limit, flags, scores)]
            flagged = bool(over) if limits else None
        else:
            over = [name for name, flag in flags.items() if flag is True]
            has_flags = flags and all(isinstance(flag, bool) for flag in flags.values())
            flagged = result.get("flagged", bool(over) if has_flags else None)  # Mistral's has only the categories.
        if not isinstance(flagged, bool):
            raise HelperFailed(_UNREADABLE)
        return (", ".join(filter(_NAME.fullmatch, over)) or "no category") if flagged else ""

    def _limits(self, offered: dict[str, Json]) -> dict[str, float | None]:
        """The categories that count. One with no threshold goes by the endpoint's flag."""
        if not isinstance(self.categories, dict):
            return dict.fromkeys(self.categories or offered, self.threshold)
        return {**dict.fromkeys(offered if self.threshold else (), self.threshold), **self.categories}


def _known(by_category: Json) -> dict[str, Json]:
    """The categories that have a value. A model gives null for one that it cannot judge."""
    return {name: value for name, value in mapping(by_category).items() if value is not None}


def _is_over(name: str, limit: float | None, flags: dict[str, Json], scores: dict[str, Json]) -> bool:
    if (flags or scores) and name not in flags | scores:
        known = ", ".join(filter(_NAME.fullmatch, flags | scores))
        raise HelperFailed(f"does not know the category '{name}', only {known}")
    flag, score = flags.get(name), scores.get(name)
    if limit is None and isinstance(flag, bool):
        return flag
    if limit is not None and isinstance(score, int | float) and 0 <= score <= 1:
        return score >= limit
    raise HelperFailed(_UNREADABLE)
