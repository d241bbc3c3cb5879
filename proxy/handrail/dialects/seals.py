"""Sealed state: signatures, encrypted reasoning and stored items, which only the upstream that made them accepts.

Each piece is known by its token: the text that is the same in the reply and in every later request.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from handrail.dialects.events import Batch, Channel, Close, Finish, Text
from handrail.dialects.parts import mapping, sequence, string
from handrail.jsonio import Json, Path

OWN_PREFIX = "handrail1."  # Of the tokens in which we wrap state for a client of another dialect.

_HOLDERS = (
    *("choices", "message", "delta", "tool_calls", "extra_content", "google", "thinking_blocks", "reasoning_details"),
    *("content", "content_block", "response", "output", "item"),
)
_MAY_HAVE_TOKEN = re.compile(b'signature"|redacted_thinking|encrypted|"reasoning"').search


class Seal(NamedTuple):
    """Sealed state in a request's history."""

    token: str
    path: Path  # Removing this removes the state.
    is_signed: bool = True


def is_ours(token: str) -> bool:
    return token.startswith(OWN_PREFIX)


def token_of(fields: dict[str, Json]) -> str:
    """The token of a block, an item or a part of a call. It is empty if that has none."""
    kind = fields.get("type")
    if kind in ("reasoning", "compaction"):
        return string(fields.get("encrypted_content") or fields.get("id"))
    if kind in ("redacted_thinking", "reasoning.encrypted"):
        return string(fields.get("data"))
    return string(fields.get("signature") or fields.get("thought_signature"))


def unsigned_token(thinking: str) -> str:
    """The token of thinking with no signature, which Anthropic refuses and its maker may need."""
    return f"thinking:{thinking}"


def tokens_in(holder: Json) -> Iterator[str]:
    for fields in map(mapping, sequence(holder) or [holder]):
        if token := token_of(fields):
            yield token
        for key in _HOLDERS:
            if isinstance(fields.get(key), dict | list):
                yield from tokens_in(fields[key])


class ReplyTokens:
    """Collects the tokens of one reply. If it `is_stored`, its own id and those of its items are tokens too."""

    def __init__(self, *, is_stored: bool) -> None:
        self._is_stored = is_stored
        self._thinking: dict[Channel, list[str]] = {}
        self._found: dict[str, None] = {}

    def add(self, batch: Batch) -> None:
        found: list[str] = []
        last = None
        for event in batch:
            if (frame := event.frame) is None or frame.is_only_text:
                continue
            if type(event) is Text and event.channel.kind == "thinking":
                self._thinking.setdefault(event.channel, []).append(event.text)
            elif type(event) is Close and event.channel in self._thinking and not event.channel.signed:
                found.append(unsigned_token("".join(self._thinking.pop(event.channel))))
            elif type(event) is Finish and event.names and self._is_stored:
                items = sequence(frame.data.get("response", frame.data).get("output"))
                found += (*event.names, *(string(item.get("id")) for item in items))
            if frame is not last and _MAY_HAVE_TOKEN(frame.raw):
                found += tokens_in(frame.data)
            last = frame
        self._found |= dict.fromkeys(filter(None, found))

    def take(self) -> list[str]:
        found, self._found = list(self._found), {}
        return found
