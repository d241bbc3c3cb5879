"""A Messages conversation. One message there can hold several tool results, and each is a piece of its own."""

from collections.abc import Sequence
from itertools import groupby

from handrail.dialects.blocks import is_signed
from handrail.dialects.history import History
from handrail.dialects.parts import Part, mapping, sequence
from handrail.jsonio import Json


class MessagesHistory(History):
    system_field = "system"
    system_follows_user = True

    def pieces(self, parts: Sequence[Part]) -> list[Part]:
        pieces = []
        for part in parts:
            if part.role != "tool" or not has_results(part.value):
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
        for (path, has_blocks), group in groupby(pieces, lambda piece: (piece.path, _has_blocks(piece.value))):
            values = [piece.value for piece in group]
            if path and has_blocks and len(values) > 1:
                values = [{**values[0], "content": [block for value in values for block in value["content"]]}]
            messages += (value for value in values if value.get("content"))  # No message may be empty.
        return messages

    def reworded(self, piece: Part, text: str) -> Json:
        if piece.role != "tool" or not has_results(piece.value):
            return super().reworded(piece, text)
        return {**piece.value, "content": [{**piece.value["content"][0], "content": text}]}

    def without_signed_reasoning(self, piece: Part) -> Json:
        blocks = sequence(piece.value.get("content"))
        kept = [block for block in blocks if not is_signed(block) or block["type"] == "compaction"]
        return {**piece.value, "content": kept} if len(kept) < len(blocks) else piece.value

    def is_compaction(self, piece: Part) -> bool:
        return any(mapping(block).get("type") == "compaction" for block in sequence(piece.value.get("content")))


def _is_result(block: Json) -> bool:
    return mapping(block).get("type") == "tool_result"


def has_results(message: Json) -> bool:
    return any(map(_is_result, sequence(message.get("content"))))


def _has_blocks(message: Json) -> bool:
    return isinstance(message.get("content"), list)
