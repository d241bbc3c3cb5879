"""Takes a request's conversation apart into messages, and puts an edited one together.

A piece is a Part that holds one message as stages see it. The defaults suit a list of `{"role", "content"}`.
"""

from collections.abc import Sequence
from typing import Literal

from handrail.dialects.parts import ROLES, Part, Role, mapping, sequence, string
from handrail.jsonio import REMOVE, Json, Path

Position = Literal["append", "prepend", "replace"]

_TEXT_TYPES = ("text", "input_text", "output_text")


class History:
    field = "messages"
    system_field = ""  # Empty where the system prompt is a message.
    system_follows_user = False  # A later system message must come after a user's, and before an assistant's or none.

    def pieces(self, parts: Sequence[Part]) -> list[Part]:
        return list(parts)

    def joined(self, pieces: Sequence[Part]) -> Json:
        """The new value of `field`."""
        return [piece.value for piece in pieces]

    def new(self, role: Role, text: str) -> Json:
        return {"role": role, "content": text}

    def reworded(self, piece: Part, text: str) -> Json:
        """The message with `text` for its text. Calls and attachments stay, but a tool's result is replaced whole."""
        content = None if piece.role == "tool" else piece.value.get("content")
        return {**piece.value, "content": with_text(content, text, "text")}

    def withheld(self, piece: Part, note: str) -> Json:
        """The message with `note` for its text, and without a user's attachments."""
        if piece.role == "user" and (blocks := sequence(mapping(piece.value).get("content"))):
            piece = piece._replace(value={**piece.value, "content": list(filter(_is_text, blocks))})
        return self.reworded(piece, note)

    def without_signed_reasoning(self, piece: Part) -> Json:
        """The message without signed reasoning, which its provider refuses once earlier messages have changed."""
        return piece.value

    def is_compaction(self, piece: Part) -> bool:
        """Whether the piece is the provider's summary of everything before it."""
        return False

    def with_system(self, body: dict[str, Json], text: str, position: Position) -> dict[Path, Json]:
        items = sequence(body.get(self.field))
        others = [item for item in items if not _is_system(item)]
        if self.system_field:
            key = self.system_field
            if position != "replace":
                return {(key,): _extended(body.get(key), text, position)}
            return {(key,): text or REMOVE} | ({(self.field,): others} if len(others) < len(items) else {})
        leading = next((at for at, item in enumerate(items) if not _is_system(item)), len(items))
        if position == "replace" or not leading:
            own = [self.new("system", text)] if text else []
            return {(self.field,): own + (others if position == "replace" else items)}
        # Some chat templates take only one system message.
        at = leading - 1 if position == "append" else 0
        return {(self.field, at, "content"): _extended(items[at].get("content"), text, position)}


class ChatHistory(History):
    def without_signed_reasoning(self, piece: Part) -> Json:
        message = piece.value
        return {key: message[key] for key in message if key != "thinking_blocks"}


class Prompts(History):
    """The history of a route whose input is plain texts."""

    def __init__(self, field: str) -> None:
        self.field = field

    def joined(self, pieces: Sequence[Part]) -> Json:
        return pieces[0].value if len(pieces) == 1 and len(pieces[0].path) < 2 else super().joined(pieces)

    def new(self, role: Role, text: str) -> Json:
        return text

    def reworded(self, piece: Part, text: str) -> Json:
        return text

    def with_system(self, body: dict[str, Json], text: str, position: Position) -> dict[Path, Json]:
        return {}


def with_text(content: Json, text: str, text_type: str) -> Json:
    """`content` with all its texts replaced by `text`, in the place of the first."""
    if not isinstance(content, list):
        return text
    texts = [at for at, block in enumerate(content) if _is_text(block)]
    marks = {key: mark for at in texts for key, mark in mapping(content[at]).items() if key == "cache_control"}
    others = [block for block in content if not _is_text(block)]
    calls = (at for at, block in enumerate(content) if mapping(block).get("type") == "tool_use")
    place = texts[0] if texts else next(calls, len(content))
    return [*others[:place], *([{"type": text_type, "text": text, **marks}] if text else []), *others[place:]] or ""


def _is_text(block: Json) -> bool:
    return isinstance(block, str) or mapping(block).get("type") in _TEXT_TYPES


def _is_system(item: Json) -> bool:
    return ROLES.get(string(item.get("role"))) == "system"


def _extended(content: Json, text: str, position: Position) -> Json:
    if isinstance(content, list):
        block = {"type": "text", "text": text}
        return [*content, block] if position == "append" else [block, *content]
    texts = (string(content), text) if position == "append" else (text, string(content))
    return "\n\n".join(filter(None, texts))
