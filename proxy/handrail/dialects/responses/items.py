"""What an item is, in a request or in a reply."""

import re

from handrail.dialects.parts import mapping, string
from handrail.jsonio import Json

# A screenshot can only be replaced by a picture. This one is a single pixel.
_BLANK_PICTURE = "data:image/gif;base64,R0lGODlhAQABAIAAAP///wAAACwAAAAAAQABAAACAkQBADs="

WITH_OPTIONAL_ID = ("message", "function_call", "custom_tool_call")
_TRANSLATED_ID = re.compile(r"[a-z]+_tr1([0-9a-f]{32})\d*")
_CLIENT_CALLS = (
    *("function_call", "custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call", "computer_call"),
    "mcp_approval_request",
)


def blank_screenshot() -> dict[str, Json]:
    return {"type": "computer_screenshot", "image_url": _BLANK_PICTURE}


def is_client_call(item: dict[str, Json]) -> bool:
    """Whether the client runs this call. A hosted tool's call has already run at the provider."""
    in_container = mapping(item.get("environment")).get("type") == "container_reference"
    is_call = string(item.get("type")).endswith("_call")
    return (item.get("type") in _CLIENT_CALLS and not in_container) or (is_call and item.get("execution") == "client")


def is_reference(item: dict[str, Json]) -> bool:
    return "id" in item and (item.get("type") or item.get("role")) in (None, "item_reference")


def tool_name(item: dict[str, Json]) -> str:
    return string(item.get("name")) or string(item.get("type")).removesuffix("_call")


def compaction_token(item: dict[str, Json]) -> str | None:
    """The encrypted content that identifies a compaction item, since clients strip its id."""
    return (string(item.get("encrypted_content")) or None) if item.get("type") == "compaction" else None


def new_item_id(prefix: str, response_key: str, index: int | None = None) -> str:
    """The id of a translated response, or of an item of it. Each leads to the stored response."""
    return f"{prefix}_tr1{response_key}{'' if index is None else index}"


def response_key_in(id: str) -> str | None:
    return match[1] if (match := _TRANSLATED_ID.fullmatch(id)) else None
