"""A request, as every dialect shows it."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from handrail import jsonio
from handrail.jsonio import Json, Path

Role = Literal["system", "user", "assistant", "tool", "other"]

# A role that we do not know is guarded as a user's.
ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


class Part(NamedTuple):
    """A message, or a field of the body that is not one (`other`). Each is scanned once, and cached."""

    path: Path
    role: Role
    value: Json


class Slot(NamedTuple):
    """A text within a part. A `tree` is any JSON value, shown as text so that its keys are scanned too."""

    path: Path
    role: Role
    text: str
    form: Literal["text", "json", "tree"] = "text"
    signed_block: Path | None = None  # This block cannot be edited, only dropped whole.


class ToolUse(NamedTuple):
    id: str
    name: str
    arguments: str


class Message(NamedTuple):
    role: Role
    text: str
    tool_calls: Sequence[ToolUse] = ()
    answers: Sequence[str] = ()  # The ids of the calls whose results it holds.


def tree_slot(path: Path, role: Role, value: Json) -> Slot:
    return Slot(path, role, jsonio.dumps(value).decode(), "tree")


# Ids, type tags and sealed bytes: what no guard may alter, wherever a dialect's structure holds it.
OPAQUE = frozenset(
    {"id", "tool_call_id", "tool_use_id", "call_id", "file_id", "container_id", "approval_request_id", "role", "type"}
    | {"signature", "thought_signature", "encrypted_content", "encrypted_index", "encrypted_stdout"}
)


def strings(value: Json, path: Path) -> Iterator[tuple[Path, str]]:
    """Every string in a structure that we do not know, so that an unknown field is guarded like any other."""
    if isinstance(value, str):
        if value:
            yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in OPAQUE:
                yield from strings(item, (*path, key))


def string(value: Json) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def sequence(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []
