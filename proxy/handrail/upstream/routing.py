"""From the model that a client names to the upstream that serves it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from handrail.errors import BadRequest
from handrail.upstream.client import Upstream


@dataclass(frozen=True)
class Target:
    upstream: Upstream
    model: str  # As the upstream knows it.
    drop: Sequence[str] = ()
    set: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Routing:
    default: Upstream
    aliases: Mapping[str, Target]
    pass_unknown: bool

    def resolve(self, model: str) -> Target:
        if model in self.aliases:
            return self.aliases[model]
        if self.pass_unknown:
            return Target(self.default, model)
        message = f"The policy does not allow this model. Use one of: {', '.join(self.aliases)}."
        raise BadRequest(message, "model_not_found", 404)
