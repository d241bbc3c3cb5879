"""Errors in Anthropic's shape."""

from handrail import jsonio
from handrail.jsonio import Json

_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def anthropic_error(status: int, fields: dict[str, Json]) -> bytes:
    """The body of an error with these fields. Unless they give a type, it has Anthropic's for the status."""
    kind = _TYPES.get(status, "invalid_request_error" if 400 <= status < 500 else "api_error")
    return jsonio.dumps({"type": "error", "error": {"type": kind, **fields}})
