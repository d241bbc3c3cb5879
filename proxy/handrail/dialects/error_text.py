"""Rewrites the texts in an upstream's error. An error in which none changes keeps its bytes."""

import re
from collections.abc import Callable, Mapping

from handrail import jsonio
from handrail.dialects import sse
from handrail.errors import UpstreamAnswer
from handrail.jsonio import Json

Edit = Callable[[str], str]

# An error's own keys and event names are never edited: clients need them whatever the policy forbids.
_KEYS = ("error", "message", "type", "code", "param", "status", "response", "id", "index", "sequence_number")
_EVENTS = ("error", "response.created", "response.in_progress", "response.failed", "message_start", "ping")
_EVENT_LINES = frozenset(f"event:{space}{name}".encode() for name in _EVENTS for space in ("", " "))
_CONTROL_HEADER = re.compile(
    r"x-handrail-upstream: .*|x-should-retry: (?:true|false)|retry-after(?:-ms)?: (?:[\d.]+|\w{3}, [\w :]{20} GMT)"
    r"|content-type: (?:application/json|text/(?:event-stream|plain|html))(?:; ?charset=(?i:utf-8))?"
)
_FRAME = re.compile(rb"(?s).+?(?:\r\n\r\n|\n\n|\r\r|\Z)")
_DATA_LINE = re.compile(rb"(?:\A|[\r\n])data:\s*\{")


def edited_answer(answer: UpstreamAnswer, edit: Edit) -> UpstreamAnswer:
    body = edited_body(answer.body, edit)
    payload = body if answer.payload == answer.body else edited_body(answer.payload, edit)
    return UpstreamAnswer(answer.status, clean_headers(answer.headers, edit), body, payload)


def clean_headers(headers: Mapping[str, str], edit: Edit) -> dict[str, str]:
    """The headers, without those that `edit` would change: a replacement may not be fit for a header."""
    lines = {name: _decoded(f"{name}: {value}".encode("latin-1", "replace")) for name, value in headers.items()}
    return {
        name: headers[name] for name, line in lines.items() if _CONTROL_HEADER.fullmatch(line) or edit(line) == line
    }


def edited_body(body: bytes, edit: Edit) -> bytes:
    """`body` with its texts edited, whether it is JSON, the frames of a stream, or any other text."""
    try:
        return _edited_json(body, edit)
    except ValueError:
        if _DATA_LINE.search(body):
            return b"".join(_edited_frame(frame, edit) for frame in _FRAME.findall(body))
        return _edited_text(body, edit)


def _edited_frame(frame: bytes, edit: Edit) -> bytes:
    data = sse.data_of(frame)
    try:
        new = _edited_json(data, edit)
    except ValueError:
        return _edited_text(frame, edit)
    others = [line for line in frame.splitlines() if line and not line.startswith(b"data:")]
    kept = [line for line in others if line in _EVENT_LINES or _edited_text(line, edit) == line]
    return frame if new == data and kept == others else b"\n".join([*kept, b"data: " + new.replace(b"\n", b""), b"\n"])


def _edited_json(data: bytes, edit: Edit) -> bytes:
    value = jsonio.loads_exactly(data)
    new = _edited_value(value, edit)
    return data if new == value and not _repeats_a_key(data) else jsonio.dumps(new)


def _repeats_a_key(data: bytes) -> bool:
    try:
        jsonio.parse(data, unique_keys=True)
    except ValueError:
        return True
    return False


def _edited_value(value: Json, edit: Edit, key: str = "") -> Json:
    if isinstance(value, dict):
        return {name if name in _KEYS else edit(name): _edited_value(item, edit, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_edited_value(item, edit) for item in value]
    if isinstance(value, str):
        return value if key == "type" and value in _EVENTS else edit(value)
    if isinstance(value, bool | None) or (key in _KEYS and len(str(value)) <= 3):  # Such as a status.
        return value
    return value if (new := edit(str(value))) == str(value) else new


def _edited_text(data: bytes, edit: Edit) -> bytes:
    text = _decoded(data)
    return data if (new := edit(text)) == text else jsonio.utf8(new, "replace")


def _decoded(data: bytes) -> str:
    return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8", "replace")
