"""What the client gets of a request's turns: their text as it comes, and their calls once they are judged.

Each turn is written as it would be without the loop, and its calls are read back from those very frames.
A first turn that nothing changed goes out as it came. Any other goes through the dialect's splice.
"""

from collections.abc import Iterable

from handrail import jsonio
from handrail.api.call import Call
from handrail.api.filters.endings import MAX_BUFFERED_BYTES
from handrail.api.filters.frames import frame_start
from handrail.dialects.events import Batch, CallPart, End, Finish, Frame, Preamble, Text, Written
from handrail.dialects.tools import Tools
from handrail.errors import StageFailed
from handrail.jsonio import Json


class WholeOutput:
    def __init__(self, call: Call, tools: Tools) -> None:
        self._call = call
        self._tools = tools
        self._raw = b""

    def take(self, batch: Batch) -> Batch:
        self._raw = self._call.view.dialect.writer(self._call.model).whole(batch)
        return []

    def end_turn(self) -> tuple[Json, bool]:
        """The turn as a whole, and whether every client would read the same calls from it."""
        try:
            whole = jsonio.with_exact_arguments(jsonio.loads(self._raw, strict=True), self._raw)
        except ValueError:
            return jsonio.loads(self._raw), False
        return whole, self._tools.is_unambiguous(whole)

    def insert(self, block: Json) -> Batch:
        return []

    def before_next_turn(self) -> Batch:
        return []

    def as_it_came(self) -> Batch:
        return [End(Frame(self._raw), (), False)]

    def ending(self, joined: Json) -> Batch:
        return [End(Frame(jsonio.dumps(joined)), (), False)]


class StreamOutput:
    def __init__(self, call: Call, tools: Tools, *, holds_calls: bool) -> None:
        self._call = call
        self._tools = tools
        self._hold_from = (CallPart, Finish) if holds_calls else (Finish,)
        self._splice = tools.splice()
        self._first_turn = True
        self._has_spoken = False
        self._begin_turn()

    def _begin_turn(self) -> None:
        self._writer = self._call.view.dialect.writer(self._call.model)
        self._holding = False
        self._held: list[Frame] = []
        self._held_size = 0
        self._spliced: list[Json] = []

    def take(self, batch: Batch) -> Batch:
        """What can go out now."""
        cut = 0 if self._holding else self._start_of_hold(batch)
        flowing = self._writer.frames(batch[:cut]) if cut else []
        spliced = self._fed(flowing)
        self._has_spoken = self._has_spoken or any(type(event) is Text and event.text for event in batch[:cut])
        if cut < len(batch):
            self._hold(self._writer.frames(batch[cut:]))
        return self._events(flowing if self._first_turn else self._framed(spliced))

    def _start_of_hold(self, batch: Batch) -> int:
        for index, event in enumerate(batch):
            if type(event) in self._hold_from:
                return frame_start(batch, index)
        return len(batch)

    def _hold(self, frames: list[Frame]) -> None:
        self._holding = True
        self._held += frames
        self._spliced += self._fed(frames)
        self._held_size += sum(len(frame.raw) for frame in frames)
        if self._held_size > MAX_BUFFERED_BYTES:
            message = f"The reply's tool calls are over the {MAX_BUFFERED_BYTES >> 20} MB that can be held."
            raise StageFailed("tool_calls_too_large", message)

    def end_turn(self) -> tuple[Json, bool]:
        return self._splice.end_turn()

    def insert(self, block: Json) -> Batch:
        """The rest of the turn's text, and then a text of ours."""
        events, self._spliced = [*self._spliced, *self._splice.insert(block)], []
        self._has_spoken = True
        return self._events(self._framed(events))

    def before_next_turn(self) -> Batch:
        rest = self._events(self._framed(self._spliced))
        self._first_turn = False
        self._begin_turn()
        return rest

    def as_it_came(self) -> Batch:
        return self._last(self._held)

    def ending(self, joined: Json) -> Batch:
        frames = self._framed([*self._spliced, *self._splice.ending(joined)])
        return self._last([*frames, Frame(self._tools.terminator)])

    def _fed(self, frames: Iterable[Frame]) -> list[Json]:
        return [each for frame in frames if frame.data is not None for each in self._splice.feed(frame.data)]

    def _framed(self, events: Iterable[Json]) -> list[Frame]:
        return [Frame(self._tools.frame(data), data) for data in events]

    def _events(self, frames: Iterable[Frame]) -> Batch:
        kind = Written if self._has_spoken else Preamble
        return [kind(Frame(frame.raw, frame.data), (), False) for frame in frames]

    def _last(self, frames: list[Frame]) -> Batch:
        self._has_spoken = True
        return [*self._events(frames), End(Frame(b""), (), False)]
