"""What the engine and the loader must know of a stage. A class states it as keywords, so it takes up no name:

class Fallback(Stage, use="fallback", runs_on=Traffic.REQUEST): ...
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from handrail.api.resources import ResourceSpec
from handrail.dialects.base import Dialect, Traffic
from handrail.jsonio import Path
from handrail.models.catalog import Model


class Phase(IntEnum):
    """Where a stage's model hook stands, outermost first. File order holds within a phase."""

    RUN = 0  # Sees the history as the client sent it, and each turn's reply after all other stages.
    MODEL = 1
    REMIND = 2  # After every cut of the history and every change of the system prompt.
    MASK = 3  # From here on, a stage runs on every attempt, once the destination is known.
    CACHE = 4
    HINT = 5
    METER = 6  # Helper calls pass these too. Their `when` sees the request as the client sent it.


class ToolPhase(IntEnum):
    """Where a stage's tool hook stands. All of a reply's calls pass one phase before any enters the next."""

    REWRITE = 0
    INSPECT = 1  # May both rewrite and refuse, so the rules come after it, and a person's edit passes it again.
    JUDGE = 2
    APPROVE = 3
    EMULATE = 4  # The last three nest, so a call goes through them in one go.
    RETRY = 5
    RUN = 6


@dataclass(frozen=True)
class StageSpec:
    use: str = ""  # Its name in a policy, and the `code` of its errors.
    phase: Phase = Phase.MODEL
    tool_phase: ToolPhase = ToolPhase.INSPECT
    runs_on: Traffic = Traffic.MODEL_TURN
    needs_history: bool = False
    needs_session: bool = False
    wraps_helper_calls: bool = False  # As every meter does.
    can_refuse: bool = True  # Otherwise it takes no `message`.
    quotes_text: bool = False  # Its refusals may, so the history does not keep their words.
    may_be_slow: bool = False  # In shadow, the request does not wait for it.
    sees_hosted_tools: bool = False
    sees_outcomes_in_shadow: bool = False  # Its tool hook gets the real `proceed`, and must change nothing.
    asks_people: bool = False  # Its tool hook may return Ask. An option `action: ask` says so too.
    reads_effects: bool = False  # The parsers are then loaded before the first request.
    has_model_hook: bool = False
    has_tool_hook: bool = False
    # These come from its options. Each path says where in them, for error messages.
    conditions: Sequence[tuple[Path, str]] = ()  # Besides `when`.
    local_models: Sequence[tuple[Path, Model]] = ()  # Those that run in this process.
    resources: Sequence[ResourceSpec[Any]] = ()  # What it needs kept open.

    def wraps_calls_in(self, dialect: Dialect) -> bool:
        """Whether its model hook runs on this route."""
        has_input = dialect.has_history or not self.needs_history
        return self.has_model_hook and self.runs_on <= dialect.traffic and has_input
