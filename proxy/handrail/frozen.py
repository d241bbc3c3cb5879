"""A base class for immutable values. A NamedTuple or a dataclass takes three to five times as long to make."""

from typing import Any, Self, dataclass_transform

from msgspec import Struct
from msgspec.structs import replace


@dataclass_transform(frozen_default=True)
class Frozen(Struct, frozen=True):
    def _replace(self, **changes: Any) -> Self:
        return replace(self, **changes)
