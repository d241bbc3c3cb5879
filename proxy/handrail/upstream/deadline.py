"""A deadline that is cheap to move. `asyncio.timeout` would make a new timer for every chunk of a stream."""

import asyncio
from time import monotonic


class Deadline:
    def __init__(self) -> None:
        self.waiter: asyncio.Task[object] | None = None  # Set it to None when the wait is over.
        self._timer: asyncio.TimerHandle | None = None
        self._set_for = 0.0
        self._due = 0.0
        self._cancelled: asyncio.Task[object] | None = None

    def watch(self, due: float) -> None:
        """Cancels this task if it is still the `waiter` at `due`, on the monotonic clock."""
        self._due = due
        self.waiter = asyncio.current_task()
        if self._timer is None or due < self._set_for:
            self._set()

    def caused_cancellation(self) -> bool:
        """Whether this deadline alone has cancelled the task, which may then go on."""
        task, self._cancelled = self._cancelled, None
        return task is not None and not task.uncancel()

    def clear(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _set(self) -> None:
        self.clear()
        self._set_for = self._due
        self._timer = asyncio.get_running_loop().call_later(max(0.001, self._due - monotonic()), self._check)

    def _check(self) -> None:
        self._timer = None
        if self.waiter and monotonic() >= self._due:
            self._cancelled = self.waiter
            self.waiter.cancel()
        elif self.waiter:
            self._set()
