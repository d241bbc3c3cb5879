"""A bounded map that keeps what was used recently.

It is two plain dicts, because a request looks up every message of its history and an exact LRU, in Python,
costs ten times as much. When the young one holds half the capacity, the old one is forgotten.
"""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class RecentCache(Generic[T]):
    def __init__(self, capacity: int, weigh: Callable[[T], int] | None = None) -> None:
        """`capacity` bounds the total weight. Without `weigh`, each value weighs 1."""
        self._half = capacity // 2
        self._weigh = weigh
        self._young: dict[Hashable, T] = {}
        self._old: dict[Hashable, T] = {}
        self._weight = 0

    def get(self, key: Hashable) -> T | None:
        value = self._young.get(key)
        if value is None and (value := self._old.pop(key, None)) is not None:
            self.set(key, value)
        return value

    def set(self, key: Hashable, value: T) -> None:
        """Stores a value, unless it alone would fill more than half the map."""
        weight = self._weigh(value) if self._weigh else 1
        if weight > self._half:
            return
        if key in self._young or key in self._old:
            self.forget(key)
        self._weight += weight
        if self._weight > self._half:
            self._old, self._young, self._weight = self._young, {}, weight
        self._young[key] = value

    def forget(self, key: Hashable) -> None:
        self._old.pop(key, None)
        if (value := self._young.pop(key, None)) is not None:
            self._weight -= self._weigh(value) if self._weigh else 1
