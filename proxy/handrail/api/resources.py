"""Connections and processes that outlive a request, and a reload that leaves their settings as they were."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar


class Resource(Protocol):
    async def close(self) -> None: ...


T = TypeVar("T", bound=Resource, covariant=True)


class ResourceSpec(Hashable, Protocol[T]):
    """The settings of a connection or process. It compares by value, so a reload keeps what is unchanged."""

    def open(self) -> T: ...

    def check(self) -> None:
        """Raises NotInstalled if it cannot be opened on this machine."""


class Closer:
    """Closes things in the background, so that no request waits for it."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def close(self, kept: Resource) -> None:
        task = asyncio.create_task(kept.close())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)


class ResourcePool:
    def __init__(self) -> None:
        self._wanted: set[ResourceSpec[Any]] = set()
        self._open: dict[ResourceSpec[Any], Any] = {}
        self._users: Counter[ResourceSpec[Any]] = Counter()
        self._closer = Closer()

    def keep(self, specs: Iterable[ResourceSpec[Any]]) -> None:
        """Opens these. Any other closes once the requests that are using it have ended."""
        self._wanted = set(specs)
        for spec in self._wanted - self._open.keys():
            self._open[spec] = self._opened(spec)
        self._sweep()

    @contextmanager
    def using(self, spec: ResourceSpec[T]) -> Iterator[T]:
        if spec not in self._open:  # For a request that began under an earlier policy.
            self._open[spec] = self._opened(spec)
        self._users[spec] += 1
        try:
            yield self._open[spec]
        finally:
            self._users[spec] -= 1
            self._sweep()

    async def close(self) -> None:
        self._users.clear()
        self.keep(())
        await self._closer.finish()

    def _opened(self, spec: ResourceSpec[Any]) -> Any:
        """The test kit overrides this, to open a stand-in."""
        return spec.open()

    def _sweep(self) -> None:
        for spec in [spec for spec in self._open if spec not in self._wanted and self._users[spec] <= 0]:
            del self._users[spec]
            self._closer.close(self._open.pop(spec))
