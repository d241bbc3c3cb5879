"""Events from a Messages reply."""

from dataclasses import dataclass, field

from handrail.dialects import sse
from handrail.dialects.blocks import SIGNED_TYPES, TOOL_NAMES, add_slots, is_call, is_signed
from handrail.dialects.events import Batch, CallPart, Channel, ChannelKind, Finish, Frame, ReportedError, Text, Thinking
from handrail.dialects.frames import FrameReader, error_in, objects
from handrail.dialects.messages.errors import anthropic_error
from handrail.dialects.parsing import reported_error, whole_frame
from handrail.dialects.parts import OPAQUE, Slot, mapping, string
from handrail.dialects.usage import anthropic_tokens
from handrail.jsonio import REMOVE, Json, Path

_NO_TEXT = frozenset({"id", "type", "role", "model", "stop_reason", "usage", "index"})
_TEXT: Path = ("delta", "text")
_TEXT_BLANKS = ((_TEXT, ""),)
# A block's own text: its field in the block, then the type of its deltas and its field there.
_MAIN_TEXT = {
    "text": ("text", "text_delta", "text"),
    "thinking": ("thinking", "thinking_delta", "thinking"),
    "compaction": ("content", "compaction_delta", "content"),
}
_ARGUMENTS = ("input", "input_json_delta", "partial_json")


@dataclass
class _Block:
    main: Channel
    call_id: str = ""
    others: dict[str, Channel] = field(default_factory=dict)


class MessagesReader(FrameReader):
    def __init__(self) -> None:
        self._blocks: dict[int, _Block] = {}
        self._stopped: set[int] = set()
        self._calls = 0
        self._usage: dict[str, Json] = {}
        self._finished = False

    def whole(self, raw: bytes) -> Batch:
        self._begin_frame(whole_frame(raw))
        if self._frame.data.get("error"):
            raise self._error(raw)
        self._message(self._frame.data, ())
        self._finish(("stop_reason",))
        self._add_end()
        return self._end_frame()

    def _read_frame(self, data: dict[str, Json], payload: bytes) -> None:
        if data.get("error"):
            error = self._error(payload)
            # Anthropic's SDK skips a frame that is not named `error`.
            raise (
                error if data.get("type") == "error" and sse.name_of(error.raw) == b"error" else error.with_own_status()
            )
        kind, index = data.get("type"), data["index"] if isinstance(data.get("index"), int) else -1
        rest = {key: value for key, value in data.items() if key not in _NO_TEXT}
        if kind == "message_start" and isinstance(data.get("message"), dict):
            self._message(rest.pop("message"), ("message",))
        elif kind == "content_block_start" and isinstance(data.get("content_block"), dict):
            self._keep_frame()
            self._stop(index)
            self._stopped.discard(index)
            self._blocks[index] = self._start(rest.pop("content_block"), index, ("content_block",), ())
        elif kind == "content_block_stop":
            self._stop(index, in_its_frame=True)
        elif kind == "message_delta" and isinstance(data.get("delta"), dict):
            self._other_texts(rest.pop("delta"), ("delta",))
            self._usage |= {name: count for name, count in mapping(data.get("usage")).items() if count}
        elif isinstance(data.get("delta"), dict):
            self._delta(index, data, rest.pop("delta"))
        self._whole_texts(0, rest, ())
        if kind == "message_delta" and mapping(data.get("delta")).get("stop_reason"):
            self._finish(("delta", "stop_reason"))
        elif kind == "message_stop":
            if self._blocks or not self._finished:
                self._finish(())
            self._add_end()

    def _error(self, payload: bytes) -> ReportedError:
        error = reported_error(self._frame, payload, self._frame.data["error"])
        if self._frame.data.get("type") != "error":  # It is in another's shape, such as Google's on Vertex.
            error.payload = anthropic_error(error.status, error_in(payload))
        return error

    def _only_text(self, raw: bytes, data: dict[str, Json]) -> Text | None:
        try:
            channel, delta = self._blocks[data["index"]].main, data["delta"]
            text, _, _ = delta["text"], delta["type"], data["type"]
        except (KeyError, TypeError):
            return None
        if channel.kind == "content" and type(text) is str and text and len(data) == 3 and len(delta) == 2:
            return Text(Frame(raw, data, 1, _TEXT_BLANKS, True), _TEXT, False, channel, text)
        return None

    def _message(self, message: dict[str, Json], path: Path) -> None:
        for index, fields in enumerate(objects(message.get("content"), "content")):
            where = (*path, "content", index)
            self._close(self._start(fields, index, where, where).main)
        self._other_texts({**message, "content": None}, path)
        self._usage |= mapping(message.get("usage"))

    def _other_texts(self, fields: dict[str, Json], path: Path) -> None:
        self._whole_texts(0, {key: value for key, value in fields.items() if key not in _NO_TEXT}, path)

    def _start(self, fields: dict[str, Json], index: int, path: Path, drop_path: Path) -> _Block:
        type = string(fields.get("type"))
        text_key, delta_type, delta_key = _ARGUMENTS if is_call(type) else _MAIN_TEXT.get(type, ("", "", ""))
        kind: ChannelKind = "content" if type == "text" else "thinking" if type in SIGNED_TYPES else "other"
        main = _channel("arguments" if is_call(type) else kind, index, delta_type, delta_key)
        main.signed, main.part = is_signed(fields), object() if type == "text" else None
        if type == "tool_use":
            main.call, main.tool, self._calls = self._calls, string(fields.get("name")), self._calls + 1
        block = _Block(main, string(fields.get("id")))
        self._link_to_block(block, drop_path)

        text = fields.get(text_key)
        if isinstance(text, str):
            self._add_text(main, (*path, text_key), text)
        elif text and text_key == "input":
            self._add_object(main, (*path, text_key), text)
        slots: list[Slot] = []
        is_read = isinstance(text, str) or text_key == "input"
        unread = {key: fields[key] for key in fields if key != text_key or not is_read}
        add_slots(slots, unread, path, "assistant")
        for slot in slots:
            channel = Channel(0, "other" if slot.form == "text" else "arguments")
            self._add(Text(self._frame, slot.path, False, channel, slot.text), {} if slot.form == "tree" else "")
            self._close(channel)
        return block

    def _link_to_block(self, block: _Block, path: Path) -> None:
        """Links the frame to its block, so that it is dropped if a stage drops the whole block."""
        main = block.main
        if main.call is not None:
            self._add(CallPart(self._frame, path, False, 0, main.call, block.call_id, main.tool), REMOVE)
        elif main.kind == "thinking":
            self._add(Thinking(self._frame, path, False, main), REMOVE)

    def _delta(self, index: int, data: dict[str, Json], delta: dict[str, Json]) -> None:
        block = self._blocks.get(index) or self._blocks.setdefault(index, _Block(Channel(0, "other")))
        self._link_to_block(block, ())
        block.main.signed = block.main.signed or bool(delta.get("signature"))
        for key, value in delta.items():
            path = ("delta", key)
            if key in OPAQUE or (key in TOOL_NAMES and block.main.kind == "arguments"):
                continue
            if not isinstance(value, str):
                self._whole_texts(0, value, path)
            elif path == block.main.address:
                self._add_text(block.main, path, value)
            else:
                if key not in block.others:
                    block.others[key] = _channel("other", index, delta.get("type"), key, string(data.get("type")))
                    block.others[key].is_late = index in self._stopped
                self._add_text(block.others[key], path, value)

    def _stop(self, index: int, *, in_its_frame: bool = False) -> None:
        if block := self._blocks.pop(index, None):
            self._stopped.add(index)
            if in_its_frame:
                self._link_to_block(block, ())
            for channel in (block.main, *block.others.values()):
                self._close(channel)

    def _finish(self, path: Path) -> None:
        for index in list(self._blocks):
            self._stop(index)
        self._add_usage(anthropic_tokens(self._usage))
        self._events.append(Finish(self._frame, path, False, 0))
        self._finished = True


def _channel(kind: ChannelKind, index: int, delta_type: Json, key: str, event: str = "content_block_delta") -> Channel:
    return Channel(0, kind, ("delta", key), template={"type": event, "index": index, "delta": {"type": delta_type}})
