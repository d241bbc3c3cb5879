"""Giving a stored Messages reply again."""

from handrail.dialects.blocks import is_signed, text_of
from handrail.dialects.messages.splice import MessagesSplice
from handrail.dialects.parts import sequence
from handrail.dialects.repeats import Assembler, ReplyCaching, new_id
from handrail.jsonio import Json


class MessagesRepeats(ReplyCaching):
    def allows(self, body: dict[str, Json]) -> bool:
        return not (body.get("thread") or body.get("container"))

    def assembler(self) -> Assembler:
        return MessagesSplice()

    def is_complete(self, whole: Json) -> bool:
        blocks = sequence(whole.get("content"))
        readable = all(isinstance(block.get("input"), dict) for block in blocks if block.get("type") == "tool_use")
        # A compaction is not put together from a stream's deltas.
        compacted = any(is_signed(block) and block["type"] == "compaction" for block in blocks)
        is_empty = not (text_of(blocks, "").strip() or any(block.get("type") == "tool_use" for block in blocks))
        has_ended = whole.get("stop_reason") in ("end_turn", "stop_sequence", "tool_use")
        return has_ended and readable and not (compacted or is_empty)

    def with_new_ids(self, whole: Json) -> Json:
        blocks = [
            {**block, "id": new_id(block.get("id"))} if block.get("type") == "tool_use" else block
            for block in sequence(whole.get("content"))
        ]
        return {**whole, "id": new_id(whole.get("id")), "content": blocks}
