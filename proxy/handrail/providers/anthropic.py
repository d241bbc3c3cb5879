"""Anthropic's own API, and what the clouds that serve Claude share with it."""

from handrail.dialects.messages.errors import anthropic_error
from handrail.providers.base import Provider

VERSION = "2023-06-01"

_ANTHROPIC_STATUSES = {408: 504, 424: 500, 503: 529}  # What it answers where a cloud answers with another.


class Anthropic(Provider):
    speaks = ("messages",)
    can_speak = ("messages", "chat")
    has_other_routes = False

    def key_headers(self, api_key: str) -> dict[str, str]:
        return {"x-api-key": api_key}

    def client_headers(self, headers: dict[str, str]) -> dict[str, str]:
        if "anthropic-version" not in headers:  # The client is one of OpenAI's.
            headers["anthropic-version"] = VERSION
            if "authorization" in headers and "x-api-key" not in headers:
                headers["x-api-key"] = headers.pop("authorization").partition(" ")[2]
        return headers


def error_body(status: int, message: str) -> bytes:
    """A cloud's error, as Anthropic would send it."""
    return anthropic_error(_ANTHROPIC_STATUSES.get(status, status), {"message": message})
