"""What OpenAI's routes share."""

import secrets
import time
from collections.abc import Mapping, Sequence

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.base import Traffic
from handrail.dialects.openai.reader import ChoicesReader
from handrail.dialects.openai.writer import ChoicesWriter
from handrail.dialects.view import Message, Part, Slot, mapping, sequence, string, tree_slot
from handrail.errors import BadRequest, HandrailError
from handrail.jsonio import Json, Path

MAX_ITEMS = 50_000

# Token ids, not text, though their keys can look like numbers of any kind.
_SETTINGS = frozenset({"model", "logit_bias", "stream_options"})


def error_body(error: HandrailError) -> bytes:
    return jsonio.dumps({"error": {"message": error.message, "type": error.type, "param": None, "code": error.code}})


class OpenAIDialect:
    """A route whose input is one field of plain text. Chat overrides what its messages change."""

    route: str
    path: str
    input_field: str
    traffic = Traffic.MODEL_TURN
    has_history = False

    def check(self, body: dict[str, Json]) -> None:
        if not isinstance(body.get("model", ""), str):
            raise BadRequest("'model' must be a string.")
        if not isinstance(body.get("stream"), bool | None):
            raise BadRequest("'stream' must be true or false.")
        if max(len(body), len(sequence(body.get(self.input_field)))) > MAX_ITEMS:
            raise BadRequest(
                f"The body has over {MAX_ITEMS} fields or '{self.input_field}' items.", "body_too_large", 413
            )
        for key in body:
            # Servers written in Go ignore letter case, and would read a field that the policy did not.
            if key != key.casefold() in ("model", "stream", self.input_field):
                raise BadRequest(f"'{key}' must be spelled '{key.casefold()}'.")
        self._check_input(body)

    def _check_input(self, body: dict[str, Json]) -> None:
        if not isinstance(body.get(self.input_field), str | list) and not self.unreadable(body):
            raise BadRequest(f"'{self.input_field}' is required, and must be a string or a list.")

    def parts(self, body: dict[str, Json]) -> list[Part]:
        others = [
            Part((key,), "other", value)
            for key, value in body.items()
            if value and isinstance(value, str | list | dict) and key != self.input_field and key not in _SETTINGS
        ]
        return others + self._input_parts(body.get(self.input_field))

    def _input_parts(self, given: Json) -> list[Part]:
        if isinstance(given, str):
            return [Part((self.input_field,), "user", given)]
        return [
            Part((self.input_field, index), "user", item)
            for index, item in enumerate(sequence(given))
            if isinstance(item, str)
        ]

    def slots(self, part: Part) -> Sequence[Slot]:
        _, role, value = part
        return [Slot((), role, value) if isinstance(value, str) else tree_slot((), role, value)]

    def message(self, part: Part) -> Message:
        return Message(part.role, string(part.value))

    def media(self, part: Part, note: str) -> Mapping[Path, Json]:
        return {}

    def unreadable(self, body: dict[str, Json]) -> str | None:
        if body.get("prompt_embeds"):
            return "prompt_embeds"
        is_text = all(isinstance(item, str) for item in sequence(body.get(self.input_field)))
        return None if is_text else self.input_field

    def sealed(self, body: dict[str, Json]) -> Sequence[Path]:
        return ()

    def reader(self) -> ChoicesReader:
        return ChoicesReader()

    def writer(self, model: str) -> ChoicesWriter:
        return ChoicesWriter(model, chat=self.has_history)

    def answer(self, body: dict[str, Json], text: str) -> Json:
        chat = self.has_history
        said = {"message": {"role": "assistant", "content": text}} if chat else {"text": text}
        return {
            "id": f"{'chatcmpl' if chat else 'cmpl'}-{secrets.token_hex(12)}",
            "object": "chat.completion" if chat else "text_completion",
            "created": int(time.time()),
            "model": body.get("model", ""),
            "choices": [{"index": 0, **said, "logprobs": None, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        }

    def as_stream(self, body: dict[str, Json], whole: Json) -> list[bytes]:
        envelope = {key: value for key, value in whole.items() if key != "usage"}
        if self.has_history:
            envelope["object"] = "chat.completion.chunk"
        chunks = [
            {**envelope, "choices": [piece]}
            for choice in sequence(whole.get("choices"))
            for piece in self._pieces(choice)
        ]
        if mapping(body.get("stream_options")).get("include_usage") and whole.get("usage"):
            chunks.append({**envelope, "choices": [], "usage": whole["usage"]})
        return [*map(sse.frame, chunks), b"data: [DONE]\n\n"]

    def _pieces(self, choice: dict[str, Json]) -> list[Json]:
        return [choice]

    def error_body(self, error: HandrailError) -> bytes:
        return error_body(error)


class Completions(OpenAIDialect):
    route = "completions"
    path = "/v1/completions"
    input_field = "prompt"


class Embeddings(OpenAIDialect):
    route = "embeddings"
    path = "/v1/embeddings"
    input_field = "input"
    traffic = Traffic.REQUEST

    def reader(self) -> ChoicesReader:
        return ChoicesReader(has_text=False)
