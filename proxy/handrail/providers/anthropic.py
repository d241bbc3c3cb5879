"""Anthropic's own API, and what the clouds that serve Claude share with it."""

from handrail import jsonio
from handrail.providers.base import Provider

VERSION = "2023-06-01"

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    408: "timeout_error",
    413: "request_too_large",
    424: "api_error",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
    529: "overloaded_error",
}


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
    """An error as Anthropic would send it with this status."""
    kind = _ERROR_TYPES.get(status, "invalid_request_error" if 400 <= status < 500 else "api_error")
    return jsonio.dumps({"type": "error", "error": {"type": kind, "message": message}})
