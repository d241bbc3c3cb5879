"""The signatures of Claude's thinking, in a request's history and in a reply."""

from collections.abc import Iterator

from handrail.dialects.chat.reader import REASONING_BLOCKS
from handrail.dialects.events import Batch
from handrail.dialects.parts import mapping, sequence, string
from handrail.jsonio import Json


def signatures_in(holder: Json) -> Iterator[str]:
    """Those of a block, a message or a frame's data, in Messages or in Chat."""
    for fields in map(mapping, sequence(holder) or [holder]):
        if signature := string(fields.get("data" if fields.get("type") == "redacted_thinking" else "signature")):
            yield signature
        for key in ("content", "content_block", "delta", "choices", "message", *REASONING_BLOCKS):
            if isinstance(fields.get(key), dict | list):
                yield from signatures_in(fields[key])


def signatures_of_reply(batch: Batch) -> list[str]:
    found: list[str] = []
    last = None
    for event in batch:
        if (frame := event.frame) and frame is not last:
            last = frame
            if b'"signature"' in frame.raw or b"redacted_thinking" in frame.raw:
                found += signatures_in(frame.data)
    return found
