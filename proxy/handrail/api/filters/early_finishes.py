"""A reply filter for streams that go on after a finish. Some servers put a `finish_reason` on every chunk.

Later filters let go of what they hold when a text closes, so a match that a finish cuts would pass in two halves.
A frame with a finish therefore waits for what follows. If its choice reopens, it goes on without its Close and Finish.
"""

from handrail.api.filters.endings import Buffer
from handrail.api.filters.frames import frame_start
from handrail.dialects.events import Batch, CallPart, Close, EarlyFinish, End, Event, Finish, Reopen, Text
from handrail.dialects.frames import by_frame


class EarlyFinishes:
    def __init__(self) -> None:
        self._endings: dict[int, Batch] = {}  # The Close and Finish events of each choice that may yet reopen.
        self._early: set[Event] = set()
        self._waiting = Buffer()

    @property
    def is_waiting(self) -> bool:
        return bool(self._endings)

    def __call__(self, batch: Batch) -> Batch:
        kinds = list(map(type, batch))
        start = frame_start(batch, kinds.index(Finish)) if Finish in kinds and not self._endings else 0
        out = batch[:start]
        for frame, events in by_frame(batch[start:]):
            self._note(events)
            if all(endings[0].frame is frame for endings in self._endings.values()):  # No earlier frame is in doubt.
                out += self._without_early(self._waiting.release())
            out += self._waiting(events) if self._endings else self._without_early(events)
        return out

    def _note(self, events: Batch) -> None:
        kinds = set(map(type, events))
        for event in events:
            if type(event) is Reopen:
                self._early.update(self._endings.pop(event.choice, ()))
            elif type(event) is Finish:
                self._endings.setdefault(event.choice, []).append(event)
            elif type(event) is Close and Finish in kinds and event.channel.is_joined:
                self._endings.setdefault(event.channel.choice, []).append(event)
        # A finish also stands once another choice speaks, or that choice would stop flowing.
        if End in kinds or (Finish not in kinds and any(map(_is_speech, events))):
            self._endings.clear()

    def _without_early(self, events: Batch) -> Batch:
        kept = [_stand_in(each) if each in self._early else each for each in events]
        self._early.difference_update(events)
        return kept


def _stand_in(early: Event) -> Event:
    """An event that ends nothing, and lets the frame go out as it came."""
    if type(early) is Finish:
        return EarlyFinish(early.frame, early.path, False, early.choice)
    return Event(early.frame, (), False)


def _is_speech(event: Event) -> bool:
    return type(event) is CallPart or (type(event) is Text and event.channel.is_joined)
