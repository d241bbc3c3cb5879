"""A reply is read in batches of events, one for each read from the upstream.

Stages change it with plain functions from batch to batch, not with generators, so that there is
nothing to close and nothing to leave open.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from handrail.dialects.events import Batch, End, Text
from handrail.errors import HandrailError

Filter = Callable[[Batch], Batch]
OnFailure = Callable[[Exception, bool], None]

_HEAVY_TEXT = 32_000


@dataclass(slots=True)
class _Step:
    filter: Filter
    on_failure: OnFailure | None = None
    has_run: bool = False


class Reply:
    def __init__(
        self, source: Callable[[], Awaitable[Batch]], headers: Mapping[str, str], steps: Sequence[_Step] = ()
    ) -> None:
        self.headers = headers
        self._source = source
        self._steps = steps

    @classmethod
    def of(cls, batch: Batch, headers: Mapping[str, str]) -> "Reply":
        async def source() -> Batch:
            return batch

        return cls(source, headers)

    def through(self, filter: Filter) -> "Reply":
        """A filter may hold events back, but must give up all it holds when it sees End."""
        return Reply(self._source, self.headers, (*self._steps, _Step(filter)))

    def claim_filters(self, on_failure: OnFailure) -> None:
        """Name who answers for filters that have no owner yet.

        `on_failure` is told whether the filter can be skipped with nothing lost, and raises if it is not.
        """
        for step in self._steps:
            step.on_failure = step.on_failure or on_failure

    async def read(self) -> Batch:
        """The next batch, which may be empty. Do not read past End."""
        batch = await self._source()
        if not self._steps:
            return batch
        size = 0
        for event in batch:
            if type(event) is Text:
                size += len(event.text)
        return await asyncio.to_thread(self._filter, batch) if size > _HEAVY_TEXT else self._filter(batch)

    def _filter(self, batch: Batch) -> Batch:
        for step in self._steps:
            if not batch:
                break
            try:
                batch = step.filter(batch)
            except HandrailError:
                raise
            except Exception as error:
                if not step.on_failure:
                    raise
                step.on_failure(error, not step.has_run)
                self._steps = [other for other in self._steps if other is not step]
            step.has_run = True
        return batch


def is_last(batch: Batch) -> bool:
    return bool(batch) and type(batch[-1]) is End
