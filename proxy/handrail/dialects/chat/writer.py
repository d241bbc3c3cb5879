"""Bytes from the events of a reply made of `choices`."""

import secrets
import time
from itertools import groupby
from operator import attrgetter

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.chat.reader import ENVELOPE
from handrail.dialects.chat.template import TemplateFrame, with_content
from handrail.dialects.events import Batch, Copy, Event, Frame, Text
from handrail.dialects.frames import edits_of, error_in, untouched
from handrail.dialects.parts import mapping, string
from handrail.jsonio import REMOVE, Json, Path


class ChoicesWriter:
    def __init__(self, model: str, *, chat: bool) -> None:
        self._model = model
        self._chat = chat
        self._envelope: dict[str, Json] = {}
        self._own_id = ""  # A keep-alive went out before the upstream's id was known, and a stream has one id.

    def whole(self, events: Batch) -> bytes:
        frame = events[-1].frame
        assert frame is not None
        own = [event for event in events if event.frame is frame]
        if len(own) == len(events) and untouched(frame, own):
            return frame.raw
        data = _patched(frame, own)
        for event in events:
            if event.frame is None and isinstance(event, Text):
                choice = data["choices"][event.channel.choice]
                data = jsonio.patch(data, {("choices", event.channel.choice): self._extended(choice, event.text)})
        return jsonio.dumps(data)

    def frames(self, batch: Batch) -> list[Frame]:
        if not self._envelope:
            named = (event.frame.data for event in batch if event.frame and mapping(event.frame.data).get("id"))
            self._envelope = {key: value for key, value in next(named, {}).items() if key in ENVELOPE}
        out: list[Frame] = []
        for frame, group in groupby(batch, attrgetter("frame")):
            events = list(group)
            if frame is None:
                out += map(self._late_frame, events)
                continue
            if frame.is_only_text and len(events) == 1 and type(text := events[0]) is Text:
                if not text.text:  # All of it is held back, so the frame has nothing left to say.
                    continue
                if not self._own_id:
                    out.append(_with_content(frame, text.text) if text.edited else frame)
                    continue
            renamed = self._own_id and "id" in mapping(frame.data)
            # [DONE] has no data, and can stand in for a finish reason that never came.
            if renamed or not (untouched(frame, events) or frame.data is None):
                data = {**_patched(frame, events), "id": self._own_id} if renamed else _patched(frame, events)
                frame = Frame(sse.with_data(frame.raw, data), data)
            out.append(frame)
        return out

    def keep_alive(self) -> bytes:
        """An empty chunk. A comment would not do, as LangChain's idle timer does not count those."""
        return self._chunk(0, {}).raw

    def error(self, payload: bytes) -> bytes:
        return sse.frame({"error": error_in(payload)})

    def _extended(self, choice: dict[str, Json], text: str) -> Json:
        if not self._chat:
            return {**choice, "text": string(choice.get("text")) + text}
        message = mapping(choice.get("message"))
        content = message.get("content")
        more = [*content, {"type": "text", "text": text}] if isinstance(content, list) else string(content) + text
        return {**choice, "message": {**message, "content": more}}

    def _late_frame(self, event: Event) -> Frame:
        if isinstance(event, Copy):
            return self._chunk(event.choice or 0, _nested(event.path[2:], event.value))
        assert isinstance(event, Text)
        address = ("delta", *(event.channel.address or ("content",))) if self._chat else ("text",)
        return self._chunk(event.channel.choice, _nested(address, event.text))

    def _chunk(self, choice: int, fields: dict[str, Json]) -> Frame:
        if not self._envelope:
            self._own_id = f"chatcmpl-{secrets.token_hex(12)}"
        self._envelope = self._envelope or {
            "id": self._own_id,
            "object": "chat.completion.chunk" if self._chat else "text_completion",
            "created": int(time.time()),
            "model": self._model,
        }
        empty: dict[str, Json] = {"delta": {}} if self._chat else {"text": ""}
        data = {**self._envelope, "choices": [{"index": choice, **empty, "finish_reason": None, **fields}]}
        return Frame(sse.frame(data), data)


def _with_content(frame: Frame, text: str) -> Frame:
    """A frame that holds only content, with other content. Not patching it saves up to 9% of `burst`."""
    if type(frame) is TemplateFrame:
        return frame.with_text(text)
    data = with_content(frame.data, text)
    return Frame(sse.with_data(frame.raw, data), data)


def _patched(frame: Frame, events: Batch) -> Json:
    edits = edits_of(frame, events, plain_stop="stop")
    data = jsonio.patch(frame.data, edits)
    if REMOVE not in edits.values():
        return data
    # OpenAI refuses an empty list of calls when the client sends the message back.
    lists = {path[:4] for path, value in edits.items() if value is REMOVE and path[3:4] == ("tool_calls",)}
    emptied = {path: REMOVE for path in lists if not data["choices"][path[1]][path[2]]["tool_calls"]}
    return jsonio.patch(data, emptied) if emptied else data


def _nested(address: Path, value: Json) -> Json:
    for key in reversed(address):
        value = [{"index": key, **value}] if isinstance(key, int) else {key: value}
    return value
