"""Reads and writes Messages replies."""

import secrets

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.blocks import is_signed
from handrail.dialects.events import BrokenReply
from handrail.dialects.frames import objects
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.tools import as_text
from handrail.dialects.translate.messages.call_ids import IdsForClient
from handrail.dialects.translate.reply import Block, Ending, Reader, Reason, Writer
from handrail.dialects.translate.request import Call, Request, Sealer
from handrail.dialects.usage import anthropic_tokens
from handrail.jsonio import Json

_REASONS: dict[str, Reason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
# The type of a block's deltas, and their field.
_DELTAS = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "tool_use": ("input_json_delta", "partial_json"),
}


class MessagesReader(Reader):
    """The state of its reasoning is the signed block itself."""

    def __init__(self, writer: Writer) -> None:
        super().__init__(writer)
        self._usage: dict[str, Json] = {}
        self._block: dict[str, Json] = {}
        self._count = 0
        self._pieces: list[str] = []

    def _read_whole(self, data: dict[str, Json], raw: bytes) -> None:
        if "content" not in data:
            raise BrokenReply("sent a reply with no content")
        self._read_message(data)

    def _read_frame(self, data: dict[str, Json], payload: bytes) -> None:
        kind, delta = data.get("type"), mapping(data.get("delta"))
        if kind == "content_block_delta":
            self._read_delta(delta)
        elif kind == "message_start":
            self._read_message(mapping(data.get("message")))
        elif kind == "content_block_start":
            self._start_block(mapping(jsonio.with_exact_arguments(data, payload).get("content_block")))
        elif kind == "content_block_stop":
            self._stop_block()
        elif kind == "message_delta":
            self._read_ending(delta, data.get("usage"))
        elif kind == "message_stop":  # Only now is the reply known to be complete.
            self._stop_block()
            self._end()

    def _read_message(self, message: dict[str, Json]) -> None:
        self._start(message)
        for block in objects(message.get("content"), "content"):
            self._start_block(block)
        self._stop_block()
        self._read_ending(message, message.get("usage"))

    def _read_ending(self, fields: dict[str, Json], usage: Json) -> None:
        self._usage |= {name: count for name, count in mapping(usage).items() if count}
        self._ending.tokens = anthropic_tokens(self._usage)
        if reason := string(fields.get("stop_reason")):
            self._ending.reason = _REASONS.get(reason, "stop")

    def _start_block(self, block: dict[str, Json]) -> None:
        if block.get("type") not in ("text", "tool_use", "thinking", "redacted_thinking"):
            raise BrokenReply("sent a kind of block that the client's API cannot carry")
        self._start({})
        self._stop_block()
        self._block, self._pieces, self._count = dict(block), [], self._count + 1
        self._read_delta(block)

    def _read_delta(self, delta: dict[str, Json]) -> None:
        block, kind = self._block, self._block.get("type")
        if kind == "text":
            self._text("text", delta.get("text"))
        elif kind == "tool_use":
            self._pieces.append(arguments := string(delta.get("partial_json")))
            self._call(self._count, string(block.get("id")), string(block.get("name")), arguments)
        elif kind == "thinking":
            self._pieces.append(string(delta.get("thinking")))
            self._text("reasoning", delta.get("thinking"))
            block["signature"] = delta.get("signature") or block.get("signature")

    def _stop_block(self) -> None:
        block, self._block = self._block, {}
        if block.get("type") == "tool_use" and not any(self._pieces):  # A call with no arguments streams nothing.
            self._call(self._count, "", "", as_text(block.get("input") or {}))
        elif is_signed(block):
            self._reasoning_state(block | {"thinking": "".join(self._pieces)} if "thinking" in block else block)


class MessagesWriter(Writer):
    """A block starts at its first piece that is not blank: Anthropic would refuse a blank text on the next turn."""

    def __init__(self, body: dict[str, Json], request: Request, sealer: Sealer) -> None:
        super().__init__(body, request, sealer)
        self._ids = IdsForClient(each.id for turn in request.turns for each in turn.blocks if type(each) is Call)
        self._message: dict[str, Json] = {}
        self._blocks: list[Json] = []
        self._has_refused = False
        self._started: Json = None  # The open block, once the client has been told of it.

    def start(self, id: str, model: str) -> None:
        # Claude Code merges replies that share an id, as those of some servers do.
        own = {"id": f"msg_{secrets.token_hex(12)}", "type": "message", "role": "assistant"}
        self._message = {**own, "model": model or self._body.get("model", "")}
        unfinished = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": _usage(Ending())}
        self._event("message_start", message=self._message | unfinished)

    def whole(self) -> Json:
        return {**self._message, "content": self._blocks}

    def _input(self, arguments: str) -> Json:
        if isinstance(jsonio.parse_leniently(arguments), dict):
            return jsonio.loads_exactly(jsonio.utf8(arguments))
        if not self._is_cut_short:
            raise BrokenReply("sent a tool call whose arguments are not a JSON object")
        return {}

    def _opened(self, block: Block) -> None:
        self._has_refused |= block.kind == "refusal"
        if block.kind == "call":
            name = self._request.names.tool_for(block.name).name
            self._begin({"type": "tool_use", "id": self._ids.new(block.id), "name": name, "input": {}})

    def _added(self, block: Block, text: str) -> None:
        if self._started is None:
            if text.isspace() or self._is_unwanted(block):
                return
            is_thinking, text = block.kind == "reasoning", block.text
            self._begin({"type": "thinking", "thinking": "", "signature": ""} if is_thinking else _empty_text())
        self._delta(*_DELTAS[self._started["type"]], text)

    def _is_unwanted(self, block: Block) -> bool:
        return block.kind == "reasoning" and mapping(self._body.get("thinking")).get("type") == "disabled"

    def _closed(self, block: Block) -> None:
        if block.kind == "reasoning" and not (block.pieces and self._is_unwanted(block)):
            token = self._sealer.seal(block.state or {})
            if self._started is None:
                self._begin({"type": "redacted_thinking", "data": token})
            else:
                self._delta("signature_delta", "signature", token)
                self._started |= {"thinking": block.text, "signature": token}
        elif self._started is None:
            return
        else:
            self._started |= {"input": self._input(block.text)} if block.kind == "call" else {"text": block.text}
        self._event("content_block_stop", index=len(self._blocks))
        self._blocks.append(self._started)
        self._started = None

    def _ended(self, ending: Ending) -> None:
        is_met = ending.reason == "stop" and ending.sequence in sequence(self._request.stop)
        reason = "refusal" if self._has_refused and ending.reason == "stop" else _STOP_REASONS[ending.reason]
        stop = {"stop_reason": reason, "stop_sequence": None}
        stop = {"stop_reason": "stop_sequence", "stop_sequence": ending.sequence} if is_met else stop
        self._message |= {**stop, "usage": _usage(ending)}
        self._event("message_delta", delta=stop, usage=_usage(ending))
        self._event("message_stop")

    def _begin(self, block: Json) -> None:
        self._started = block
        self._event("content_block_start", index=len(self._blocks), content_block=block)

    def _delta(self, kind: str, key: str, text: str) -> None:
        data = {"type": "content_block_delta", "index": len(self._blocks), "delta": {"type": kind, key: text}}
        self.frames.append(b"event: content_block_delta\n" + sse.frame(data))

    def _event(self, kind: str, **fields: Json) -> None:
        self.frames.append(sse.typed_frame({"type": kind, **fields}))


def _empty_text() -> Json:
    return {"type": "text", "text": ""}


def _usage(ending: Ending) -> Json:
    """The usage in Anthropic's format, which counts cached tokens beside the input and not within it."""
    tokens = ending.tokens
    return {
        "input_tokens": max(0, tokens.input - tokens.cache_read - tokens.cache_written),
        "output_tokens": tokens.output,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_written,
    }
