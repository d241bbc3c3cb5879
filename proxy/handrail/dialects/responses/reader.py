"""Events from a Responses reply.

A stream carries each text five times. The deltas are one channel, and each later copy is a whole text of
its own. Rewriting gives the same result however a text is cut, so all five still agree afterwards.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from handrail.dialects.blocks import TOOL_NAMES, is_call, is_input
from handrail.dialects.events import Batch, CallPart, Channel, ChannelKind, Copy, End, Finish, Frame, Text
from handrail.dialects.frames import FrameReader, objects
from handrail.dialects.logprobs import tokens_of
from handrail.dialects.parsing import reported_error, whole_frame
from handrail.dialects.parts import OPAQUE, mapping, string, strings
from handrail.dialects.responses.items import compaction_token, is_client_call, tool_name
from handrail.dialects.usage import openai_tokens
from handrail.jsonio import REMOVE, Json, Path

_POSITION = ("type", "item_id", "output_index", "content_index", "summary_index", "command_index", "sequence_number")
_NOT_TEXT = OPAQUE | {*_POSITION, "obfuscation", "status", "phase", "execution", "fingerprint", "partial_image_b64"}
_PLAIN_DELTA = frozenset({*_POSITION, "delta", "logprobs", "obfuscation"})
_DELTA: Path = ("delta",)
_DELTA_BLANKS = ((_DELTA, ""),)
ENDINGS = ("response.completed", "response.incomplete", "response.failed")

# A response repeats much of its request. That is the client's own text, which needs restoring but no guard.
_ECHOED_TEXT = frozenset({"instructions", "metadata", "prompt", "prompt_cache_key", "safety_identifier", "user"})
_SETTINGS = frozenset(
    {"id", "object", "model", "status", "output", "usage", "tools", "tool_choice", "text", "reasoning", "truncation"}
    | {"service_tier", "previous_response_id", "conversation", "prompt_cache_retention", "incomplete_details"}
)


@dataclass
class _Item:
    call: int | None = None
    call_id: str = ""
    tool: str = ""
    seen: bool = False  # Its texts have been seen, so any more are repeats.
    channels: dict[Hashable, Channel] = field(default_factory=dict)
    opened: set[Hashable] = field(default_factory=set)  # The keys of its channels, closed ones too.


class ResponsesReader(FrameReader):
    def __init__(self, *, stored: bool = False) -> None:
        self._stored = stored
        self._items: dict[Hashable, _Item] = {}
        self._calls = 0

    def whole(self, raw: bytes) -> Batch:
        self._begin_frame(whole_frame(raw))
        data = self._frame.data
        if data.get("error") and not data.get("output") and not self._stored:
            raise reported_error(self._frame, self._frame.raw, data["error"])
        self._response(data, (), final=True)
        return self._end_frame()

    def _read_frame(self, data: dict[str, Json], payload: bytes) -> None:
        kind, response = string(data.get("type")), mapping(data.get("response"))
        if kind == "error" or (not kind and data.get("error")):
            raise reported_error(self._frame, payload, data.get("error") or data)
        if kind == "response.failed" and not response.get("output"):
            raise reported_error(self._frame, payload, response.get("error"))

        if response:
            self._texts({key: data[key] for key in data if key != "response"}, (), _Item(), "other", repeat=True)
            self._response(response, ("response",), final=kind in ENDINGS)
        elif isinstance(data.get("item"), dict):
            self._item_event(kind, data)
        else:
            self._other_event(kind, data)

    def _only_text(self, raw: bytes, data: dict[str, Json]) -> Text | None:
        if data.get("type") != "response.output_text.delta":
            return None
        try:
            channel = self._items[data["item_id"]].channels["output_text", data.get("content_index"), None, None]
            text = data["delta"]
        except (KeyError, TypeError):
            return None
        if type(text) is str and text and data.keys() <= _PLAIN_DELTA and not data.get("logprobs"):
            return Text(Frame(raw, data, 1, _DELTA_BLANKS, True), _DELTA, False, channel, text)
        return None

    def _find_item(self, *names: Json) -> _Item:
        """The item that has any of these ids or indexes, or a new one. llama.cpp sends only a call's `call_id`."""
        known: list[Hashable] = [name for name in names if isinstance(name, str | int) and name != ""] or [None]
        item = next((self._items[name] for name in known if name in self._items), None) or _Item()
        self._items.update(dict.fromkeys(known, item))
        return item

    def _response(self, response: dict[str, Json], path: Path, *, final: bool) -> None:
        if final:
            for each in self._items.values():
                self._close_all(each)
        for key, value in response.items():
            if not value or key in _SETTINGS:
                continue
            if key not in _ECHOED_TEXT:
                self._texts(value, (*path, key), _Item(), "other", repeat=False)
                continue
            for where, text in strings(value, (*path, key)):
                if "[" in text:
                    self._whole_text(Channel(0, "echo"), where, text)
        output = objects(response.get("output"), "output")
        for index, fields in enumerate(output):
            item = self._find_item(fields.get("id"), fields.get("call_id"), index)
            where = (*path, "output", index)
            self._item(item, fields, where, where, repeat=item.seen or not final, final=final)
        if final:
            ids = (string(response.get("id")), *map(compaction_token, output))
            self._add_usage(openai_tokens(response.get("usage"), "input_tokens", "output_tokens"))
            self._events += (Finish(self._frame, (), False, 0, tuple(filter(None, ids))), End(self._frame, (), False))

    def _item_event(self, kind: str, data: dict[str, Json]) -> None:
        fields = data["item"]
        item = self._find_item(fields.get("id"), fields.get("call_id"), data.get("output_index"))
        done = kind.endswith(".done")
        self._keep_frame()
        if done:
            self._close_all(item)
        self._item(item, fields, ("item",), (), repeat=item.seen or not done)
        self._texts({key: data[key] for key in data if key != "item"}, (), item, "other", repeat=True)
        item.seen = item.seen or done

    def _item(
        self, item: _Item, fields: dict[str, Json], path: Path, drop_path: Path, *, repeat: bool, final: bool = False
    ) -> None:
        kind = string(fields.get("type"))
        if is_client_call(fields):
            if item.call is None:
                item.call, self._calls = self._calls, self._calls + 1
            item.call_id, item.tool = string(fields.get("call_id")), tool_name(fields)
        self._call_part(item, drop_path)
        skipped = {*(TOOL_NAMES if is_call(kind) else ()), *(("result",) if kind == "image_generation_call" else ())}
        channel_kind: ChannelKind = "content" if kind == "message" else "reasoning" if kind == "reasoning" else "other"
        # A compaction hands back the user's own messages.
        channel_kind = "echo" if fields.get("role") in ("user", "system", "developer") else channel_kind
        self._texts({key: fields[key] for key in fields if key not in skipped}, path, item, channel_kind, repeat, final)

    def _call_part(self, item: _Item, path: Path) -> None:
        if item.call is not None:
            self._add(CallPart(self._frame, path, False, 0, item.call, item.call_id, item.tool), REMOVE)

    def _other_event(self, kind: str, data: dict[str, Json]) -> None:
        """Reads a delta, the whole text that the deltas made, or an event that we do not know."""
        item = self._find_item(data.get("item_id"), data.get("output_index"))
        subject, _, step = kind.removeprefix("response.").rpartition(".")
        position = tuple(index if isinstance(index := data.get(name), int) else None for name in _POSITION[3:6])
        self._call_part(item, ())
        rest = {key: data[key] for key in data if not (item.tool and key in TOOL_NAMES)}
        if step == "delta" and subject == "audio":
            self._add(Copy(self._frame, _DELTA, False, None, rest.pop("delta", "")), "")
        elif step == "delta":
            for where, text in strings(rest.pop("delta", None), _DELTA):
                key = (subject, *position, *where[1:])
                self._add_text(item.channels.get(key) or self._open(item, key, data, where), where, text)
                item.seen = True
        elif step == "done":
            for each in [key for key in item.channels if isinstance(key, tuple) and key[1:4] == position]:
                if subject in (each[0], "content_part", "reasoning_summary_part"):
                    self._close(item.channels.pop(each))
        self._texts(rest, (), item, "content" if subject == "content_part" else _kind_of(subject), repeat=True)

    def _open(self, item: _Item, key: tuple[Any, ...], data: dict[str, Json], address: Path) -> Channel:
        subject = key[0]
        kind: ChannelKind = "input" if item.call is not None else _kind_of(subject)
        kind = "arguments" if subject.endswith("arguments") else kind
        template = {name: data[name] for name in _POSITION if name in data}
        template |= {"logprobs": []} if "logprobs" in data else {}
        item.channels[key] = channel = Channel(0, kind, address, item.call, item.tool, template)
        channel.part, channel.is_late = self._part_id(item, kind, subject, ()), key in item.opened
        item.opened.add(key)
        return channel

    def _part_id(self, item: _Item, kind: ChannelKind, key: str | int, path: Path) -> Hashable:
        """An id for a part of a message or of reasoning, the same in all five copies. None for any other text."""
        is_prose = kind in ("content", "reasoning") and str(key).endswith("text")
        if not (is_prose or (kind == "other" and key == "refusal")):
            return None
        if path[-3:-2] in (("content",), ("summary",)):
            return id(item), *path[-3:-1]
        holder = "summary" if "summary_index" in self._frame.data else "content"
        index = self._frame.data.get(f"{holder}_index")
        return id(item), holder, index if isinstance(index, int) else 0

    def _close_all(self, item: _Item) -> None:
        while item.channels:
            self._close(item.channels.popitem()[1])

    def _texts(
        self, value: Json, path: Path, item: _Item, kind: ChannelKind, repeat: bool, final: bool = False
    ) -> None:
        if isinstance(value, str):
            key = path[-1]
            kind = "other" if kind == "content" and (key != "text" or "annotations" in path) else kind
            kind = "arguments" if key == "arguments" else "input" if item.call is not None else kind
            address = (key,) if key in ("arguments", "input") else ()
            if value:
                part = self._part_id(item, kind, key, path)
                self._whole_text(Channel(0, kind, address, item.call, item.tool, repeat=repeat, part=part), path, value)
        elif isinstance(value, list):
            for index, inner in enumerate(value):
                self._texts(inner, (*path, index), item, kind, repeat, final)
        elif isinstance(value, dict):
            for key, inner in value.items():
                if key == "logprobs" and inner:
                    # They cannot be sent late, so under a guard only those of the finished response survive.
                    text, alternatives = tokens_of({"content": inner})
                    self._add(
                        Copy(self._frame, (*path, key), False, 0 if final else None, inner, text, alternatives), []
                    )
                elif inner and (key not in _NOT_TEXT or is_input(path, key, inner)):
                    self._texts(inner, (*path, key), item, kind, repeat, final)


def _kind_of(subject: str) -> ChannelKind:
    return "content" if subject == "output_text" else "reasoning" if "reason" in subject else "other"
