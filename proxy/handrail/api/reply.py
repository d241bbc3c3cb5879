"""A reply is read in batches of events, one for each read from the upstream.

Stages change it with plain functions from batch to batch, not with generators, so that there is
nothing to close and nothing to leave open.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence

from msgspec import Struct

from handrail.api.filters.endings import Buffer
from handrail.api.filters.rewording import Rewording
from handrail.dialects.events import Batch, Text, is_last
from handrail.dialects.parts import Message
from handrail.dialects.transcript import Transcript
from handrail.errors import BadRequest, HandrailError, UpstreamError

Filter = Callable[[Batch], Batch]
ErrorFilter = Callable[[UpstreamError], Awaitable[UpstreamError]]
OnFailure = Callable[[Exception, bool], None]

_HEAVY_TEXT = 32_000


class _Step(Struct):
    filter: Filter | None
    error_filter: ErrorFilter | None = None
    on_failure: OnFailure | None = None
    has_run: bool = False


class Reply:
    def __init__(
        self, source: Callable[[], Awaitable[Batch]], headers: Mapping[str, str], steps: Sequence[_Step] = ()
    ) -> None:
        self.headers = headers
        self._source = source
        self._steps = steps
        self.on_discard: Sequence[Callable[[], Awaitable[None]]] = ()
        self.wording = object()  # The same for the replies that are derived from it, but for those that are reworded.

    @classmethod
    def of(cls, batch: Batch, headers: Mapping[str, str]) -> "Reply":
        async def source() -> Batch:
            return batch

        return cls(source, headers)

    def prefixed(self, text: str) -> "Reply":
        """The reply with `text` before what the model says. A stream keeps flowing, and no text stays no text."""
        return self._reworded(Rewording(text))

    def with_text(self, text: str, choice: int = 0) -> "Reply":
        """The reply with `text` in place of what the model says. Tool calls and reasoning stay."""
        return self._reworded(Rewording(text, replacing=choice))

    async def message(self) -> Message:
        """All of the reply. The client gets none of a stream until the hook returns."""
        message, *others = (await self.messages()).values()
        if others:
            raise BadRequest("The policy reads whole replies, so 'n' must be 1.", "n_unsupported")
        return message

    def buffered(self) -> "Reply":
        """The same reply, of which nothing goes on until it is complete."""
        return self.through(Buffer())

    def with_errors_edited(self, edit: ErrorFilter) -> "Reply":
        """The same reply, whose reader gets what `edit` makes of an upstream's error half-way."""
        return self._derived(self._source, (*self._steps, _Step(None, edit)))

    # The rest may change in any release.

    async def discard(self) -> None:
        """Says that the reply is of no use, so that no cache gives it again."""
        for forget in self.on_discard:
            await forget()

    def read_by(self, read: Callable[[], Awaitable[Batch]]) -> "Reply":
        """The same reply, with `read` in front of its own."""
        return self._derived(read, ())

    def _reworded(self, rewording: Rewording) -> "Reply":
        reply = self.through(rewording)
        reply.wording = object()
        return reply

    def _derived(self, source: Callable[[], Awaitable[Batch]], steps: Sequence[_Step]) -> "Reply":
        reply = Reply(source, self.headers, steps)
        reply.on_discard, reply.wording = self.on_discard, self.wording
        return reply

    @property
    def is_own(self) -> bool:
        """Whether a stage wrote it, in which case no provider knows it."""
        return self.headers.get("x-handrail-action") in ("end", "respond")

    async def messages(self) -> dict[int, Message]:
        """Waits for all of the reply, and gives one message for each choice."""
        transcript = Transcript()
        transcript.add(await self.events())
        return transcript.messages()

    async def events(self) -> Batch:
        """Waits for all of its events. The reply can still be read from its start, also if this fails."""
        read, buffer = self._detach(), Buffer()

        async def source() -> Batch:
            return buffer.release() or await read()

        self._source = source
        while not is_last(whole := buffer(await read())):
            pass
        self._source = Reply.of(whole, self.headers)._source
        return whole

    def on_end(self, listener: Callable[[dict[int, Message]], Awaitable[None]]) -> "Reply":
        """Changes this very reply: `listener` gets its messages before the last batch goes on."""
        read, transcript = self._detach(), Transcript()

        async def source() -> Batch:
            transcript.add(batch := await read())
            if is_last(batch):
                await listener(transcript.messages())
            return batch

        self._source = source
        return self

    def _detach(self) -> Callable[[], Awaitable[Batch]]:
        inner, self._steps = Reply(self._source, self.headers, self._steps), ()
        return inner.read

    def through(self, filter: Filter) -> "Reply":
        """The reply after `filter`, which may hold events back, but must give up all it holds when it sees End."""
        return self._derived(self._source, (*self._steps, _Step(filter)))

    def claim_filters(self, on_failure: OnFailure) -> None:
        """Makes a stage responsible for the filters that have no owner yet.

        `on_failure` is told whether the filter can be skipped with nothing lost, and raises if it is not.
        """
        for step in self._steps:
            step.on_failure = step.on_failure or on_failure

    def read(self) -> Awaitable[Batch]:
        """The next batch, which may be empty. Do not read past End."""
        return self._filtered() if self._steps else self._source()

    async def _filtered(self) -> Batch:
        try:
            batch = await self._source()
        except UpstreamError as error:
            for step in self._steps:
                error = await step.error_filter(error) if step.error_filter else error
            raise error from None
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
                batch = step.filter(batch) if step.filter else batch
            except HandrailError:
                raise
            except Exception as error:
                if not step.on_failure:
                    raise
                step.on_failure(error, not step.has_run)
                self._steps = [other for other in self._steps if other is not step]
            step.has_run = True
        return batch
