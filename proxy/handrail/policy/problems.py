"""What is wrong with a policy, and where."""

import difflib
from collections.abc import Iterable, Sequence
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


def nearest(given: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(given.strip().casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[close[0]] if close else None


def with_hint(cause: str, given: str, known: Iterable[str]) -> str:
    known = list(known)
    if spelling := nearest(given, known):
        return f"{cause}; did you mean '{spelling}'?"
    return f"{cause}; use one of: {', '.join(known)}" if 0 < len(known) <= 20 else cause
