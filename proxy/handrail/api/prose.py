"""Messages as plain text, for a helper model to read."""

from collections.abc import Iterator

from handrail.api.masking import TextEdit
from handrail.dialects.parts import Message

_SPEAKERS = {"user": "User", "assistant": "Assistant", "tool": "Tool result"}


def lines_of(message: Message, mask: TextEdit, most: int | None = None) -> Iterator[str]:
    """A message's text and calls as lines, each masked and then cut down to `most` characters."""
    if message.text.strip() and message.role in _SPEAKERS:
        yield f"{_SPEAKERS[message.role]}: {clipped(mask(message.text), most)}"
    for call in message.tool_calls:
        yield f"Assistant called {call.name} with {clipped(mask(call.arguments), most)}"


def clipped(text: str, most: int | None) -> str:
    return text if most is None or len(text) <= most else f"{text[: most // 2]} […] {text[len(text) - most // 2 :]}"
