"""A reply, as every dialect shows it: the same events whether it was streamed or whole.

An event remembers its frame and its path there. A writer sends a frame as it came if all its events
arrive unedited; otherwise it sends a patched copy, from which a missing event's data is blanked. An event
with no frame is late or new, and gets a frame of its own. Treat events as immutable.
"""

from collections.abc import Hashable, Sequence
from typing import Literal

from msgspec import Struct

from handrail.dialects.usage import Tokens
from handrail.jsonio import Json, Path


class Frame(Struct, eq=False, gc=False):
    raw: bytes
    data: Json = None
    size: int = 1  # How many events it gave.
    blanks: Sequence[tuple[Path, Json]] = ()  # What stands in each event's place if that event is dropped.
    is_only_text: bool = False  # It continues the reply's text, and says nothing else.


# `arguments` are JSON, and `input` is a tool's free-form argument. `thinking` goes back to its provider as it
# came, so it keeps its placeholders. `echo` is the client's own text, which is restored and not guarded.
ChannelKind = Literal["content", "reasoning", "arguments", "input", "thinking", "echo", "other"]


class Channel(Struct, eq=False):
    """One text that arrives in pieces."""

    choice: int
    kind: ChannelKind
    address: Path = ()  # Where in a frame the writer puts a piece that was held back.
    call: int | None = None
    tool: str = ""
    template: Json = None  # The data of the frame that the writer makes for such a piece.
    repeat: bool = False  # The stream has carried this text before.
    signed: bool = False  # Known once the channel closes.
    is_late: bool = False  # It continues a text that has closed, and a client joins the two.
    part: Hashable = None  # Names a block or part, which clients join to others of its kind. Its repeats share it.

    @property
    def is_joined(self) -> bool:
        """Whether a client joins its pieces. Any other text belongs to one frame."""
        return self.kind == "content" or bool(self.address)


class Event(Struct, eq=False, gc=False):
    """The base of all events. A bare one is something that stages need not understand, such as a role or a comment."""

    frame: Frame | None
    path: Path
    edited: bool


class Text(Event):
    channel: Channel
    text: str

    def with_text(self, text: str) -> "Text":
        return Text(self.frame, self.path, True, self.channel, text)


class Close(Event):
    channel: Channel


class CallPart(Event):
    """A piece of tool call number `call`, with its name so far. Its arguments are Text events."""

    choice: int
    call: int
    id: str
    name: str


class Thinking(Event):
    """A piece of a block of thinking. Dropping these, and the channel's texts, drops the block."""

    channel: Channel


class Copy(Event):
    """The reply's text again, in a form that cannot be edited: logprobs, token ids, audio, signed reasoning.

    One with no `choice`, such as a copy of the prompt, never passes a guard.
    """

    choice: int | None
    value: Json
    text: str = ""  # What can be read of it. It continues the choice's previous copy.
    alternatives: str = ""  # Tokens that the model considered and did not write.
    standalone: bool = False  # `text` is all that it says, so an edit elsewhere does not taint it.


class Finish(Event):
    """The end of a choice. Its channels have closed."""

    choice: int
    names: Sequence[str] = ()  # The ids that a later request can send in place of this reply's history.

    def as_plain_stop(self) -> "Finish":
        return Finish(self.frame, self.path, True, self.choice, self.names)


class Reopen(Event):
    """A choice goes on after its Finish, in the same channels. They will close again, with another Finish."""

    choice: int


class EarlyFinish(Event):
    """What is left of a Finish whose choice reopened. A client may still take its reason for the last."""

    choice: int

    def as_plain_stop(self) -> "EarlyFinish":
        return EarlyFinish(self.frame, self.path, True, self.choice)


class Usage(Event):
    tokens: Tokens


class Field(Event):
    """A new value for something in the frame that is no part of the answer."""

    value: Json


class End(Event):
    """The last event of a complete reply. Every choice has finished."""


class Written(Event):
    """A frame that has already been through a writer. No stage sees these."""


class Preamble(Written):
    """A frame with no content yet. It is held back, so that a refusal can still have its own HTTP status."""


Batch = list[Event]


def is_last(batch: Batch) -> bool:
    return bool(batch) and type(batch[-1]) is End


class BrokenReply(Exception):
    """A reply that cannot be read, or stops short. The message completes "Upstream X …"."""


class ReportedError(Exception):
    """An error that an upstream sent inside a successful response."""

    def __init__(self, raw: bytes, payload: bytes, status: int) -> None:
        self.raw = raw  # Empty if it cannot go to the client as it came.
        self.payload = payload
        self.status = status  # The status that it stands for.

    def with_own_status(self) -> "ReportedError":
        """The same error, for a client that would not notice it inside a 200."""
        return ReportedError(b"", self.payload, self.status)
