"""What a dialect provides. The defaults suit a route whose input is one field of plain text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from typing import Protocol

from handrail import jsonio
from handrail.dialects.attachments import Attachment, attachments_in
from handrail.dialects.events import Batch, Frame
from handrail.dialects.frames import FrameReader
from handrail.dialects.history import History
from handrail.dialects.output_limits import OUTPUT_LIMITS
from handrail.dialects.parts import Message, Part, Slot, sequence, string, tree_slot
from handrail.dialects.repeats import ReplyCaching
from handrail.dialects.seals import Seal
from handrail.dialects.tools import Tools
from handrail.dialects.usage import MOST_TOKENS
from handrail.errors import BadRequest, HandrailError
from handrail.jsonio import Json, Path

MAX_ITEMS = 50_000

# Fields that are not scanned. They hold no text, though the keys of `logit_bias` can look like any number.
_SETTINGS = frozenset({"model", "logit_bias", "stream_options", "previous_response_id", "conversation"})
_CONTENT = (str, list, type(None))


class Traffic(IntEnum):
    """What a route carries. Each level includes the ones below it, and a stage names the least that it needs."""

    REQUEST = 0
    REPLY_TEXT = 1
    MODEL_TURN = 2  # The model answers, so the reply can be streamed, and we can answer in its place.


class Writer(Protocol):
    """Turns one reply's events into bytes."""

    def whole(self, events: Batch) -> bytes: ...

    def frames(self, batch: Batch) -> list[Frame]: ...

    def keep_alive(self) -> bytes: ...

    def error(self, payload: bytes) -> bytes: ...


def openai_error_body(error: HandrailError) -> bytes:
    return jsonio.dumps({"error": {"message": error.message, "type": error.type, "param": None, "code": error.code}})


class Dialect(ABC):
    route: str
    path: str
    input_field: str
    method = "POST"
    traffic = Traffic.MODEL_TURN
    text_type = "text"  # Of a block of the client's text.
    has_history = False
    is_billed = True
    history: History
    tools: Tools | None = None
    repeats: ReplyCaching | None = None

    def check(self, body: dict[str, Json]) -> None:
        """Raise BadRequest unless the other methods can read `body`."""
        if not isinstance(body.get("model", ""), str):
            raise BadRequest("'model' must be a string.")
        if not isinstance(body.get("stream"), bool | None):
            raise BadRequest("'stream' must be true or false.")
        if max(len(body), len(sequence(body.get(self.input_field)))) > MAX_ITEMS:
            message = f"The body has over {MAX_ITEMS} fields or '{self.input_field}' items."
            raise BadRequest(message, "body_too_large", 413)
        for key in body:
            # Servers written in Go ignore letter case, and would read a field that the policy did not.
            if key != key.casefold() in ("model", "stream", "background", self.input_field):
                raise BadRequest(f"'{key}' must be spelled '{key.casefold()}'.")
        self._check_input(body)

    def _check_input(self, body: dict[str, Json]) -> None:
        if not isinstance(body.get(self.input_field), str | list) and not self.unreadable(body):
            raise BadRequest(f"'{self.input_field}' is required, and must be a string or a list.")

    def parts(self, body: dict[str, Json]) -> list[Part]:
        others = [
            Part((key,), "system" if key in ("system", "instructions") else "other", value)
            for key, value in body.items()
            if value and isinstance(value, str | list | dict) and key != self.input_field and key not in _SETTINGS
        ]
        return others + self._input_parts(body.get(self.input_field))

    def _input_parts(self, given: Json) -> list[Part]:
        if isinstance(given, str):
            return [Part((self.input_field,), "user", given)]
        texts = ((index, item) for index, item in enumerate(sequence(given)) if isinstance(item, str))
        return [Part((self.input_field, index), "user", text) for index, text in texts]

    def turns(self, parts: Sequence[Part]) -> list[Part]:
        """The parts that make up the conversation. System messages are left out, as clients rewrite them."""
        return [part for part in parts if part.role not in ("system", "other")]

    def slots(self, part: Part) -> Sequence[Slot]:
        role, value = part.role, part.value
        return [Slot((), role, value) if isinstance(value, str) else tree_slot((), role, value)]

    def attachments(self, part: Part) -> Sequence[Attachment]:
        """The files that the part carries inline. They are no slots, so only a stage that asks pays to decode them."""
        value = part.value
        if isinstance(value, dict):
            if isinstance(value.get("content", ()), str | None):
                return ()
            if part.role == "tool" and value.get("role") == "user":  # Only some of its blocks are results.
                return list(attachments_in(value, (), "user"))
        return () if part.path == ("tools",) else list(attachments_in(value, (), part.role))

    def message(self, part: Part) -> Message:
        return Message(part.role, string(part.value))

    def media(self, part: Part, note: str) -> Mapping[Path, Json]:
        """The edits that would replace the part's images, audio and files with `note`."""
        return {}

    def unreadable(self, body: dict[str, Json]) -> str | None:
        """The name of a field that holds the prompt in a form other than text."""
        return "prompt_embeds" if body.get("prompt_embeds") else None

    def max_output_tokens(self, body: dict[str, Json]) -> int | None:
        """The most tokens that the reply can have, if the request sets a limit."""
        if self.traffic is Traffic.REQUEST:
            return 0
        limit, copies = (max(_counts(body, names), default=0) for names in (OUTPUT_LIMITS, ("n", "best_of")))
        prompts = 1 if self.has_history else len(sequence(body.get(self.input_field)))
        return min(limit * max(1, copies) * max(1, prompts), MOST_TOKENS) or None

    def asking_for_usage(self, body: dict[str, Json]) -> Mapping[Path, Json]:
        """The edits that a stream needs to report its usage."""
        return {}

    def without_usage(self, batch: Batch) -> Batch:
        """The reply as it would be without the edits of `asking_for_usage`."""
        return batch

    def seals(self, body: dict[str, Json]) -> Sequence[Seal]:
        """The sealed state in the history that a request can do without, in its order."""
        return ()

    def without_seals(self, body: dict[str, Json], seals: Sequence[Seal]) -> Mapping[Path, Json]:
        """The edits that remove these, and whatever an upstream would then refuse."""
        return {}

    def is_same_reply(self, item: Json, following: Json) -> bool:
        """Whether two neighbours in the history are parts of one reply."""
        return False

    def history_token(self, body: dict[str, Json]) -> str | None:
        """The token of what stands for the history, and so cannot be left out."""
        return None

    def has_answer(self, whole: dict[str, Json]) -> bool:
        """Whether a whole reply has the field in which a model answers, be it only with a refusal."""
        return True

    def previous_reply_id(self, body: dict[str, Json]) -> str | None:
        """The id of an earlier reply that stands for the history before it."""
        return None

    def conversation(self, body: dict[str, Json]) -> str | None:
        """The provider's name for a conversation that it keeps."""
        return None

    def needs_providers_history(self, body: dict[str, Json]) -> bool:
        return False

    def without_own_replies(self, body: dict[str, Json]) -> dict[str, Json]:
        """`body` with no reference to a reply or an id that we made, which no upstream knows."""
        return body

    def echo_filter(self, asked: dict[str, Json], sent: dict[str, Json]) -> Callable[[Batch], Batch] | None:
        """A filter that puts the client's own system prompt and tools back, if the reply would show edited ones."""
        return None

    @abstractmethod
    def reader(self) -> FrameReader: ...

    @abstractmethod
    def writer(self, model: str) -> Writer: ...

    @abstractmethod
    def answer(self, body: dict[str, Json], text: str) -> Json:
        """A whole reply to `body` that says `text`."""

    @abstractmethod
    def as_stream(self, body: dict[str, Json], whole: Json) -> list[bytes]:
        """The frames that would stream the reply `whole`."""

    def error_body(self, error: HandrailError) -> bytes:
        return openai_error_body(error)


def _counts(body: dict[str, Json], names: Sequence[str]) -> list[int]:
    """The whole numbers in these fields. Lenient servers take "100" and 100.0 too."""
    given = (str(body.get(name)).partition(".")[0] for name in names)
    return [int(each[:14]) for each in given if each.isascii() and each.isdigit()]


def check_messages(body: dict[str, Json]) -> None:
    messages = body.get("messages")
    if not isinstance(messages, list) or not messages:
        raise BadRequest("'messages' is required, and must be a list with at least one message.")
    for index, message in enumerate(messages):
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise BadRequest(f"'messages[{index}]' must be an object with a 'role'.")
        if not isinstance(message.get("content"), _CONTENT):
            raise BadRequest(f"'messages[{index}].content' must be a string, a list or null.")
