"""vLLM's routes for ranking and tokenizing. They take texts, and no model writes anything."""

from collections.abc import Mapping, Sequence

from handrail.dialects.base import MAX_ITEMS, Dialect, Traffic
from handrail.dialects.chat.dialect import Chat
from handrail.dialects.chat.writer import ChoicesWriter
from handrail.dialects.events import Batch, BrokenReply, Text
from handrail.dialects.frames import FrameReader
from handrail.dialects.history import Prompts
from handrail.dialects.parsing import reported_error, whole_frame
from handrail.dialects.parts import ROLES, Message, Part, Slot, mapping, sequence, string
from handrail.dialects.repeats import ReplyCaching
from handrail.dialects.usage import openai_tokens
from handrail.errors import BadRequest
from handrail.jsonio import Json, Path

_CHAT = Chat()
_AS_MESSAGE: Path = ("messages", 0)
_NO_TEXT = frozenset({"id", "object", "created", "model", "usage", "tokens", "token_strs"})


class _Reader(FrameReader):
    """Reads a whole reply. Its texts are the client's own, given back."""

    def whole(self, raw: bytes) -> Batch:
        self._begin_frame(whole_frame(raw))
        data = self._frame.data
        if data.get("error") or data.get("object") == "error":
            raise reported_error(self._frame, raw, data.get("error") or data)
        for key, value in data.items():
            if key not in _NO_TEXT:
                self._whole_texts(0, value, (key,))
        if usage := mapping(data.get("usage")):
            counted = "prompt_tokens" if "prompt_tokens" in usage else "total_tokens"
            self._add_usage(openai_tokens(usage, counted, "completion_tokens"))
        self._add_end()
        return self._end_frame()

    def _only_text(self, raw: bytes, data: dict[str, Json]) -> Text | None:
        return None

    def _read_frame(self, data: dict[str, Json], payload: bytes) -> None:
        raise BrokenReply("sent a stream on a route that has none")


class _TextsDialect(Dialect):
    """A route with several fields of input. Each is a text, an object like a Chat message, or a list of these."""

    traffic = Traffic.REQUEST
    inputs: tuple[str, ...]

    def _check_input(self, body: dict[str, Json]) -> None:
        if not any(isinstance(body.get(name), str | list | dict) for name in self.inputs):
            raise BadRequest(f"The body needs a text in one of: {', '.join(self.inputs)}.")
        if any(len(sequence(body.get(name))) > MAX_ITEMS for name in self.inputs):
            raise BadRequest(f"The body has a list of over {MAX_ITEMS} texts.", "body_too_large", 413)

    def parts(self, body: dict[str, Json]) -> list[Part]:
        parts = super().parts({key: value for key, value in body.items() if key not in self.inputs})
        for name in self.inputs:
            given = body.get(name)
            items: dict[Path, Json] = {(name,): given}
            if isinstance(given, list):
                items = {(name, at): item for at, item in enumerate(given)}
            for path, item in items.items():
                if isinstance(item, str | dict | list):
                    parts.append(Part(path, ROLES.get(string(mapping(item).get("role")), "user"), item))
        return parts

    def slots(self, part: Part) -> Sequence[Slot]:
        return _CHAT.slots(_as_message(part)) if self._is_like_message(part) else super().slots(part)

    def message(self, part: Part) -> Message:
        if self._is_like_message(part) and "content" in part.value:
            return _CHAT.message(_as_message(part))
        return Message(part.role, string(mapping(part.value).get("text") or part.value))

    def media(self, part: Part, note: str) -> Mapping[Path, Json]:
        edits = _CHAT.media(_as_message(part), note) if self._is_like_message(part) else {}
        return {(*part.path, *path[len(_AS_MESSAGE) :]): value for path, value in edits.items()}

    def unreadable(self, body: dict[str, Json]) -> str | None:
        """A field that holds token ids."""
        for name in self.inputs:
            if not all(isinstance(item, str | dict) for item in sequence(body.get(name))):
                return name
        return super().unreadable(body)

    def reader(self) -> FrameReader:
        return _Reader()

    def writer(self, model: str) -> ChoicesWriter:
        return ChoicesWriter(model, chat=False)

    def answer(self, body: dict[str, Json], text: str) -> Json:
        raise BadRequest(f"{self.path} has no reply that could hold a text.")

    def as_stream(self, body: dict[str, Json], whole: Json) -> list[bytes]:
        raise BadRequest(f"{self.path} cannot be streamed.")

    def _is_like_message(self, part: Part) -> bool:
        return part.path[0] in self.inputs and isinstance(part.value, dict)


def _as_message(part: Part) -> Part:
    return Part(_AS_MESSAGE, part.role, part.value)


class Rerank(_TextsDialect):
    route = "rerank"
    path = "/v1/rerank"
    input_field = "documents"
    inputs = ("documents", "query")
    history = Prompts(input_field)
    repeats = ReplyCaching()


class Score(_TextsDialect):
    route = "score"
    path = "/v1/score"
    input_field = "text_2"
    inputs = ("text_2", "data_2", "documents", "items", "text_1", "data_1", "queries")  # By vLLM's version.
    history = Prompts(input_field)
    repeats = ReplyCaching()


class Tokenize(_TextsDialect):
    route = "tokenize"
    path = "/tokenize"
    input_field = "prompt"
    inputs = ("prompt", "messages", "content")  # The last is llama.cpp's.
    history = Prompts(input_field)
    is_billed = False
