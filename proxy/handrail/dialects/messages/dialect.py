"""Where text sits in a Messages request."""

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.base import Dialect, Traffic, check_messages
from handrail.dialects.blocks import THINKING_TYPES, add_slots, find_blocks, is_signed, text_of, tool_slots
from handrail.dialects.messages.errors import anthropic_error
from handrail.dialects.messages.history import MessagesHistory, has_results
from handrail.dialects.messages.reader import MessagesReader
from handrail.dialects.messages.repeats import MessagesRepeats
from handrail.dialects.messages.tools import MessagesTools
from handrail.dialects.messages.writer import MessagesWriter, block_events
from handrail.dialects.parts import ROLES, Message, Part, Role, Slot, ToolUse, mapping, sequence, string
from handrail.dialects.repeats import ReplyCaching
from handrail.dialects.seals import Seal, token_of, unsigned_token
from handrail.errors import BadRequest, HandrailError
from handrail.jsonio import REMOVE, Json, Path

_THREAD_NOT_FOUND = "thread_not_found"


class Messages(Dialect):
    route = "messages"
    path = "/v1/messages"
    input_field = "messages"
    has_history = True
    history = MessagesHistory()
    tools = MessagesTools()
    repeats: ReplyCaching | None = MessagesRepeats()

    def _check_input(self, body: dict[str, Json]) -> None:
        check_messages(body)
        if mapping(body.get("thread")).get("type") not in (None, "create"):
            # The SDK answers this error by sending the whole history, which the stages can then see.
            message = "A thread's history cannot be guarded at the provider. Send the whole conversation."
            raise BadRequest(message, _THREAD_NOT_FOUND, 404)

    def _input_parts(self, given: Json) -> list[Part]:
        return [Part(("messages", index), _role(message), message) for index, message in enumerate(given)]

    def slots(self, part: Part) -> Sequence[Slot]:
        if part.role == "other":
            return tool_slots(part.value) if part.path[0] in ("tools", "mcp_servers") else super().slots(part)
        slots: list[Slot] = []
        # Beside the results in a message, there may be words of the user's own.
        add_slots(slots, part.value, (), "user" if part.role == "tool" else part.role)
        return slots

    def message(self, part: Part) -> Message:
        content = part.value if len(part.path) == 1 else part.value.get("content")
        blocks = [mapping(block) for block in sequence(content)]
        results = [block for block in blocks if block.get("type") == "tool_result"]
        calls = [
            ToolUse(string(block.get("id")), string(block.get("name")), jsonio.dumps(block.get("input") or {}).decode())
            for block in blocks
            if block.get("type") == "tool_use"
        ]
        texts = [text_of(result.get("content"), "\n") for result in results]
        texts.append(text_of(content, "" if part.role == "assistant" else "\n"))
        answers = [string(result.get("tool_use_id")) for result in results]
        return Message(part.role, "\n".join(filter(None, texts)), calls, answers)

    def media(self, part: Part, note: str) -> Mapping[Path, Json]:
        message = part.value if part.path[0] == "messages" else None  # It is no block, whatever `type` it claims.
        return {
            path: {"type": "text", "text": note, **{key: block[key] for key in block if key == "cache_control"}}
            for path, block in find_blocks(
                part.value, part.path, lambda block: block is not message and _is_media(block)
            )
        }

    def seals(self, body: dict[str, Json]) -> Sequence[Seal]:
        return [
            Seal(token_of(block) or unsigned_token(string(block.get("thinking"))), path, is_signed(block))
            for index, message in enumerate(body["messages"])
            if message["role"] == "assistant"
            for at, block in enumerate(map(mapping, sequence(message.get("content"))))
            if block.get("type") in THINKING_TYPES and (path := ("messages", index, "content", at))
        ]

    def without_seals(self, body: dict[str, Json], seals: Sequence[Seal]) -> Mapping[Path, Json]:
        edits: dict[Path, Json] = {seal.path: REMOVE for seal in seals}
        for index, count in Counter(seal.path[1] for seal in seals).items():
            if count == len(body["messages"][index]["content"]):  # No message may be left empty.
                edits["messages", index] = REMOVE
        return edits

    def has_answer(self, whole: dict[str, Json]) -> bool:
        return "content" in whole

    def reader(self) -> MessagesReader:
        return MessagesReader()

    def writer(self, model: str) -> MessagesWriter:
        return MessagesWriter()

    def answer(self, body: dict[str, Json], text: str) -> Json:
        return {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": body.get("model", ""),
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }

    def as_stream(self, body: dict[str, Json], whole: Json) -> list[bytes]:
        stop = {"stop_reason": whole.get("stop_reason"), "stop_sequence": whole.get("stop_sequence")}
        usage = {"input_tokens": 0, "output_tokens": 0, **mapping(whole.get("usage"))}
        blocks = enumerate(sequence(whole.get("content")))
        events = [
            {"type": "message_start", "message": {**whole, **dict.fromkeys(stop), "content": [], "usage": usage}},
            *(event for index, block in blocks for event in block_events(block, index)),
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
        return list(map(sse.typed_frame, events))

    def error_body(self, error: HandrailError) -> bytes:
        fields: dict[str, Json] = {"message": error.message, "code": error.code}
        if error.status == 403:
            fields["type"] = "policy_violation"
        if error.code == _THREAD_NOT_FOUND:
            fields["details"] = {"error_code": error.code}
        return anthropic_error(error.status, fields)


class CountTokens(Messages):
    path = "/v1/messages/count_tokens"
    traffic = Traffic.REQUEST
    is_billed = False
    repeats = None


def _role(message: dict[str, Json]) -> Role:
    role = ROLES.get(message["role"], "user")
    return "tool" if role == "user" and has_results(message) else role


def _is_media(block: dict[str, Json]) -> bool:
    is_text = mapping(block.get("source")).get("type") in ("text", "content")
    return block.get("type") in ("image", "document", "container_upload") and not is_text
