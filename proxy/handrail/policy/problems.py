"""What is wrong with a policy, and where."""

from collections.abc import Sequence
from typing import NamedTuple

from handrail.jsonio import Path


class Problem(NamedTuple):
    path: Path
    cause: str
    line: int = 0  # 0 until the loader has looked it up.

    def describe(self, file: str) -> str:
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).lstrip(".")
        return ": ".join(filter(None, (f"{file}:{self.line}" if self.line else file, key, self.cause)))


class PolicyError(Exception):
    def __init__(self, file: str, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(problem.describe(file) for problem in problems))
