"""Bytes from the events of a Messages reply.

Anthropic refuses an empty text block when the client sends it back, so one that a stage emptied is dropped.
"""

from collections.abc import Iterable, Iterator

from handrail.dialects import sse
from handrail.dialects.events import Batch, Frame, Text, Written
from handrail.dialects.frames import Group, error_in, untouched
from handrail.dialects.indexed import IndexedWriter
from handrail.dialects.parts import mapping
from handrail.dialects.tools import as_text
from handrail.jsonio import Json


class MessagesWriter(IndexedWriter):
    index_key = "index"
    list_key = "content"
    plain_stop = "end_turn"

    def __init__(self) -> None:
        super().__init__()
        self._held: list[Group] = []  # A text block's start, and what has followed it with no text yet.
        self._emptied = False

    def keep_alive(self) -> bytes:
        return sse.typed_frame({"type": "ping"})

    def error(self, payload: bytes) -> bytes:
        return sse.typed_frame({"type": "error", "error": error_in(payload)})

    def _patched(self, frame: Frame, events: Batch) -> Json:
        data = super()._patched(frame, events)
        if isinstance(mapping(data).get("content"), list):
            return {**data, "content": [block for block in data["content"] if not _is_empty_text(block)]}
        return data

    def _released(self, groups: Iterable[Group]) -> Iterator[Group]:
        for group in groups:
            frame, events = group
            data = frame.data if frame and frame.data else {}
            if not self._held:
                if frame and "content_block" in data and _starts_text(data) and _adds_no_text(events):
                    self._held, self._emptied = [group], not untouched(frame, events)
                else:
                    yield group
                continue
            self._held.append(group)
            no_text = _adds_no_text(events)
            if no_text and data.get("type") in ("content_block_delta", "ping", None):
                self._emptied = self._emptied or not (frame and untouched(frame, events))
                continue
            waiting, self._held = self._held, []
            if no_text and frame and self._emptied and data.get("type") == "content_block_stop":
                self._drop(frame)
            else:
                yield from waiting

    def _with_text(self, data: Json, text: str) -> Json:
        return {**data, "delta": {**data["delta"], "text": text}}

    def _block(self, text: str) -> Json:
        return {"type": "text", "text": text}

    def _block_events(self, text: str, index: int) -> Iterable[Json]:
        return block_events(self._block(text), index)


def block_events(block: dict[str, Json], index: int) -> list[dict[str, Json]]:
    deltas: list[Json] = []
    if block.get("type") == "text":
        deltas, block = [{"type": "text_delta", "text": block.get("text")}], {**block, "text": ""}
    elif block.get("type") == "thinking":
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature") if block.get(key)]
        block = {**block, "thinking": "", "signature": ""}
    elif block.get("type") == "tool_use":
        deltas = [{"type": "input_json_delta", "partial_json": as_text(block.get("input") or {})}]
        block = {**block, "input": {}}
    return [
        {"type": "content_block_start", "index": index, "content_block": block},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def _adds_no_text(events: Batch) -> bool:
    """Whether these events add nothing to their block's own text, as with a citation."""
    has_text = any(isinstance(event, Text) and event.text and event.channel.kind == "content" for event in events)
    return not (has_text or isinstance(events[0], Written))


def _starts_text(data: dict[str, Json]) -> bool:
    return data.get("type") == "content_block_start" and mapping(data["content_block"]).get("type") == "text"


def _is_empty_text(block: Json) -> bool:
    return mapping(block).get("type") == "text" and block.get("text") == ""
