"""A Responses conversation. One reply is several items, so its piece has a list for its value."""

from collections.abc import Sequence
from itertools import groupby

from handrail.dialects.history import History, with_text
from handrail.dialects.parts import Part, mapping, sequence
from handrail.dialects.responses.items import blank_screenshot, is_client_call
from handrail.jsonio import Json


class ResponsesHistory(History):
    field = "input"
    system_field = "instructions"

    def pieces(self, parts: Sequence[Part]) -> list[Part]:
        pieces = []
        for is_reply, group in groupby(parts, lambda part: part.role == "assistant" and not self.is_compaction(part)):
            items = list(group)
            if is_reply:
                pieces.append(Part(items[0].path, "assistant", [item.value for item in items]))
            else:
                pieces += (item._replace(role="other") if item.role == "assistant" else item for item in items)
        return pieces

    def joined(self, pieces: Sequence[Part]) -> Json:
        values = (self.new("user", piece.value) if isinstance(piece.value, str) else piece.value for piece in pieces)
        return [item for value in values for item in sequence(value) or [value]]

    def reworded(self, piece: Part, text: str) -> Json:
        item = piece.value
        if isinstance(item, str):
            return text
        if piece.role == "tool":
            return {**item, "output": _output(item, text)} if "output" in item else item
        if piece.role != "assistant":
            return {**item, "content": with_text(item.get("content"), text, "input_text")} if "role" in item else item
        others = [each for each in item if "role" not in each]
        at = next((at for at, each in enumerate(item) if "role" in each or is_client_call(each)), len(item))
        # Its id stays, since a reasoning item asks for the one that followed it.
        message = next((each for each in item if "role" in each), {"role": "assistant"})
        content = with_text(message.get("content"), text, "output_text")
        return [*others[:at], {**message, "content": content}, *others[at:]]

    def is_compaction(self, piece: Part) -> bool:
        return mapping(piece.value).get("type") == "compaction"


def _output(item: Json, text: str) -> Json:
    kind = item.get("type")
    if kind == "shell_call_output":
        commands = enumerate(map(mapping, sequence(item["output"])))
        return [{**each, "stdout": "" if at else text, "stderr": ""} for at, each in commands]
    return blank_screenshot() if kind == "computer_call_output" else text
