"""Bytes from the events of a Responses reply."""

from collections.abc import Iterable

from handrail.dialects.events import Batch, Field
from handrail.dialects.frames import by_frame, error_in
from handrail.dialects.indexed import IndexedWriter
from handrail.dialects.parts import mapping, sequence
from handrail.dialects.responses import own_replies
from handrail.jsonio import Json


class ResponsesWriter(IndexedWriter):
    index_key = "output_index"
    list_key = "output"
    numbers_frames = True

    def __init__(self) -> None:
        super().__init__()
        self._next_number = 0
        self._started: Json = None  # The response, as its first event had it.
        self._added: list[Json] = []

    def keep_alive(self) -> bytes:
        """A comment, or an event once the response has begun: the SDK takes no earlier event, and no second id."""
        if self._started is None:
            return b": keep-alive\n\n"
        return self._new_frame({"type": "response.in_progress", "response": self._started, "sequence_number": 0}).raw

    def error(self, payload: bytes) -> bytes:
        error = error_in(payload)
        # Clients read the flat fields, but the SDK raises only on a nested `error`.
        flat = {name: error.get(name) for name in ("code", "message", "param")}
        frames = self._new_frame({"type": "error", **flat, "error": error, "sequence_number": 0}).raw
        if self._started is None or error.get("type") != "policy_violation":
            return frames
        # Codex ignores that event, and tries again after any code but this one.
        failed = {**self._started, "status": "failed", "error": {"code": "invalid_prompt", "message": flat["message"]}}
        return frames + self._new_frame({"type": "response.failed", "response": failed, "sequence_number": 0}).raw

    def _renumbered(self, data: Json) -> Json:
        if isinstance(response := data.get("response"), dict):
            self._started = self._started or response
            if self._added:
                data = {**data, "response": {**response, "output": [*sequence(response.get("output")), *self._added]}}
        number = data.get("sequence_number")
        if type(number) is int:
            if self._shifted and number != self._next_number:
                number = self._next_number
                data = {**data, "sequence_number": number}
            self._next_number = number + 1
        return data

    def _with_text(self, data: Json, text: str) -> Json:
        return {**data, "delta": text}

    def _block(self, text: str) -> Json:
        return own_replies.message_item(text)

    def _block_events(self, text: str, index: int) -> Iterable[Json]:
        self._added.append(self._block(text))
        return [{**event, "sequence_number": 0} for event in own_replies.item_events(self._added[-1], index)]


def with_settings(settings: dict[str, Json], batch: Batch) -> Batch:
    """The batch with `settings` in place of the request fields that a response repeats."""
    out: Batch = []
    for frame, events in by_frame(batch):
        data = mapping(frame and frame.data)
        holder, response = (("response",), mapping(data["response"])) if "response" in data else ((), data)
        fields = {(*holder, key): value for key, value in settings.items() if response.get(key)}
        out += (Field(frame, path, True, value) for path, value in fields.items())
        out += (event for event in events if event.path[: len(holder) + 1] not in fields)
    return out
