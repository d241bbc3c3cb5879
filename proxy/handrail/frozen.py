"""The base of the values that a request makes by the dozen.

A NamedTuple or a dataclass runs Python code to make each one, which takes five times as long.
"""

from typing import Any, Self, dataclass_transform

from msgspec import Struct
from msgspec.structs import replace


@dataclass_transform(frozen_default=True)
class Frozen(Struct, frozen=True):
    def _replace(self, **changes: Any) -> Self:
        return replace(self, **changes)
