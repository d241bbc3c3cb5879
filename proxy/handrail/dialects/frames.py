"""What every dialect's reader and writer do alike: frames into events, and events back into frames."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import groupby

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.events import (
    Batch,
    BrokenReply,
    Channel,
    Close,
    EarlyFinish,
    End,
    Event,
    Field,
    Finish,
    Frame,
    Text,
    Usage,
)
from handrail.dialects.parsing import parse_if_unambiguous, stream_frame
from handrail.dialects.parts import mapping, sequence, strings
from handrail.dialects.usage import Tokens
from handrail.jsonio import Json, Path

Group = tuple[Frame | None, Batch]

_WITHOUT_DATA = (Event, Close, Usage)


class FrameReader(ABC):
    """Turns one reply into events. Each public method may raise BrokenReply or ReportedError."""

    _frame: Frame  # The one that is being read. The next two are its events and blanks so far.
    _events: Batch
    _blanks: list[tuple[Path, Json]]

    @abstractmethod
    def whole(self, raw: bytes) -> Batch: ...

    def frame(self, raw: bytes, batch: Batch) -> None:
        """Appends the events of one frame of a stream."""
        payload = sse.data_of(raw)
        if not payload:
            batch.append(Event(Frame(raw), (), False))
        elif payload == b"[DONE]":
            self._done(raw, batch)
        elif text := self._only_text(raw, data := parse_if_unambiguous(payload)):
            batch.append(text)
        else:
            self._begin_frame(stream_frame(raw, payload, data))
            self._read_frame(self._frame.data, payload)
            batch += self._end_frame()

    def frames(self, frames: Iterable[bytes], batch: Batch) -> None:
        for raw in frames:
            self.frame(raw, batch)
            if type(batch[-1]) is End:
                break

    def end_of_stream(self, batch: Batch) -> None:
        raise BrokenReply("ended its stream before the reply was complete")

    @abstractmethod
    def _only_text(self, raw: bytes, data: dict[str, Json]) -> Text | None:
        """The event of a frame that only continues a text, as nearly all do. This shortcut saves 25% of `burst`."""

    @abstractmethod
    def _read_frame(self, data: dict[str, Json], payload: bytes) -> None:
        """Collects the events of any other frame of a stream."""

    def _done(self, raw: bytes, batch: Batch) -> None:
        batch.append(Event(Frame(raw), (), False))

    def _begin_frame(self, frame: Frame) -> None:
        self._frame, self._events, self._blanks = frame, [], []

    def _end_frame(self) -> Batch:
        events = self._events or [Event(self._frame, (), False)]
        self._frame.size, self._frame.blanks = len(events), self._blanks
        return events

    def _keep_frame(self) -> None:
        """Adds a bare event, so that the writer sees this frame even if a stage drops all else in it."""
        self._events.append(Event(self._frame, (), False))

    def _add(self, event: Event, blank: Json) -> None:
        self._events.append(event)
        self._blanks.append((event.path, blank))

    def _add_text(self, channel: Channel, path: Path, text: str) -> None:
        if text:
            self._add(Text(self._frame, path, False, channel, text), "")

    def _close(self, channel: Channel) -> None:
        self._events.append(Close(self._frame, (), False, channel))

    def _whole_text(self, channel: Channel, path: Path, text: str) -> None:
        self._add_text(channel, path, text)
        self._close(channel)

    def _whole_texts(self, choice: int, value: Json, path: Path, call: int | None = None, tool: str = "") -> None:
        for where, text in strings(value, path):
            self._whole_text(Channel(choice, "other" if call is None else "input", (), call, tool), where, text)

    def _add_object(self, channel: Channel, path: Path, value: Json) -> None:
        """Adds arguments that came as an object, as the JSON text that stages expect."""
        self._add(Text(self._frame, path, False, channel, jsonio.dumps(value).decode()), {})

    def _add_end(self) -> None:
        self._events.append(End(self._frame, (), False))

    def _add_usage(self, tokens: Tokens) -> None:
        self._events.append(Usage(self._frame, (), False, tokens))


def objects(value: Json, name: str) -> list[dict[str, Json]]:
    """`value` as a list of objects. It is checked now, as it is read when a reply can no longer be called broken."""
    listed = value or []
    if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
        raise BrokenReply(f"sent '{name}' that is not a list of objects")
    return listed


def error_in(payload: bytes) -> dict[str, Json]:
    """The error object in an upstream's error body, whatever its shape."""
    try:
        data = jsonio.loads(payload)
    except ValueError:
        data = payload.decode(errors="replace")
    fields = mapping(data[0] if sequence(data) else data)  # Gemini's is in a list.
    error = fields.get("error") or mapping(fields.get("response")).get("error") or fields or data
    return error if isinstance(error, dict) and error else {"message": str(error), "type": "upstream_error"}


def by_frame(batch: Batch) -> Iterator[Group]:
    return ((frame, list(events)) for frame, events in groupby(batch, lambda event: event.frame))


def untouched(frame: Frame, events: Batch) -> bool:
    return len(events) == frame.size and not any(event.edited for event in events)


def edits_of(frame: Frame, events: Batch, plain_stop: str | None) -> dict[Path, Json]:
    """The edits that make the frame's data match `events`."""
    edits: dict[Path, Json] = dict(frame.blanks)
    for event in events:
        if type(event) in _WITHOUT_DATA:
            continue
        if isinstance(event, Text):
            is_object = isinstance(edits.get(event.path), dict)
            edits[event.path] = _as_object(event.text) if is_object else event.text
        elif isinstance(event, Field):
            edits[event.path] = event.value
        elif isinstance(event, Finish | EarlyFinish) and event.edited and event.path:
            edits[event.path] = plain_stop
        else:
            edits.pop(event.path, None)
    return edits


def _as_object(text: str) -> Json:
    try:
        return jsonio.loads_exactly(jsonio.utf8(text, "backslashreplace"))
    except ValueError:  # A stage cut it short.
        return {}
