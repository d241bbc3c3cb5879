"""A Messages reply as a Chat reply: whole, frame by frame, or an error."""

import time
from collections.abc import Iterator

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.blocks import is_signed
from handrail.dialects.events import BrokenReply
from handrail.dialects.frames import error_in
from handrail.dialects.parsing import parse
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.usage import anthropic_tokens
from handrail.jsonio import Json

_FINISH_REASONS = {
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_KNOWN_BLOCKS = ("text", "tool_use", "thinking", "redacted_thinking")


class ReplyAsChat:
    def __init__(self, request: dict[str, Json]) -> None:
        self._wants_usage = bool(mapping(request.get("stream_options")).get("include_usage"))
        self._envelope: dict[str, Json] = {}
        self._usage: dict[str, Json] = {}
        self._stop_reason: Json = None
        self._block: dict[str, Json] = {}
        self._has_arguments = False
        self._calls = self._signed_blocks = 0

    def whole(self, raw: bytes) -> bytes:
        message = jsonio.with_exact_arguments(parse(raw), raw)
        if message.get("error"):
            return self.error(raw)
        blocks = [_known(block) for block in sequence(message.get("content"))]
        extras = {
            "tool_calls": [_call(block) for block in blocks if block["type"] == "tool_use"],
            "reasoning_content": "".join(string(block.get("thinking")) for block in blocks),
            "thinking_blocks": list(filter(is_signed, blocks)),
        }
        text = "".join(string(block.get("text")) for block in blocks)
        reply = {"role": "assistant", "content": text or None, **{key: value for key, value in extras.items() if value}}
        choice = {"index": 0, "message": reply, "finish_reason": _finish_reason(message.get("stop_reason"))}
        usage = _usage(message.get("usage"))
        return jsonio.dumps({**_envelope(message, "chat.completion"), "choices": [choice], "usage": usage})

    def error(self, payload: bytes) -> bytes:
        error = error_in(payload)
        code = "context_length_exceeded" if "prompt is too long" in string(error.get("message")) else None
        return jsonio.dumps({"error": {"param": None, "code": code, **error}})

    def frames(self, raw: bytes) -> Iterator[bytes]:
        payload = sse.data_of(raw)
        data = parse(payload) if payload and payload != b"[DONE]" else {}
        kind = data.get("type")
        if data.get("error"):
            yield b"data: %b\n\n" % self.error(payload)
        elif kind == "message_start":
            self._envelope = _envelope(mapping(data.get("message")), "chat.completion.chunk")
            self._usage = dict(mapping(mapping(data.get("message")).get("usage")))
            yield self._chunk({"role": "assistant", "content": ""})
        elif kind == "message_delta":
            self._stop_reason = mapping(data.get("delta")).get("stop_reason") or self._stop_reason
            self._usage |= {name: count for name, count in mapping(data.get("usage")).items() if count}
        elif kind == "message_stop":  # Only now is the reply known to be complete.
            yield self._chunk({}, _finish_reason(self._stop_reason))
            if self._wants_usage:
                yield sse.frame({**self._envelope, "choices": [], "usage": _usage(self._usage)})
            yield sse.DONE
        elif delta := self._delta(kind, data if "delta" in data else jsonio.with_exact_arguments(data, payload)):
            yield self._chunk(delta)

    def _delta(self, kind: Json, data: dict[str, Json]) -> Json:
        block, delta = self._block, mapping(data.get("delta"))
        if kind == "content_block_start":
            self._block = block = dict(_known(data.get("content_block")))
            self._has_arguments = False
            if block["type"] == "tool_use":
                self._calls += 1
                call = {**_call(block), "function": {"name": block.get("name"), "arguments": ""}}
                return {"tool_calls": [{"index": self._calls - 1, **call}]}
            delta, block["thinking"] = dict(block), ""
        elif kind == "content_block_stop":
            return self._rest_of(block)
        if string(delta.get("partial_json")):
            self._has_arguments = True
            return self._arguments(delta["partial_json"])
        if delta.get("signature"):
            block["signature"] = delta["signature"]
        if string(delta.get("thinking")):
            block["thinking"] = string(block.get("thinking")) + delta["thinking"]
            return {"reasoning_content": delta["thinking"]}
        return {"content": delta["text"]} if string(delta.get("text")) else None

    def _rest_of(self, block: dict[str, Json]) -> Json:
        if block.get("type") == "tool_use" and not self._has_arguments:  # A call with none streams nothing.
            return self._arguments(_call(block)["function"]["arguments"])
        if not is_signed(block):
            return None
        self._signed_blocks += 1
        fields = {key: value for key, value in block.items() if key != "thinking" or block["type"] == "thinking"}
        return {"thinking_blocks": [{"index": self._signed_blocks - 1, **fields}]}

    def _arguments(self, text: str) -> Json:
        return {"tool_calls": [{"index": self._calls - 1, "function": {"arguments": text}}]}

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> bytes:
        return sse.frame({**self._envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})


def _known(block: Json) -> dict[str, Json]:
    if mapping(block).get("type") not in _KNOWN_BLOCKS:
        raise BrokenReply("sent a kind of block that Chat Completions cannot carry")
    return mapping(block)


def _call(block: dict[str, Json]) -> Json:
    arguments = jsonio.dumps(block.get("input") or {}).decode()
    return {"id": block.get("id"), "type": "function", "function": {"name": block.get("name"), "arguments": arguments}}


def _envelope(message: dict[str, Json], kind: str) -> dict[str, Json]:
    return {"id": message.get("id"), "object": kind, "created": int(time.time()), "model": message.get("model")}


def _finish_reason(stop_reason: Json) -> str:
    return _FINISH_REASONS.get(string(stop_reason), "stop")


def _usage(usage: Json) -> Json:
    """The usage in OpenAI's format, which counts cached tokens within the prompt's and not beside them."""
    tokens = anthropic_tokens(usage)
    return {
        "prompt_tokens": tokens.input,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.output,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_written},
    }
