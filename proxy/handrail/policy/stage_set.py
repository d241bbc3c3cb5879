"""One list of stages: the shared one, or a team's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from handrail.api.conditions.condition import Condition
from handrail.api.stage import Stage, spec_of


@dataclass(frozen=True)
class StageSet:
    stages: Sequence[Stage]  # In effective order.
    conditions: Mapping[str, Condition]  # By stage name.
    written: Mapping[str, Any]  # Each stage's options before variables were filled in, by its name.

    def around(self, inner: "StageSet") -> "StageSet":
        stages = sorted([*self.stages, *inner.stages], key=lambda stage: spec_of(stage).phase)
        return StageSet(stages, {**self.conditions, **inner.conditions}, {**self.written, **inner.written})

    def renamed(self, names: Mapping[str, str]) -> "StageSet":
        return StageSet(
            [each.model_copy(update={"name": names.get(each.name, each.name)}) for each in self.stages],
            {names.get(name, name): each for name, each in self.conditions.items()},
            {names.get(name, name): each for name, each in self.written.items()},
        )
