"""Writes a reply made of indexed blocks. SDKs crash on a gap, so what is dropped or added renumbers the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.events import Batch, Frame, Text
from handrail.dialects.frames import Group, by_frame, edits_of, untouched
from handrail.dialects.parts import sequence
from handrail.jsonio import REMOVE, Json


class IndexedWriter(ABC):
    index_key: str
    list_key: str  # Where a whole reply has its blocks.
    plain_stop: str | None = None
    numbers_frames = False  # So that leaving one out would change all that follow.

    def __init__(self) -> None:
        self._dropped: set[int] = set()
        self._next_index = 0
        self._shifted = False  # A frame has been dropped or added.

    def whole(self, events: Batch) -> bytes:
        frame = events[-1].frame
        assert frame is not None
        own = [event for event in events if event.frame is frame]
        if len(own) == len(events) and untouched(frame, own):
            return frame.raw
        data = self._patched(frame, own)
        added = [self._block(event.text) for event in events if event.frame is None and isinstance(event, Text)]
        return jsonio.dumps({**data, self.list_key: [*sequence(data.get(self.list_key)), *added]} if added else data)

    def frames(self, batch: Batch) -> list[Frame]:
        out: list[Frame] = []
        for frame, events in self._released(by_frame(batch)):
            if frame is None:
                texts = (event for event in events if isinstance(event, Text))
                out += (self._new_frame(data) for text in texts for data in self._late_events(text))
                continue
            data = frame.data
            if frame.is_only_text and len(events) == 1 and type(text := events[0]) is Text and text.edited:
                if not (text.text or self.numbers_frames):  # All of it is held back, so it has nothing left to say.
                    continue
                data = self._with_text(data, text.text)
            elif data is not None and not untouched(frame, events):
                data = self._patched(frame, events)
            if data is REMOVE:
                self._drop(frame)
                continue
            if data is not None:
                data = self._renumbered(self._reindexed(data))
            out.append(frame if data is frame.data else Frame(sse.with_data(frame.raw, data), data))
        return out

    def _patched(self, frame: Frame, events: Batch) -> Json:
        return jsonio.patch(frame.data, edits_of(frame, events, self.plain_stop))

    def _drop(self, frame: Frame) -> None:
        self._shifted = True
        if isinstance(index := frame.data.get(self.index_key), int):
            self._dropped.add(index)

    def _reindexed(self, data: Json) -> Json:
        index = data.get(self.index_key)
        if type(index) is not int:
            return data
        if self._dropped and (before := sum(each < index for each in self._dropped)):
            index -= before
            data = {**data, self.index_key: index}
        self._next_index = max(self._next_index, index + 1)
        return data

    def _late_events(self, event: Text) -> Iterable[Json]:
        channel = event.channel
        if channel.template is None:
            self._next_index += 1
            return self._block_events(event.text, self._next_index - 1)
        text: Json = event.text
        for key in reversed(channel.address[1:]):
            text = {**channel.template.get("delta", {}), key: text}
        return [self._reindexed({**channel.template, "delta": text})]

    def _new_frame(self, data: Json) -> Frame:
        self._shifted = True
        data = self._renumbered(data)
        return Frame(sse.typed_frame(data), data)

    def _released(self, groups: Iterable[Group]) -> Iterable[Group]:
        return groups

    def _renumbered(self, data: Json) -> Json:
        return data

    @abstractmethod
    def _with_text(self, data: Json, text: str) -> Json:
        """The data of a frame that holds only text, with other text. Not patching it saves 6% of `burst`."""

    @abstractmethod
    def _block(self, text: str) -> Json:
        """A new block that says `text`."""

    @abstractmethod
    def _block_events(self, text: str, index: int) -> Iterable[Json]: ...
