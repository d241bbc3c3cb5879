"""What a dialect provides."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Protocol

from handrail.dialects.events import Batch
from handrail.dialects.view import Message, Part, Slot
from handrail.errors import HandrailError
from handrail.jsonio import Json, Path


class Traffic(IntEnum):
    """What a route carries. Each level includes the ones below it, and a stage names the least that it needs."""

    REQUEST = 0
    REPLY_TEXT = 1
    MODEL_TURN = 2  # The model answers, so the reply can be streamed, and we can answer in its place.


class Reader(Protocol):
    """Turns one reply into events. Each method may raise BrokenReply or ReportedError."""

    def whole(self, raw: bytes) -> Batch: ...

    def frame(self, raw: bytes, batch: Batch) -> None:
        """Append the events of one frame of a stream."""

    def end_of_stream(self, batch: Batch) -> None: ...


class Writer(Protocol):
    """Turns one reply's events into bytes."""

    def whole(self, events: Batch) -> bytes: ...

    def stream(self, batch: Batch) -> bytes: ...

    def keep_alive(self) -> bytes: ...

    def error(self, payload: bytes) -> bytes: ...


class Dialect(Protocol):
    route: str
    path: str
    traffic: Traffic
    has_history: bool

    def check(self, body: dict[str, Json]) -> None:
        """Raise BadRequest unless the other methods can read `body`."""

    def parts(self, body: dict[str, Json]) -> list[Part]: ...

    def slots(self, part: Part) -> Sequence[Slot]: ...

    def message(self, part: Part) -> Message: ...

    def media(self, part: Part, note: str) -> Mapping[Path, Json]:
        """The edits that would replace the part's images, audio and files with `note`."""

    def unreadable(self, body: dict[str, Json]) -> str | None:
        """The name of a field that holds the prompt in a form other than text."""

    def sealed(self, body: dict[str, Json]) -> Sequence[Path]:
        """Where the history holds data that only the provider which wrote it can open."""

    def reader(self) -> Reader: ...

    def writer(self, model: str) -> Writer: ...

    def answer(self, body: dict[str, Json], text: str) -> Json:
        """A whole reply to `body` that says `text`."""

    def as_stream(self, body: dict[str, Json], whole: Json) -> list[bytes]:
        """The frames of a stream that says what `whole` does."""

    def error_body(self, error: HandrailError) -> bytes: ...
