"""Where text and media sit in a request made of typed blocks, as those of Responses and Messages are.

The walk knows what to skip, not what to read, so a type of block that is new to us is still guarded.
"""

import re
from collections.abc import Callable, Iterator

from handrail.dialects.parts import (
    OPAQUE,
    Role,
    Slot,
    is_base64_url,
    is_data,
    mapping,
    sequence,
    string,
    tree_slot,
    unknown_slots,
)
from handrail.jsonio import Json, Path

THINKING_TYPES = ("thinking", "redacted_thinking")
SIGNED_TYPES = (*THINKING_TYPES, "compaction")
TOOL_NAMES = frozenset({"name", "namespace", "server_label", "server_name"})

_ACTIONS = frozenset({"action", "actions", "operation"})

_NOT_TEXT = OPAQUE | {"cache_control", "file_data", "fingerprint"}
_MORE_BLOCKS = frozenset({"content", "source", "output", "summary"})
_CLIENTS_RESULTS = ("tool_result", "mcp_tool_result")
_TAG = re.compile("[a-z_]*")
_CIPHERTEXT = re.compile(r"[\w+/=-]{100,}", re.ASCII)
_ENCODED_IN = {"base64": "data", "redacted_thinking": "data", "image_generation_call": "result"}
# Fields that are not scanned: the provider logs in to the MCP server with them.
_CREDENTIALS = frozenset({"authorization", "authorization_token", "headers"})


def is_call(kind: str) -> bool:
    return kind.endswith(("_call", "tool_use")) or kind == "mcp_approval_request"


def is_signed(block: Json) -> bool:
    fields = mapping(block)
    kind = fields.get("type")
    return kind in SIGNED_TYPES and (kind != "thinking" or bool(fields.get("signature")))


def is_readable(block: dict[str, Json]) -> bool:
    """Whether it is an `encrypted_content` block with plain text in it, as Codex sends one agent's words to another."""
    text = block.get("encrypted_content")
    return block.get("type") == "encrypted_content" and isinstance(text, str) and not _CIPHERTEXT.fullmatch(text)


def add_slots(slots: list[Slot], value: Json, path: Path, role: Role, signed: Path | None = None) -> None:
    if isinstance(value, list):
        for index, item in enumerate(value):
            add_slots(slots, item, (*path, index), role, signed)
    elif isinstance(value, str):
        slots.append(Slot(path, role, value, "text", signed))
    elif isinstance(value, dict):
        kind = string(value.get("type"))
        if kind == "encrypted_content" and is_readable(value):
            slots.append(Slot((*path, kind), role, value[kind]))
        role = "tool" if kind.endswith("tool_result") else role
        signed = signed or (path if kind in SIGNED_TYPES and is_signed(value) else None)
        call, encoded = is_call(kind), _ENCODED_IN.get(kind)
        for key, item in value.items():
            if not item or key in _NOT_TEXT or key == encoded or (call and key in TOOL_NAMES):
                continue
            if not isinstance(item, str):
                if key in _ACTIONS:
                    _add_items(slots, item, (*path, key), role, _has_own_keys)
                elif key == "output" or (key == "content" and kind in _CLIENTS_RESULTS):
                    _add_items(slots, item, (*path, key), role, is_data)
                elif key in _MORE_BLOCKS:
                    add_slots(slots, item, (*path, key), role, signed)
                elif key in ("arguments", "input"):  # All of it is the model's own, whatever its keys are called.
                    slots.append(tree_slot((*path, key), role, item))
                else:
                    slots += (each._replace(signed_block=signed) for each in unknown_slots(item, (*path, key), role))
            elif not (key.endswith("url") and is_base64_url(item)):
                slots.append(Slot((*path, key), role, item, "json" if key == "arguments" else "text", signed))


def _add_items(slots: list[Slot], value: Json, path: Path, role: Role, is_own: Callable[[Json], bool]) -> None:
    """Adds the slots of a call's input or a result, in which the user's own data may stand beside blocks."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            _add_items(slots, item, (*path, index), role, is_own)
    elif is_own(value) or not isinstance(value, dict):
        slots += unknown_slots(value, path, role)
    else:
        add_slots(slots, value, path, role)


def _has_own_keys(action: Json) -> bool:
    """Whether an action has fields that a walk of blocks would take for the protocol's."""
    fields = mapping(action).items()
    return any(key in _MORE_BLOCKS or (key in _NOT_TEXT and not _is_tag(key, value)) for key, value in fields)


def _is_tag(key: str, value: Json) -> bool:
    return key == "type" and isinstance(value, str) and _TAG.fullmatch(value) is not None


def is_input(path: Path, key: str, value: Json) -> bool:
    """Whether a field of the object at `path` belongs to a call's input, even if the protocol uses its key too."""
    return "arguments" in path or "env" in path or not (_ACTIONS.isdisjoint(path) or _is_tag(key, value))


def tool_slots(tools: Json) -> list[Slot]:
    """The slots in a list of tools or of MCP servers."""
    if not any(_is_mcp(tool) for tool in sequence(tools)):
        return [tree_slot((), "other", tools)]
    slots = []
    for index, tool in enumerate(tools):
        fields = {(key,): tool[key] for key in tool if key not in _CREDENTIALS} if _is_mcp(tool) else {(): tool}
        slots += [tree_slot((index, *path), "other", value) for path, value in fields.items()]
    return slots


def _is_mcp(tool: Json) -> bool:
    return mapping(tool).get("type") in ("mcp", "url")


def find_blocks(value: Json, path: Path, wanted: Callable[[Json], bool]) -> Iterator[tuple[Path, dict[str, Json]]]:
    if isinstance(value, dict) and wanted(value):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in ("arguments", "input", "parameters", "input_schema"):
                yield from find_blocks(item, (*path, key), wanted)


def text_of(content: Json, separator: str) -> str:
    if isinstance(content, str):
        return content
    texts = (string(item) or string(mapping(item).get("text")) for item in sequence(content))
    return separator.join(text for text in texts if text)
