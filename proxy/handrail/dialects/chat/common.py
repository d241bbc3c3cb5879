"""What OpenAI's routes share."""

import secrets
import time
from collections.abc import Mapping, Sequence

from handrail.dialects import sse
from handrail.dialects.base import Dialect, Traffic
from handrail.dialects.chat.reader import ChoicesReader
from handrail.dialects.chat.repeats import NO_USAGE, ChoicesRepeats
from handrail.dialects.chat.writer import ChoicesWriter
from handrail.dialects.events import Batch, Event, Field, Usage
from handrail.dialects.history import Prompts
from handrail.dialects.parts import mapping, sequence
from handrail.dialects.repeats import ReplyCaching
from handrail.jsonio import REMOVE, Json, Path


class OpenAIDialect(Dialect):
    def unreadable(self, body: dict[str, Json]) -> str | None:
        is_text = self.has_history or all(isinstance(item, str) for item in sequence(body.get(self.input_field)))
        return super().unreadable(body) if is_text else self.input_field

    def asking_for_usage(self, body: dict[str, Json]) -> Mapping[Path, Json]:
        options = mapping(body.get("stream_options"))
        needs_asking = body.get("stream") and self.traffic is Traffic.MODEL_TURN and not options.get("include_usage")
        return {("stream_options",): {**options, "include_usage": True}} if needs_asking else {}

    def without_usage(self, batch: Batch) -> Batch:
        own_chunks = {each.frame for each in batch if type(each) is Usage and not _has_choices(each)}
        return [
            Field(each.frame, ("usage",), True, REMOVE) if type(each) is Usage else each
            for each in batch
            if each.frame not in own_chunks
        ]

    def has_answer(self, whole: dict[str, Json]) -> bool:
        return bool(whole.get("choices"))

    def reader(self) -> ChoicesReader:
        return ChoicesReader()

    def writer(self, model: str) -> ChoicesWriter:
        return ChoicesWriter(model, chat=self.has_history)

    def answer(self, body: dict[str, Json], text: str) -> Json:
        chat = self.has_history
        reply = {"message": {"role": "assistant", "content": text}} if chat else {"text": text}
        return {
            "id": f"{'chatcmpl' if chat else 'cmpl'}-{secrets.token_hex(12)}",
            "object": "chat.completion" if chat else "text_completion",
            "created": int(time.time()),
            "model": body.get("model", ""),
            "choices": [{"index": 0, **reply, "logprobs": None, "finish_reason": "stop"}],
            "usage": dict(NO_USAGE),
        }

    def as_stream(self, body: dict[str, Json], whole: Json) -> list[bytes]:
        envelope = {key: value for key, value in whole.items() if key != "usage"}
        if self.has_history:
            envelope["object"] = "chat.completion.chunk"
        chunks = [
            {**envelope, "choices": [piece]}
            for choice in _indexed(sequence(whole.get("choices")))
            for piece in self._pieces(choice)
        ]
        if mapping(body.get("stream_options")).get("include_usage") and whole.get("usage"):
            chunks.append({**envelope, "choices": [], "usage": whole["usage"]})
        return [*map(sse.frame, chunks), sse.DONE]

    def _pieces(self, choice: dict[str, Json]) -> list[Json]:
        return [choice]


def _indexed(choices: Sequence[Json]) -> Sequence[Json]:
    """The choices, each with an `index` of its own: in a stream, nothing else keeps them apart."""
    given = {index for choice in choices if type(index := choice.get("index")) is int}
    if given == set(range(len(choices))):
        return choices
    return [{**choice, "index": position} for position, choice in enumerate(choices)]


def _has_choices(event: Event) -> bool:
    return bool(event.frame and event.frame.data.get("choices"))


class Completions(OpenAIDialect):
    route = "completions"
    path = "/v1/completions"
    input_field = "prompt"
    history = Prompts(input_field)
    repeats = ChoicesRepeats(chat=False)


class Embeddings(OpenAIDialect):
    route = "embeddings"
    path = "/v1/embeddings"
    input_field = "input"
    history = Prompts(input_field)
    repeats = ReplyCaching()
    traffic = Traffic.REQUEST

    def reader(self) -> ChoicesReader:
        return ChoicesReader(has_text=False)


class Moderations(Embeddings):
    """OpenAI's moderation API, for a stage's own calls. Handrail does not serve this route."""

    route = "moderations"
    path = "/v1/moderations"
