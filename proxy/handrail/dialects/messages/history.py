"""A Messages conversation. One message there can hold several tool results, and each is a piece of its own."""

from collections.abc import Sequence
from itertools import groupby

from handrail.dialects.blocks import is_signed
from handrail.dialects.history import History
from handrail.dialects.view import Part, mapping, sequence
from handrail.jsonio import Json


class MessagesHistory(History):
    system_field = "system"

    def pieces(self, parts: Sequence[Part]) -> list[Part]:
        pieces = []
        for part in parts:
            if part.role != "tool" or len(part.value["content"]) == 1:
                pieces.append(part)
                continue
            for is_result, group in groupby(part.value["content"], _is_result):
                blocks = list(group)
                contents = [[block] for block in blocks] if is_result else [blocks]
                role = part.role if is_result else "user"
                pieces += (Part(part.path, role, {**part.value, "content": each}) for each in contents)
        return pieces

    def joined(self, pieces: Sequence[Part]) -> Json:
        messages: list[Json] = []
        path = None
        for piece in pieces:
            if piece.path and piece.path == path and all(map(_has_blocks, (messages[-1], piece.value))):
                messages[-1] = {**messages[-1], "content": messages[-1]["content"] + piece.value["content"]}
            elif piece.value.get("content"):  # No message may be empty.
                messages.append(piece.value)
                path = piece.path
        return messages

    def reworded(self, piece: Part, text: str) -> Json:
        if piece.role != "tool":
            return super().reworded(piece, text)
        return {**piece.value, "content": [{**piece.value["content"][0], "content": text}]}

    def unbound(self, piece: Part) -> Json:
        blocks = sequence(piece.value.get("content"))
        kept = [block for block in blocks if not is_signed(block) or block["type"] == "compaction"]
        return {**piece.value, "content": kept} if len(kept) < len(blocks) else piece.value

    def is_compaction(self, piece: Part) -> bool:
        return any(mapping(block).get("type") == "compaction" for block in sequence(piece.value.get("content")))


def _is_result(block: Json) -> bool:
    return mapping(block).get("type") == "tool_result"


def _has_blocks(message: Json) -> bool:
    return isinstance(message.get("content"), list)
