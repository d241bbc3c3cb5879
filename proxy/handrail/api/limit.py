"""What the stages that cap calls have in common."""

from contextlib import suppress
from typing import Self

from pydantic import model_validator

from handrail.api.call import Call
from handrail.api.options import Count
from handrail.api.stage import Stage
from handrail.store.base import Charge, StoreDown


class CallLimit(Stage):
    per_session: Count | None = None
    """The most calls in one session."""
    per_run: Count | None = None
    """The most calls for one user message, with all the tool turns that follow it."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.per_session is None and self.per_run is None:
            raise ValueError("needs per_session, per_run or both")
        return self

    async def take_one(self, call: Call, unit: str) -> str | None:
        """Counts a call, or says why not, as in "this run has used its 3 model calls"."""
        exceeded = await call.request.session.charge(Charge(self.name, 1, self.per_session, self.per_run))
        if not exceeded:
            return None
        limit = self.per_session if exceeded == "session" else self.per_run
        return f"this {exceeded} has used its {limit} {unit}{'s' * (limit != 1)}"

    async def give_back(self, call: Call) -> None:
        """Undoes `take_one`. If the store is down, the call stays counted."""
        with suppress(StoreDown):
            await call.request.session.charge(Charge(self.name, -1))
