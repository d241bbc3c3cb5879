"""Reads a Responses reply. The state of its reasoning is the encrypted item itself."""

from collections.abc import Hashable
from dataclasses import dataclass

from handrail.dialects.events import BrokenReply, Frame
from handrail.dialects.frames import objects
from handrail.dialects.parsing import reported_error
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.responses.reader import ENDINGS
from handrail.dialects.tools import as_text
from handrail.dialects.translate.reply import Kind, Reader, Writer
from handrail.dialects.usage import openai_tokens, reasoning_tokens
from handrail.jsonio import Json

_DELTAS: dict[str, Kind] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "refusal",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "call",
}


@dataclass(eq=False)
class _Item:
    has_streamed: bool = False
    is_done: bool = False


class ResponsesReader(Reader):
    def __init__(self, writer: Writer) -> None:
        super().__init__(writer)
        self._items: dict[Hashable, _Item] = {}
        self._last = _Item()

    def _read_whole(self, data: dict[str, Json], raw: bytes) -> None:
        if "output" not in data:
            raise BrokenReply("sent a reply with no output")
        self._read_response(data, raw)

    def _read_frame(self, data: dict[str, Json], payload: bytes) -> None:
        kind = string(data.get("type"))
        self._start(mapping(data.get("response")))
        if kind in _DELTAS:
            item = self._find(data.get("item_id"), data.get("output_index"))
            item.has_streamed = item.has_streamed or bool(data.get("delta"))
            if _DELTAS[kind] == "call":
                self._call(item, "", "", string(data.get("delta")))
            else:
                self._text(_DELTAS[kind], data.get("delta"))
        elif kind == "response.reasoning_summary_part.added" and data.get("summary_index"):
            self._text("reasoning", "\n\n")
        elif fields := mapping(data.get("item")):
            self._read_item(fields, data.get("output_index"), is_done=kind.endswith(".done"))
        elif kind in ENDINGS:
            self._read_response(mapping(data.get("response")), payload)
            self._end()

    def _find(self, *names: Json) -> _Item:
        """The item that has any of these ids or indexes, or a new one. llama.cpp sends only a call's `call_id`."""
        if known := [name for name in names if isinstance(name, str | int) and name != ""]:
            self._last = next((self._items[name] for name in known if name in self._items), None) or _Item()
            self._items.update(dict.fromkeys(known, self._last))
        return self._last

    def _read_response(self, response: dict[str, Json], payload: bytes) -> None:
        if response.get("status") == "failed" or response.get("error"):
            raise reported_error(Frame(b""), payload, response.get("error"))
        self._start(response)
        for index, fields in enumerate(objects(response.get("output"), "output")):
            self._read_item(fields, index, is_done=True)
        ending, usage = self._ending, response.get("usage")
        if response.get("status") == "incomplete":
            is_filtered = mapping(response.get("incomplete_details")).get("reason") == "content_filter"
            ending.reason = "content_filter" if is_filtered else "length"
        ending.tokens = openai_tokens(usage, "input_tokens", "output_tokens")
        ending.reasoning_tokens = reasoning_tokens(usage, "output_tokens")

    def _read_item(self, fields: dict[str, Json], index: Json, *, is_done: bool) -> None:
        kind, item = fields.get("type"), self._find(fields.get("id"), fields.get("call_id"), index)
        if kind not in ("message", "reasoning", "function_call"):
            raise BrokenReply("sent a kind of item that the client's API cannot carry")
        if item.is_done:
            return
        item.is_done, is_new = is_done, is_done and not item.has_streamed
        if kind == "function_call":
            arguments = (as_text(fields.get("arguments")) or "{}") if is_new else ""
            self._call(item, string(fields.get("call_id")), string(fields.get("name")), arguments)
        elif kind == "message" and is_new:
            for part in map(mapping, sequence(fields.get("content"))):
                self._text("text", part.get("text"))
                self._text("refusal", part.get("refusal"))
        elif kind == "reasoning" and is_done:
            parts = sequence(fields.get("summary") or fields.get("content")) if is_new else []
            self._text("reasoning", "\n\n".join(string(mapping(part).get("text")) for part in parts))
            if encrypted := fields.get("encrypted_content"):  # With its id, it would ask for the next item's too.
                summary = fields.get("summary") or []
                self._reasoning_state({"type": kind, "summary": summary, "encrypted_content": encrypted})
