"""Writes a Responses reply."""

import secrets
import time

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.events import BrokenReply
from handrail.dialects.parts import as_items, mapping
from handrail.dialects.responses.items import new_item_id
from handrail.dialects.translate.openai import custom_input
from handrail.dialects.translate.reply import Block, Ending, Writer
from handrail.dialects.translate.request import Request, Sealer, filled
from handrail.jsonio import Json

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
_ECHOED: dict[str, Json] = {
    **dict.fromkeys(("instructions", "max_output_tokens", "previous_response_id", "temperature", "top_p")),
    "metadata": {},
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
}
# By kind: the item's list of parts, a part's type and field, and what the events call a part and its text.
_TEXTS = {
    "text": ("content", "output_text", "text", "content_part", "output_text"),
    "refusal": ("content", "refusal", "refusal", "content_part", "refusal"),
    "reasoning": ("summary", "summary_text", "text", "reasoning_summary_part", "reasoning_summary_text"),
}


class ResponsesWriter(Writer):
    def __init__(self, body: dict[str, Json], request: Request, sealer: Sealer) -> None:
        super().__init__(body, request, sealer)
        self._key = secrets.token_hex(16)
        self._response: dict[str, Json] = {}
        self._items: list[Json] = []
        self._item: dict[str, Json] = {}
        self._delta: dict[str, Json] = {}  # The fields of the open item's deltas, if it streams any.
        self._number = 0

    def start(self, id: str, model: str) -> None:
        self._response = {
            "id": new_item_id("resp", self._key),
            "object": "response",
            "created_at": int(time.time()),
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": [],
            "usage": None,
            **{name: self._body.get(name, unset) for name, unset in _ECHOED.items()},
            "model": model or self._body.get("model", ""),
        }
        self._event("created", response=self._response)
        self._event("in_progress", response=self._response)

    def whole(self) -> Json:
        return self._response

    def _opened(self, block: Block) -> None:
        self._delta = {}
        if block.kind == "reasoning":
            self._begin("rs", type="reasoning", summary=[])
        elif block.kind != "call":
            self._begin("msg", type="message", role="assistant", status="in_progress", content=[])
        elif (tool := self._request.names.tool_for(block.name)).kind == "search":
            self._begin("tsc", type="tool_search_call", call_id=block.id, execution="client", arguments={})
        else:
            call = filled({"call_id": block.id, "name": tool.name, "namespace": tool.namespace})
            if tool.kind == "custom":
                self._begin("ctc", type="custom_tool_call", **call, status="in_progress", input="")
            else:
                self._begin("fc", type="function_call", **call, status="in_progress", arguments="")
                self._delta = {"type": "response.function_call_arguments.delta", **self._place()}

    def _added(self, block: Block, text: str) -> None:
        if block.kind != "call" and not self._delta:
            *_, part_name, text_name = _TEXTS[block.kind]
            self._event(f"{part_name}.added", **self._place(block), part=_part(block, ""))
            self._delta = {"type": f"response.{text_name}.delta", **self._place(block), **_logprobs(block)}
        if self._delta:
            data = {**self._delta, "delta": text, "sequence_number": self._number}
            self.frames.append(b"event: %b\n%b" % (data["type"].encode(), sse.frame(data)))
            self._number += 1

    def _closed(self, block: Block) -> None:
        item, text = self._item, block.text
        if item["type"] == "function_call":
            item["arguments"] = text
            self._event("function_call_arguments.done", **self._place(), name=item.get("name"), arguments=text)
        elif item["type"] == "custom_tool_call":
            item["input"] = custom_input(text)
            self._event("custom_tool_call_input.delta", **self._place(), delta=item["input"])
            self._event("custom_tool_call_input.done", **self._place(), input=item["input"])
        elif item["type"] == "tool_search_call":
            item["arguments"] = mapping(jsonio.parse_leniently(text))
        elif text:
            parts, _, field, part_name, text_name = _TEXTS[block.kind]
            item[parts] = [_part(block, text)]
            self._event(f"{text_name}.done", **self._place(block), **{field: text}, **_logprobs(block))
            self._event(f"{part_name}.done", **self._place(block), part=item[parts][0])
        if block.kind == "reasoning":
            item["encrypted_content"] = self._sealer.seal(block.state or {})
        else:
            item["status"] = "incomplete" if self._is_cut_short else "completed"
        self._finish_item()

    def _ended(self, ending: Ending) -> None:
        tokens, reason = ending.tokens, _INCOMPLETE.get(ending.reason)
        cached = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_written}
        self._response |= {
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": self._items,
            "usage": {
                "input_tokens": tokens.input,
                "input_tokens_details": cached,
                "output_tokens": tokens.output,
                "output_tokens_details": {"reasoning_tokens": ending.reasoning_tokens},
                "total_tokens": tokens.input + tokens.output,
            },
        }
        self._event(self._response["status"], response=self._response)

    def _begin(self, prefix: str, **fields: Json) -> None:
        self._item = {"id": new_item_id(prefix, self._key, len(self._items)), **fields}
        self._event("output_item.added", output_index=len(self._items), item=self._item)

    def _finish_item(self) -> None:
        self._event("output_item.done", output_index=len(self._items), item=self._item)
        self._items.append(self._item)

    def _place(self, text: Block | None = None) -> dict[str, Json]:
        part = {f"{_TEXTS[text.kind][0]}_index": 0} if text else {}
        return {"item_id": self._item["id"], "output_index": len(self._items), **part}

    def _event(self, kind: str, **fields: Json) -> None:
        self.frames.append(sse.typed_frame({"type": f"response.{kind}", **fields, "sequence_number": self._number}))
        self._number += 1


class CompactionWriter(ResponsesWriter):
    """Gives the model's summary as a compaction item, which the client sends back in place of its history."""

    _summary = ""

    def _opened(self, block: Block) -> None:
        pass

    def _added(self, block: Block, text: str) -> None:
        pass

    def _closed(self, block: Block) -> None:
        self._summary += block.text if block.kind == "text" else ""

    def _ended(self, ending: Ending) -> None:
        if not self._summary.strip() or self._is_cut_short:
            raise BrokenReply("wrote no complete summary for a compaction")
        self._begin("cmp", type="compaction", encrypted_content=self._sealer.seal({"summary": self._summary}))
        self._finish_item()
        super()._ended(ending)


class CompactRouteWriter(CompactionWriter):
    """The answer to `/responses/compact`, which also hands the user's messages back."""

    def whole(self) -> Json:
        items = as_items(self._body.get("input"))
        kept = [{"type": "message", **item} for item in items if item.get("role") == "user"]
        fields = {name: self._response[name] for name in ("id", "created_at", "usage")}
        return {**fields, "object": "response.compaction", "output": [*kept, *self._items]}


def _part(block: Block, text: str) -> Json:
    _, kind, field, *_ = _TEXTS[block.kind]
    return {"type": kind, field: text} | ({"annotations": [], "logprobs": []} if block.kind == "text" else {})


def _logprobs(block: Block) -> dict[str, Json]:
    return {"logprobs": []} if block.kind == "text" else {}
