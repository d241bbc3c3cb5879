"""What is wrong with a policy, and where."""

import importlib
import os
import traceback
from collections.abc import Sequence
from typing import NamedTuple

from handrail.errors import NotInstalled, Unavailable
from handrail.jsonio import Path

_INTERNAL_PATHS = ("<", os.path.dirname(os.path.dirname(__file__)), os.path.dirname(importlib.__file__))


class Unnamed(str):
    """A step of a path that messages leave out, as it may be a secret."""


class Problem(NamedTuple):
    path: Path
    cause: str
    line: int = 0  # 0 until the loader has looked it up.
    not_installed: bool = False

    def describe(self, file: str) -> str:
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).lstrip(".")
        return ": ".join(filter(None, (f"{file}:{self.line}" if self.line else file, key, self.cause)))


class PolicyError(Exception):
    def __init__(self, file: str, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(problem.describe(file) for problem in problems))
        self.problems = problems


def described(error: BaseException) -> str:
    """A message for an error in the operator's own code. Use it only at load, when it can quote no user's text."""
    if isinstance(error, NotInstalled | Unavailable):
        return str(error)
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error.msg} ({error.filename}:{error.lineno})"
    stack = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in stack if not frame.filename.startswith(_INTERNAL_PATHS)]
    return f"{type(error).__name__}: {error}" + (f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else "")
