"""One model reply, as each provider would send it. Written apart from the product's own dialects, to check them."""

import json
import re
import secrets
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from handrail.jsonio import Json
from handrail.testing.conversations import tool_call

if TYPE_CHECKING:
    from handrail.testing.scripted import Seen

Pieces = str | list[Any] | None  # A text, or the chunks to send it in.
Forms = tuple[Json, list[Any]]  # A reply whole, and as the steps of a stream.

DONE = b"data: [DONE]\n\n"
ENVELOPE = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
USAGE = {"prompt_tokens": 7, "completion_tokens": 5, "total_tokens": 12}

_CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent", "self-harm"),
    *("self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors", "violence", "violence/graphic"),
)
_DIMENSIONS = 256
_WORD = re.compile(r"[a-z0-9]+|[^\W\x00-\x7f]")


@dataclass
class Raw:
    """An HTTP response in steps: bytes to write, seconds to wait, a threading.Event to wait for, HANG or DROP."""

    steps: list[Any]
    status: int = 200
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "text/event-stream"})
    wait_before_headers: object = 0


def encode(data: Json) -> bytes:
    return json.dumps(data, ensure_ascii=False).encode("utf-8", "backslashreplace")


def frame(data: Json) -> bytes:
    return b"data: " + encode(data) + b"\n\n"


def event(type: str, /, **fields: Json) -> bytes:
    return f"event: {type}\n".encode() + frame({"type": type, **fields})


def chunk(delta: Json, finish: str | None = None, index: int = 0, **more: Json) -> bytes:
    return frame({**ENVELOPE, "choices": [{"index": index, "delta": delta, "finish_reason": finish, **more}]})


def whole(data: Json, status: int = 200, headers: dict[str, str] | None = None) -> Raw:
    body = data if isinstance(data, bytes) else encode(data)
    return Raw([body], status, {"content-type": "application/json", **(headers or {})})


def failure(status: int, message: str = "It failed.", headers: dict[str, str] | None = None) -> Raw:
    """An error with this HTTP status."""
    return whole({"error": {"message": message, "type": "server_error"}}, status, headers)


def moderation(seen: "Seen", scores: Callable[[str], Mapping[str, float]] = lambda _: {}) -> Json:
    """A moderation endpoint's answer. `scores` gives a text's, where they are not 0. From 0.5, it is flagged."""
    given, results = seen.body["input"], []
    for text in [given] if isinstance(given, str) else given:
        scored = {**dict.fromkeys(_CATEGORIES, 0.0), **scores(text)}
        flags = {name: score >= 0.5 for name, score in scored.items()}
        results.append({"flagged": any(flags.values()), "categories": flags, "category_scores": scored})
    return {"id": "modr-1", "model": seen.body.get("model"), "results": results}


def _embeddings(given: Json) -> Json:
    """An embeddings response, in which texts that share words get vectors that are near."""
    data = []
    for index, text in enumerate([given] if isinstance(given, str) else given or ()):
        vector = [0.0] * _DIMENSIONS
        for word in set(_WORD.findall(str(text).lower())):
            vector[zlib.crc32(word.encode()) % _DIMENSIONS] += 1
        data.append({"object": "embedding", "index": index, "embedding": vector})
    return {"object": "list", "data": data, "usage": {"prompt_tokens": 3}}


def _pieces(text: Pieces) -> list[Any]:
    return text if isinstance(text, list) else re.findall(r"(?s).{1,3}", text or "")


def _uncut(text: Pieces) -> Pieces:
    return [text] if text and isinstance(text, str) else text


def _joined(text: Pieces) -> str:
    return "".join(piece for piece in _pieces(text) if isinstance(piece, str))


def _each(text: Pieces, write: Callable[..., Any]) -> list[Any]:
    """The steps for a text, with `write` applied to each piece. Whatever is not text is a step already, as in Raw."""
    return [write(piece) if isinstance(piece, str) else piece for piece in _pieces(text)]


@dataclass
class Say:
    """A reply, sent whole or streamed and in the dialect that the request asks for. A list is a text, in chunks."""

    text: Pieces = None
    calls: Sequence[tuple[str, str, Any]] = ()  # As `tool_use` makes them.
    reasoning: Pieces = None
    signature: str = ""  # Signs the reasoning.

    def render(self, seen: "Seen") -> Raw:
        route, body = seen.path.partition("?")[0].removeprefix("/v1/"), seen.body if seen.raw else {}
        if route == "embeddings":
            return whole(_embeddings(body.get("input")))
        say = self if body.get("stream") else self._in_one_piece()
        writers = {"chat/completions": say._chat, "completions": say._completion, "messages": say._messages}
        data, steps = writers.get(route, say._responses)(body)
        return Raw(steps) if body.get("stream") else whole(data)

    def _in_one_piece(self) -> "Say":
        """The same reply with its texts uncut. Both forms are always built, and many frames would take seconds."""
        calls = [(id, name, _uncut(arguments)) for id, name, arguments in self.calls]
        return Say(_uncut(self.text), calls, _uncut(self.reasoning), self.signature)

    def _completion(self, _: Json) -> Forms:
        def reply(text: str, finish: str | None = None) -> Json:
            return {**ENVELOPE, "choices": [{"index": 0, "text": text, "finish_reason": finish}]}

        steps = _each(self.text, lambda text: frame(reply(text)))
        return reply(_joined(self.text), "stop"), [*steps, frame(reply("", "stop")), DONE]

    def _chat(self, body: Json) -> Forms:
        choices, finish = range(body.get("n", 1)), "tool_calls" if self.calls else "stop"
        message: Json = {"role": "assistant", "content": _joined(self.text) or None}
        message |= {"reasoning_content": _joined(self.reasoning)} if self.reasoning else {}
        deltas: list[Any] = [{"role": "assistant", "content": None}]
        deltas += _each(self.reasoning, lambda text: {"reasoning_content": text})
        deltas += _each(self.text, lambda text: {"content": text})
        for index, (id, name, arguments) in enumerate(self.calls):
            message.setdefault("tool_calls", []).append(tool_call(id, name, _joined(arguments)))
            deltas.append({"tool_calls": [{"index": index, **tool_call(id, name, "")}]})
            deltas += _each(
                arguments, lambda text, at=index: {"tool_calls": [{"index": at, "function": {"arguments": text}}]}
            )
        steps = [chunk(delta, index=n) if isinstance(delta, dict) else delta for delta in deltas for n in choices]
        listed = [{"index": index, "message": message, "finish_reason": finish} for index in choices]
        data = {**ENVELOPE, "object": "chat.completion", "choices": listed, "usage": USAGE}
        steps += (chunk({}, finish, index) for index in choices)
        if (body.get("stream_options") or {}).get("include_usage"):
            steps.append(frame({**ENVELOPE, "choices": [], "usage": USAGE}))
        return data, [*steps, DONE]

    def _messages(self, _: Json) -> Forms:
        blocks: list[Json] = []
        steps: list[Any] = []

        def add(block: Json, empty: Json, text: Pieces, delta_type: str, key: str, *last: Json) -> None:
            at = {"index": len(blocks)}
            steps.append(event("content_block_start", **at, content_block={**block, **empty}))
            steps.extend(
                _each(text, lambda piece: event("content_block_delta", **at, delta={"type": delta_type, key: piece}))
            )
            steps.extend(event("content_block_delta", **at, delta=delta) for delta in last)
            steps.append(event("content_block_stop", **at))
            blocks.append(block)

        if _joined(self.reasoning):
            block = {"type": "thinking", "thinking": _joined(self.reasoning), "signature": self.signature}
            signing = {"type": "signature_delta", "signature": self.signature}
            add(block, {"thinking": "", "signature": ""}, self.reasoning, "thinking_delta", "thinking", signing)
        if any(_pieces(self.text)):
            add({"type": "text", "text": _joined(self.text)}, {"text": ""}, self.text, "text_delta", "text")
        for id, name, arguments in self.calls:
            block = {"type": "tool_use", "id": id, "name": name, "input": json.loads(_joined(arguments) or "{}")}
            add(block, {"input": {}}, arguments, "input_json_delta", "partial_json")
        stop = {"stop_reason": "tool_use" if self.calls else "end_turn", "stop_sequence": None}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
        usage = {"input_tokens": 4, "cache_read_input_tokens": 3, "output_tokens": 1}
        start = event("message_start", message={**message, "content": [], "stop_reason": None, "usage": usage})
        end = [event("message_delta", delta=stop, usage={"output_tokens": 5}), event("message_stop")]
        data = {**message, "content": blocks, **stop, "usage": {**usage, "output_tokens": 5}}
        return data, [start, event("ping"), *steps, *end]

    def _responses(self, body: Json) -> Forms:
        items: list[Json] = []
        events: list[Any] = []

        def add(
            item: Json,
            empty: Json,
            text: Pieces,
            subject: str,
            field: str,
            part: Json = None,
            part_type: str = "content_part",
            **place: int,
        ) -> None:
            at = {"item_id": item["id"], "output_index": len(items), **place}
            more: Json = {"logprobs": []} if subject == "output_text" else {}
            events.append(("output_item.added", {"output_index": len(items), "item": {**item, **empty}}))
            events.extend([(f"{part_type}.added", {**at, "part": {**part, "text": ""}})] if part else [])
            events.extend(_each(text, lambda piece: (f"{subject}.delta", {**at, "delta": piece, **more})))
            events.append((f"{subject}.done", {**at, field: _joined(text), **more}))
            events.extend([(f"{part_type}.done", {**at, "part": part})] if part else [])
            events.append(("output_item.done", {"output_index": len(items), "item": item}))
            items.append(item)

        if self.reasoning:
            part: Json = {"type": "summary_text", "text": _joined(self.reasoning)}
            signature = self.signature or None
            item: Json = {"id": "rs_1", "type": "reasoning", "summary": [part], "encrypted_content": signature}
            subjects = ("reasoning_summary_text", "text", part, "reasoning_summary_part")
            add(item, {"summary": []}, self.reasoning, *subjects, summary_index=0)
        if self.text:
            part = {"type": "output_text", "text": _joined(self.text), "annotations": []}
            item = {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [part]}
            add(item, {"content": []}, self.text, "output_text", "text", part, content_index=0)
        for id, name, arguments in self.calls:
            text = _joined(arguments)
            item = {"id": f"fc_{id}", "type": "function_call", "call_id": id, "name": name, "arguments": text}
            add(item, {"arguments": ""}, arguments, "function_call_arguments", "arguments")
        echoed = {key: body.get(key) for key in ("instructions", "metadata")}
        response = {"id": f"resp_{secrets.token_hex(12)}", "object": "response", "model": "m", "error": None, **echoed}
        data = {**response, "status": "completed", "output": items, "usage": {"input_tokens": 7, "output_tokens": 5}}
        started = {"response": {**response, "status": "in_progress", "output": []}}
        events = [("created", started), ("in_progress", started), *events, ("completed", {"response": data})]
        numbers = iter(range(len(events)))
        return data, [
            event(f"response.{each[0]}", **each[1], sequence_number=next(numbers)) if isinstance(each, tuple) else each
            for each in events
        ]
