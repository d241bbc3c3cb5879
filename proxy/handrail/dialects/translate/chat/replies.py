"""Reads and writes Chat replies."""

import secrets
import time

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.blocks import THINKING_TYPES, text_of
from handrail.dialects.chat.numbering import CallNumbers
from handrail.dialects.chat.reader import REASONING_BLOCKS
from handrail.dialects.events import BrokenReply
from handrail.dialects.frames import objects
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.tools import as_text
from handrail.dialects.translate.openai import custom_input
from handrail.dialects.translate.reply import Block, Ending, Reader, Reason, Writer
from handrail.dialects.translate.request import Request, Sealer, filled
from handrail.dialects.usage import openai_tokens, reasoning_tokens
from handrail.jsonio import Json

_FIELDS = {"text": "content", "refusal": "refusal", "reasoning": "reasoning_content"}
_REASONS: dict[str, Reason] = {"length": "length", "model_length": "length", "content_filter": "content_filter"}


class ChatReader(Reader):
    """The state of its reasoning is what `_reply` in `requests.py` puts back into the assistant's message."""

    def __init__(self, writer: Writer) -> None:
        super().__init__(writer)
        self._numbers = CallNumbers()
        self._is_finished = False
        self._open_field = ""  # The one in which reasoning is arriving.
        self._empty_reasoning: bool | None = None
        self._message_state: dict[str, Json] = {}
        self._call_states: dict[Block, Json] = {}

    def end_of_stream(self) -> list[bytes]:
        if self._is_finished and not self._has_ended:  # Some servers send no [DONE].
            self._end()
        return self._take_frames()

    def _done(self) -> None:
        if not self._has_started:
            raise BrokenReply("ended its stream without a reply")
        self._end()

    def _read_whole(self, data: dict[str, Json], raw: bytes) -> None:
        if not data.get("choices"):
            raise BrokenReply("sent a reply with no choices")
        self._read_frame(data, raw)

    def _read_frame(self, data: dict[str, Json], payload: bytes) -> None:
        for choice in objects(data.get("choices"), "choices")[:1]:
            if choice.get("error"):
                self._raise_if_error(choice, jsonio.dumps({"error": choice["error"]}))
            self._start(data)
            self._read_message(mapping(choice.get("delta") or choice.get("message")), is_whole="delta" not in choice)
            if reason := string(choice.get("finish_reason")):
                if reason == "error":
                    raise BrokenReply("ended its reply with an error")
                self._is_finished, self._ending.reason = True, _REASONS.get(reason, "stop")
                self._ending.sequence = string(choice.get("stop_reason") or choice.get("matched_stop")) or None
        if usage := data.get("usage"):
            self._ending.tokens = openai_tokens(usage, "prompt_tokens", "completion_tokens")
            self._ending.reasoning_tokens = reasoning_tokens(usage, "completion_tokens")

    def _read_message(self, fields: dict[str, Json], *, is_whole: bool) -> None:
        content = fields.get("content")
        if len(fields) > 1 or type(content) is not str:
            self._read_reasoning(fields)
            content = text_of(content, "")
        calls = objects(fields.get("tool_calls"), "tool_calls")
        if self._open_field and (content or calls):
            self._end_reasoning()
        self._text("text", content)
        self._text("refusal", fields.get("refusal"))
        for call in calls:
            function, id = mapping(call.get("function")), string(call.get("id"))
            name, numbers = string(function.get("name")), self._numbers
            if is_whole:
                number = numbers.add_name(len(numbers.names), name)
            else:
                number = numbers.number_of(call.get("index"), id, name)
            block = self._call(number, id, numbers.names[number], as_text(function.get("arguments")))
            if call.get("extra_content"):  # Gemini's thought signature.
                self._call_states[block] = {"extra_content": call["extra_content"]}

    def _read_reasoning(self, fields: dict[str, Json]) -> None:
        if name := next((name for name in ("reasoning_content", "reasoning") if string(fields.get(name))), ""):
            self._open_field, self._empty_reasoning = name, False
            self._text("reasoning", fields[name])
        elif fields.get("reasoning_content") == "" and self._empty_reasoning is None:
            self._empty_reasoning = True
        for part in map(mapping, sequence(fields.get("content"))):  # Mistral's.
            self._text("reasoning", text_of(part.get("thinking"), ""))
        for key in REASONING_BLOCKS:
            for piece in objects(fields.get(key), key):
                _add_piece(self._message_state.setdefault(key, []), piece)
        if fields.get("extra_content"):
            self._message_state["extra_content"] = fields["extra_content"]

    def _end_reasoning(self) -> None:
        self._reasoning_state({"field": self._open_field})
        self._open_field = ""

    def _end(self) -> None:
        if self._open_field:
            self._end_reasoning()
        if self._empty_reasoning and self._calls:  # DeepSeek wants it back, even empty.
            self._message_state["reasoning_content"] = ""
        calls = {block.id: state for block, state in self._call_states.items()}
        if state := filled({"message": self._message_state, "calls": calls}):
            self._unwritten[Block("reasoning", state=state)] = None
        super()._end()


def _add_piece(blocks: list[Json], piece: dict[str, Json]) -> None:
    """Adds a streamed piece of signed reasoning, which continues the last block if it has the same place."""
    last = blocks[-1] if blocks else {}
    is_same = last.get("type") == piece.get("type") and last.get("index") == piece.get("index")
    if not blocks or not is_same or last.get("signature") or last.get("data"):
        blocks.append(dict(piece))
        return
    for key, value in filled(piece).items():
        last[key] = string(last.get(key)) + string(value) if key in ("text", "summary", "thinking") else value


class ChatWriter(Writer):
    def __init__(self, body: dict[str, Json], request: Request, sealer: Sealer) -> None:
        super().__init__(body, request, sealer)
        self._envelope: dict[str, Json] = {}
        self._message: dict[str, Json] = {"role": "assistant", "content": None}
        self._texts: dict[str, list[str]] = {}
        self._ending = Ending()

    def start(self, id: str, model: str) -> None:
        id, model = id or f"chatcmpl-{secrets.token_hex(12)}", model or self._body.get("model", "")
        self._envelope = {"id": id, "object": "chat.completion.chunk", "created": int(time.time()), "model": model}
        self._chunk({"role": "assistant", "content": ""})

    def whole(self) -> Json:
        message = self._message | {name: "".join(texts) for name, texts in self._texts.items()}
        choice = {"index": 0, "message": message, "finish_reason": self._ending.reason}
        return {**self._envelope, "object": "chat.completion", "choices": [choice], "usage": _usage(self._ending)}

    def _opened(self, block: Block) -> None:
        if block.kind == "call" and (tool := self._request.names.tool_for(block.name)).kind != "custom":
            self._list(
                "tool_calls", {"id": block.id, "type": "function", "function": {"name": tool.name, "arguments": ""}}
            )

    def _added(self, block: Block, text: str) -> None:
        if block.kind != "call":
            self._texts.setdefault(name := _FIELDS[block.kind], []).append(text)
            self._chunk({name: text})
        elif self._request.names.tool_for(block.name).kind != "custom":
            index = len(self._message["tool_calls"]) - 1
            self._chunk({"tool_calls": [{"index": index, "function": {"arguments": text}}]})

    def _closed(self, block: Block) -> None:
        if block.kind == "call" and (tool := self._request.names.tool_for(block.name)).kind == "custom":
            custom = {"name": tool.name, "input": custom_input(block.text)}
            self._list("tool_calls", {"id": block.id, "type": "custom", "custom": custom})
        elif block.kind == "call":
            self._message["tool_calls"][-1]["function"]["arguments"] = block.text
        elif mapping(block.state).get("type") in THINKING_TYPES:  # Chat clients know Claude's.
            self._list("thinking_blocks", block.state)
        elif block.state:
            self._list("thinking_blocks", {"type": "redacted_thinking", "data": self._sealer.seal(block.state)})

    def _ended(self, ending: Ending) -> None:
        self._ending = ending
        self._chunk({}, ending.reason)
        if mapping(self._body.get("stream_options")).get("include_usage"):
            self.frames.append(sse.frame({**self._envelope, "choices": [], "usage": _usage(ending)}))
        self.frames.append(sse.DONE)

    def _list(self, name: str, item: Json) -> None:
        items = self._message.setdefault(name, [])
        self._chunk({name: [{"index": len(items), **item}]})
        items.append(item)

    def _chunk(self, delta: Json, reason: str | None = None) -> None:
        data = {**self._envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        self.frames.append(sse.frame(data))


def _usage(ending: Ending) -> Json:
    tokens = ending.tokens
    usage = {
        "prompt_tokens": tokens.input,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.output,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_written},
    }
    details = {"completion_tokens_details": {"reasoning_tokens": ending.reasoning_tokens}}
    return usage | details if ending.reasoning_tokens else usage
