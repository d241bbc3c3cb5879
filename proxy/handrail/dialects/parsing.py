"""Parses a reply so that every client reads what the stages do.

Clients differ on which of two equal keys counts, and those written in Go ignore a key's letter case. A frame that
could be read in two ways is written again, with only our reading in it.
"""

from handrail import jsonio
from handrail.dialects import sse
from handrail.dialects.events import BrokenReply, Frame, ReportedError
from handrail.dialects.parts import mapping
from handrail.jsonio import Json

# The objects under these keys have the dialect's own keys. Any other is someone's data, and is guarded whole.
_STRUCTURE = frozenset(
    {"choices", "delta", "message", "content", "tool_calls", "function", "function_call", "custom", "audio"}
    | {"content_block", "response", "output", "item", "part", "summary", "environment"}
)
_KEYS = _STRUCTURE.union(
    {"id", "type", "object", "role", "index", "error", "status", "finish_reason", "stop_reason"},
    {"text", "refusal", "reasoning", "reasoning_content", "thinking", "signature", "transcript", "data"},
    {"logprobs", "token_ids", "prompt_logprobs", "prompt_token_ids", "reasoning_details", "thinking_blocks"},
    {"name", "namespace", "arguments", "input", "partial_json", "action", "actions", "operation", "execution"},
    {"call_id", "item_id", "output_index", "content_index", "summary_index"},
)
_STATUSES = {
    **dict.fromkeys(("invalid_request_error", "invalid_prompt", "context_length_exceeded"), 400),
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded"), 429),
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
}


def parse(payload: bytes) -> dict[str, Json]:
    """Parses a reply that no stage reads, or that is translated. Of two equal keys, the last counts."""
    try:
        data = jsonio.parse(payload)
    except ValueError:
        raise BrokenReply("sent a reply that is not JSON") from None
    if not isinstance(data, dict):
        raise BrokenReply("sent a reply that is not a JSON object")
    return data


def parse_if_unambiguous(payload: bytes) -> dict[str, Json]:
    """The object, or an empty one if the payload repeats a key or is broken."""
    try:
        data = jsonio.parse(payload, unique_keys=True)
    except ValueError:
        return {}
    return data if type(data) is dict else {}


def whole_frame(raw: bytes) -> Frame:
    data, is_changed = _disambiguate(raw, parse_if_unambiguous(raw))
    return Frame(jsonio.dumps_exactly(data) if is_changed else raw, data)


def stream_frame(raw: bytes, payload: bytes, parsed: dict[str, Json]) -> Frame:
    """The frame, rewritten if it is ambiguous. `parsed` is what `parse_if_unambiguous` made of `payload`."""
    data, is_changed = _disambiguate(payload, parsed)
    return Frame(sse.with_data(raw, data) if is_changed else raw, data)


def reported_error(frame: Frame, payload: bytes, error: Json) -> ReportedError:
    """The exception for an error that came with a 200, with the status that it stands for."""
    code, kind = mapping(error).get("code"), mapping(error).get("type")
    if not (isinstance(code, int) and 400 <= code < 600):
        code = _STATUSES.get(str(code)) or _STATUSES.get(str(kind), 500)
    return ReportedError(frame.raw, payload, code)


def _disambiguate(payload: bytes, parsed: dict[str, Json]) -> tuple[dict[str, Json], bool]:
    data = jsonio.with_exact_arguments(parsed or parse(payload), payload)
    return data, _fix_letter_case(data) or bool(data and not parsed)


def _fix_letter_case(fields: dict[str, Json]) -> bool:
    """Renames `Content` to `content` in place, or drops it if both are there. Says whether it changed anything."""
    is_changed = False
    for key, value in fields.items():
        if key in _STRUCTURE:
            for inner in value if type(value) is list else (value,):
                if type(inner) is dict and _fix_letter_case(inner):
                    is_changed = True
        elif key not in _KEYS and key.casefold() in _KEYS:
            for other in [name for name in fields if name != name.casefold() in _KEYS]:
                fields.setdefault(other.casefold(), fields.pop(other))
            _fix_letter_case(fields)
            return True
    return is_changed
