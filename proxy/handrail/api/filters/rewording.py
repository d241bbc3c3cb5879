"""A reply filter that puts words before a reply's text, or in its place."""

from collections.abc import Hashable

from handrail.api.filters.frames import with_late_events
from handrail.dialects.events import Batch, Channel, Copy, Event, Finish, Text


class Rewording:
    def __init__(self, words: str, *, replacing: int | None = None) -> None:
        """`replacing` is the choice whose text gives way. Without it, every choice's is prefixed."""
        self._words = words
        self._replacing = replacing
        self._first: dict[int, Hashable] = {}  # Each choice's first text, which a stream may carry several times.
        self._begun: set[Channel] = set()

    def __call__(self, batch: Batch) -> Batch:
        kept: list[Event | None] = list(batch)
        late: list[tuple[int, Event]] = []
        for index, event in enumerate(batch):
            if type(event) is Text and event.channel.kind == "content":
                if event.text and self._replacing in (None, event.channel.choice):
                    kept[index] = self._reworded(event)
            elif type(event) is Copy and self._replacing is not None:
                if event.choice in (None, self._replacing) and not event.standalone:
                    kept[index] = None
            elif type(event) is Finish and event.choice == self._replacing and event.choice not in self._first:
                self._first[event.choice] = None
                if self._words:
                    late.append((index, Text(None, (), True, Channel(event.choice, "content"), self._words)))
        return with_late_events(batch, kept, late)

    def _reworded(self, event: Text) -> Text:
        channel = event.channel
        part = channel.part or channel
        rest = event.text if self._replacing is None else ""
        if self._first.setdefault(channel.choice, part) == part and channel not in self._begun:
            self._begun.add(channel)
            return event.with_text(self._words + rest)
        return event if rest else event.with_text("")
