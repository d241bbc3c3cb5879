"""Anthropic's cache marks, in a Messages request or in a Chat request that will be translated to one."""

from collections.abc import Iterator
from typing import NamedTuple

from handrail.dialects.blocks import THINKING_TYPES
from handrail.dialects.parts import ROLES, mapping, sequence
from handrail.jsonio import Json, Path

_MAX_MARKS = 4
_MARK = "cache_control"
_MARKED_LISTS = ("tools", "messages", "input", "content", "output", "tool_calls")


class _Location(NamedTuple):
    path: Path
    block: Json
    section: int  # Tools are -2, the system prompt -1, and each message has its index.


def cache_marks(body: dict[str, Json], ttl: str) -> dict[Path, Json]:
    """The edits that mark the ends of the conversation, the system prompt, the tools and the previous request."""
    locations = list(_locations(body))
    existing = [(at, mark) for at, location in enumerate(locations) for mark in _marks_in(location.block)]
    ends = {location.section: at for at, location in enumerate(locations) if _takes_a_mark(location.block)}
    if body.get(_MARK) and ends:  # The provider puts this one on the last block.
        existing.append((max(ends.values()), body[_MARK]))
    marked = {locations[at].section for at, _ in existing}
    messages = body["messages"]
    # The provider looks back only 20 blocks from a mark, and one turn can add more.
    replied = next((at for at in reversed(range(len(messages))) if messages[at]["role"] == "assistant"), 0)
    wanted = dict.fromkeys((len(messages) - 1, -1, -2, replied - 1))
    chosen = [ends[section] for section in wanted if section in ends and section not in marked]
    room = max(0, _MAX_MARKS - len(existing))
    return {locations[at].path: _marked(locations[at], _ttl_at(at, existing, ttl)) for at in chosen[:room]}


def marked_paths(holder: Json, path: Path = ()) -> Iterator[Path]:
    """Where the marks are, in a request in any dialect. A schema's field of that name is no mark."""
    for key, value in mapping(holder).items():
        if key == _MARK:
            yield (*path, key)
        elif key == "function":
            yield from marked_paths(value, (*path, key))
        elif key in _MARKED_LISTS:
            for at, each in enumerate(sequence(value)):
                yield from marked_paths(each, (*path, key, at))


def _locations(body: dict[str, Json]) -> Iterator[_Location]:
    """Every tool and content block, in the order in which the provider reads them."""
    yield from (_Location(("tools", at), tool, -2) for at, tool in enumerate(sequence(body.get("tools"))))
    yield from _content_blocks(("system",), body.get("system"), -1)
    leading = True
    for at, message in enumerate(body["messages"]):
        leading = leading and ROLES.get(message["role"]) == "system"
        yield from _content_blocks(("messages", at, "content"), message.get("content"), -1 if leading else at)


def _content_blocks(path: Path, content: Json, section: int) -> Iterator[_Location]:
    if isinstance(content, str):
        yield _Location(path, content, section)
    yield from (_Location((*path, at), block, section) for at, block in enumerate(sequence(content)))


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
    return not (blank or block.get("type") in THINKING_TYPES or block.get("defer_loading"))


def _ttl_at(at: int, existing: list[tuple[int, Json]], ttl: str) -> str:
    """The lifetime for a new mark at `at`. The provider refuses a longer lifetime after a shorter one."""
    lasting = [(index, mapping(mark).get("ttl") == "1h") for index, mark in existing]
    if any(is_long for index, is_long in lasting if index > at):
        return "1h"
    return "5m" if any(not is_long for index, is_long in lasting if index < at) else ttl


def _marked(location: _Location, ttl: str) -> Json:
    mark = {_MARK: {"type": "ephemeral"} | ({"ttl": ttl} if ttl != "5m" else {})}
    if isinstance(location.block, dict):
        return {**location.block, **mark}
    block = {"type": "text", "text": location.block, **mark}
    return block if isinstance(location.path[-1], int) else [block]
