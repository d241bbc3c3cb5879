"""Reply filters that hold events until a verdict is in."""

from collections.abc import Container

from handrail.api.filters.frames import with_late_events
from handrail.dialects.events import Batch, CallPart, Channel, EarlyFinish, Event, Finish, Text, Thinking, is_last
from handrail.errors import Unavailable

MAX_BUFFERED_BYTES = 64 << 20


class Buffer:
    """Holds back every event until the reply is complete."""

    def __init__(self) -> None:
        self._held: Batch = []
        self._size = 0

    def __call__(self, batch: Batch) -> Batch:
        self._held += batch
        if is_last(batch):
            return self.release()
        self._size += sum(len(frame.raw) for frame in {event.frame for event in batch} if frame)
        if self._size > MAX_BUFFERED_BYTES:
            raise Unavailable(f"the reply is over the {MAX_BUFFERED_BYTES >> 20} MB that can be buffered")
        return []

    def release(self) -> Batch:
        held, self._held, self._size = self._held, [], 0
        return held


class EndChoices:
    """Ends each choice that is in `ended` when it finishes: with `message`, and with no tool call.

    Tool calls wait for the end of the reply, since a client would run one that it had been sent.
    """

    def __init__(self, ended: Container[int], message: str, *, keep_text: bool) -> None:
        self._ended = ended
        self._message = message
        self._keep_text = keep_text
        self._calls: Buffer | None = None
        self._has_text: set[int] = set()
        self._has_message: set[int] = set()  # OpenRouter, for one, sends the finish again with the usage.

    def __call__(self, batch: Batch) -> Batch:
        if self._calls is None and any(type(event) is CallPart for event in batch):
            self._calls = Buffer()
        if self._calls:
            batch = self._calls(batch)
        kept: list[Event | None] = list(batch)
        late: list[tuple[int, Event]] = []
        for index, event in enumerate(batch):
            if isinstance(event, Text | Thinking):
                channel = event.channel
                is_ended = channel.choice in self._ended
                silenced = is_ended and not (self._keep_text or channel.kind == "echo")
                if (is_ended and channel.call is not None) or (silenced and channel.kind == "thinking"):
                    kept[index] = None
                elif silenced and isinstance(event, Text):
                    kept[index] = event.with_text("")
                elif channel.kind == "content" and isinstance(event, Text) and event.text:
                    self._has_text.add(channel.choice)
            elif isinstance(event, CallPart) and event.choice in self._ended:
                kept[index] = None
            elif isinstance(event, Finish | EarlyFinish) and event.choice in self._ended:
                kept[index] = event.as_plain_stop()
                if type(event) is EarlyFinish or event.choice in self._has_message:
                    continue
                self._has_message.add(event.choice)
                message = f"\n\n{self._message}" if event.choice in self._has_text else self._message
                _append(batch, index, Text(None, (), True, Channel(event.choice, "content"), message), kept, late)
        return with_late_events(batch, kept, late)


def _append(batch: Batch, finish: int, text: Text, kept: list[Event | None], late: list[tuple[int, Event]]) -> None:
    """Adds text to the end of a choice: to the finishing frame's content if it has any, or else as a late event."""
    for index in reversed(range(finish)):
        event = kept[index]
        if batch[index].frame is not batch[finish].frame:
            break
        if not isinstance(event, Text) or event.channel.repeat:
            continue
        if event.channel.choice == text.channel.choice and event.channel.kind == "content":
            kept[index] = event.with_text(event.text + text.text)
            return
    late.append((finish, text))
