"""What the stages that try again have in common."""

import random

from pydantic import Field

from handrail.api.options import Delay, Duration
from handrail.api.stage import Stage


class RetryingStage(Stage, can_refuse=False):
    attempts: int = Field(3, ge=1, le=20)
    """In all, the first included."""
    backoff: Delay = 0.5
    """The first wait. It doubles each time, and jitter takes off up to half."""
    max_backoff: Duration = 30
    """The longest wait."""

    def wait_after(self, retries: int, at_least: float = 0) -> float:
        step: float = min(self.backoff * 2**retries, self.max_backoff)
        # Jitter goes on top of `at_least` too, or every client would come back at the same moment.
        return max(at_least, step / 2) + random.uniform(0, step / 2)
