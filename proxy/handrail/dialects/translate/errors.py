"""An upstream's error in the shape of the client's dialect. Its wording stays, as agents match on it."""

from handrail import jsonio
from handrail.dialects.frames import error_in
from handrail.dialects.messages.errors import anthropic_error
from handrail.dialects.parts import string
from handrail.jsonio import Json

_TOO_LONG = "prompt is too long"  # On these words, Claude Code compacts its history.


def message_of(payload: bytes) -> str:
    error = error_in(payload)
    return string(error.get("message") or error.get("detail")) or jsonio.dumps(error).decode()


def error_for(route: str, status: int, payload: bytes, *, is_overflow: bool) -> bytes:
    error, message = error_in(payload), message_of(payload)
    code: Json = None if error.get("code") is None else str(error["code"])
    if route == "messages":
        message = f"{_TOO_LONG}: {message}" if is_overflow and _TOO_LONG not in message else message
        return anthropic_error(status, {"message": message} | ({"code": code} if code else {}))
    kind = string(error.get("type")) or ("invalid_request_error" if status < 500 else "api_error")
    code = "context_length_exceeded" if is_overflow else code or ("rate_limit_exceeded" if status == 429 else None)
    return jsonio.dumps({"error": {"message": message, "type": kind, "param": None, "code": code}})
