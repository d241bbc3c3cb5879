"""An upstream's error in the shape of the client's dialect. Its wording stays, as agents match on it."""

from handrail import jsonio
from handrail.dialects.frames import error_in
from handrail.dialects.parts import string
from handrail.jsonio import Json

_ANTHROPIC_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_TOO_LONG = "prompt is too long"  # On these words, Claude Code compacts its history.


def message_of(payload: bytes) -> str:
    error = error_in(payload)
    return string(error.get("message") or error.get("detail")) or jsonio.dumps(error).decode()


def error_for(route: str, status: int, payload: bytes, *, is_overflow: bool) -> bytes:
    error, message = error_in(payload), message_of(payload)
    usual_type = "invalid_request_error" if status < 500 else "api_error"
    code: Json = None if error.get("code") is None else str(error["code"])
    if route == "messages":
        message = f"{_TOO_LONG}: {message}" if is_overflow and _TOO_LONG not in message else message
        fields = {"type": _ANTHROPIC_TYPES.get(status, usual_type), "message": message}
        return jsonio.dumps({"type": "error", "error": fields | ({"code": code} if code else {})})
    kind = string(error.get("type")) or usual_type
    code = "context_length_exceeded" if is_overflow else code or ("rate_limit_exceeded" if status == 429 else None)
    return jsonio.dumps({"error": {"message": message, "type": kind, "param": None, "code": code}})
