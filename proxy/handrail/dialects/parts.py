"""A request, as every dialect shows it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from handrail import jsonio
from handrail.frozen import Frozen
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


class Part(Frozen):
    """A message, or a field of the body that is not one (`other`). Each is scanned once, and cached."""

    path: Path
    role: Role
    value: Json


class Slot(Frozen):
    """A text within a part. A `tree` is any JSON value, shown as text so that its keys are scanned too."""

    path: Path
    role: Role
    text: str
    form: Literal["text", "json", "tree"] = "text"
    signed_block: Path | None = None  # This block cannot be edited, only dropped whole.


class ToolUse(NamedTuple):
    """A tool call in a message."""

    id: str
    name: str
    arguments: str  # JSON, if the model wrote it well.


class Origin(NamedTuple):
    piece: Part
    text: str


@dataclass(frozen=True, slots=True)
class Message:
    """One message, whatever the API. Attachments and reasoning are not shown, and stay with it."""

    role: Role
    text: str
    tool_calls: Sequence[ToolUse] = ()
    answers: Sequence[str] = ()  # The ids of the calls whose results it holds.
    origin: Origin | None = field(default=None, repr=False, compare=False)

    def with_text(self, text: str) -> "Message":
        return replace(self, text=text)


def tree_slot(path: Path, role: Role, value: Json) -> Slot:
    return Slot(path, role, jsonio.dumps(value).decode(), "tree")


# Ids, type tags and sealed bytes: what no guard may alter, wherever a dialect's structure holds it.
OPAQUE = frozenset(
    {"id", "tool_call_id", "tool_use_id", "call_id", "file_id", "container_id", "approval_request_id", "role", "type"}
    | {"signature", "thought_signature", "encrypted_content", "encrypted_index", "encrypted_stdout"}
)


_LONG_NUMBER = 10**6
_SEALED_KEY = re.compile("signature|^encrypted_|^(?:file_)?data$")
_BASE64_URL = re.compile(r"data:[^,]{0,256};base64,")
_ID = re.compile(r"(?:[A-Za-z][\w-]*)?", re.ASCII)
_ENCODED = re.compile(r"(?=.*[A-Za-z])[\w+/=-]{16,}", re.ASCII)


_PART_TYPE = re.compile(
    r"(?:input_|output_)?(?:text|image|audio|video|file)(?:_url|_embeds)?"
    r"|refusal|document|search_result|tool_reference|browser_state|computer_screenshot"
)
# vLLM's parts and a shell's output have no type.
_PART_KEYS = re.compile(r"text|(?:input_)?(?:image|audio|video)(?:_url|_embeds)?|uuid|stdout|stderr|outcome|created_by")


def is_base64_url(text: str) -> bool:
    """Whether it is a data URL in base64. Any other can be read as it stands, and is scanned as text."""
    return _BASE64_URL.match(text) is not None


def starts_as_base64(text: str) -> bool:
    return _ENCODED.fullmatch(text[:60]) is not None  # No encoder wraps sooner.


def is_data(item: Json) -> bool:
    """Whether an item of a tool's result is the tool's own data, in which `id` or `type` is a field like any other."""
    if not isinstance(item, dict):
        return False
    if "type" in item:
        return not (_PART_TYPE.fullmatch(string(item["type"])) and _ID.fullmatch(str(item.get("id") or "")))
    return not all(map(_PART_KEYS.fullmatch, item))


def unknown_slots(value: Json, path: Path, role: Role) -> list[Slot]:
    """The slots in a structure that we do not know. Even its ids, keys and numbers may be personal data."""
    if isinstance(value, str):
        return [Slot(path, role, value)]
    if not isinstance(value, dict | list):
        return [tree_slot(path, role, value)] if type(value) is int and abs(value) >= _LONG_NUMBER else []
    if not _holds_sealed(value):
        return [tree_slot(path, role, value)]
    inner = ((key, item) for key, item in _items(value) if not _is_sealed(key, item))
    return [slot for key, item in inner for slot in unknown_slots(item, (*path, key), role)]


def _holds_sealed(value: Json) -> bool:
    return any(
        _is_sealed(key, item) or (isinstance(item, dict | list) and _holds_sealed(item)) for key, item in _items(value)
    )


def _is_sealed(key: str | int, value: Json) -> bool:
    if not isinstance(key, str):
        return False
    if key.endswith(("url", "data")) and is_base64_url(string(value)):
        return True
    if not _SEALED_KEY.search(key):
        return False
    return all(_ENCODED.fullmatch(string(each)[:256]) for each in sequence(value) or [value])


def _items(value: Json) -> Iterable[tuple[str | int, Json]]:
    return value.items() if isinstance(value, dict) else enumerate(value)


def strings(value: Json, path: Path) -> Iterator[tuple[Path, str]]:
    """Every string in a structure that we do not know, so that an unknown field is guarded like any other."""
    if isinstance(value, str):
        if value:
            yield path, value
    elif isinstance(value, dict | list):
        for key, item in _items(value):
            if key not in OPAQUE:
                yield from strings(item, (*path, key))


def string(value: Json) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def sequence(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def as_items(given: Json) -> list[Json]:
    """A request's history as a list. Responses also takes a bare text, which is one message of the user's."""
    return [{"role": "user", "content": given}] if isinstance(given, str) else sequence(given)
