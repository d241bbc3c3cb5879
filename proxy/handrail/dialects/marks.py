"""Anthropic's cache marks, in a Messages request or in a Chat request that will be translated to one."""

from collections.abc import Iterator
from typing import NamedTuple

from handrail.dialects.parts import ROLES, mapping, sequence
from handrail.jsonio import Json, Path

_MOST = 4
_MARK = "cache_control"
_UNMARKABLE = ("thinking", "redacted_thinking")


class _Place(NamedTuple):
    path: Path
    block: Json
    section: int  # Tools are -2, the system prompt -1, and each message has its index.


def cache_marks(body: dict[str, Json], ttl: str) -> dict[Path, Json]:
    """The edits that mark the ends of the conversation, the system prompt, the tools and the previous request."""
    places = list(_places(body))
    own = [(at, mark) for at, place in enumerate(places) for mark in _marks_in(place.block)]
    ends = {place.section: at for at, place in enumerate(places) if _takes_a_mark(place.block)}
    if body.get(_MARK) and ends:  # The provider puts this one on the last block.
        own.append((max(ends.values()), body[_MARK]))
    marked = {places[at].section for at, _ in own}
    messages = body["messages"]
    # The provider looks back only 20 blocks from a mark, and one turn can add more.
    replied = next((at for at in reversed(range(len(messages))) if messages[at]["role"] == "assistant"), 0)
    wanted = dict.fromkeys((len(messages) - 1, -1, -2, replied - 1))
    chosen = [ends[section] for section in wanted if section in ends and section not in marked]
    return {places[at].path: _marked(places[at], _ttl_at(at, own, ttl)) for at in chosen[: max(0, _MOST - len(own))]}


def _places(body: dict[str, Json]) -> Iterator[_Place]:
    """In the order in which the provider reads them."""
    yield from (_Place(("tools", at), tool, -2) for at, tool in enumerate(sequence(body.get("tools"))))
    yield from _blocks(("system",), body.get("system"), -1)
    leading = True
    for at, message in enumerate(body["messages"]):
        leading = leading and ROLES.get(message["role"]) == "system"
        yield from _blocks(("messages", at, "content"), message.get("content"), -1 if leading else at)


def _blocks(path: Path, content: Json, section: int) -> Iterator[_Place]:
    if isinstance(content, str):
        yield _Place(path, content, section)
    yield from (_Place((*path, at), block, section) for at, block in enumerate(sequence(content)))


def _marks_in(block: Json) -> Iterator[Json]:
    fields = mapping(block)
    if fields.get(_MARK):
        yield fields[_MARK]
    for inner in (*sequence(fields.get("content")), *sequence(mapping(fields.get("source")).get("content"))):
        yield from _marks_in(inner)


def _takes_a_mark(block: Json) -> bool:
    if not isinstance(block, dict):
        return isinstance(block, str) and bool(block.strip())
    blank = block.get("type") == "text" and not _takes_a_mark(block.get("text"))
    return not (blank or block.get("type") in _UNMARKABLE or block.get("defer_loading"))


def _ttl_at(at: int, own: list[tuple[int, Json]], ttl: str) -> str:
    """A longer lifetime may not follow a shorter one."""
    lasting = [(place, mapping(mark).get("ttl") == "1h") for place, mark in own]
    if any(is_long for place, is_long in lasting if place > at):
        return "1h"
    return "5m" if any(not is_long for place, is_long in lasting if place < at) else ttl


def _marked(place: _Place, ttl: str) -> Json:
    mark = {_MARK: {"type": "ephemeral"} | ({"ttl": ttl} if ttl != "5m" else {})}
    if isinstance(place.block, dict):
        return {**place.block, **mark}
    block = {"type": "text", "text": place.block, **mark}
    return block if isinstance(place.path[-1], int) else [block]
