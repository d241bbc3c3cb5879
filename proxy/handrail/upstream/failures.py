"""What an upstream's error means, and when it asks to be tried again."""

import re
import time
from email.utils import parsedate_to_datetime

from handrail.errors import FailureKind, UpstreamAnswer

_OVERFLOW = re.compile(
    rb"context_length_exceeded|maximum context length|exceed_context_size_error|prompt is too long"
    rb"|exceeds the (?:context window|maximum number of tokens)|longer than the maximum model length",
    re.IGNORECASE,
)


def kind_of(status: int, body: bytes) -> FailureKind:
    if status == 429:
        return "rate_limit"
    if _OVERFLOW.search(body, 0, 8192):
        return "context_overflow"
    if status == 408:
        return "timeout"
    if status in (401, 403):
        return "auth"
    return "bad_request" if 400 <= status < 500 else "server_error"


def retry_after(answer: UpstreamAnswer | None) -> float:
    """Seconds to wait; 0 if the upstream named no readable time."""
    headers = answer.headers if answer else {}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, ""), re.ASCII):
            return float(headers[name]) * unit
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0.0
