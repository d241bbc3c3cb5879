"""What the rest of Handrail asks of a provider."""

import re
from abc import ABC, abstractmethod

from handrail.errors import FailureKind

CONVERSATIONS = ("chat", "responses", "messages")

_OVERFLOW = re.compile(
    rb"context_length_exceeded|maximum context length|exceed_context_size_error|prompt is too long"
    rb"|exceeds the (?:context window|maximum number of tokens)|longer than the maximum model length",
    re.IGNORECASE,
)


class Provider(ABC):
    speaks: tuple[str, ...] = CONVERSATIONS  # Unless the upstream says otherwise.
    has_other_routes = True  # Such as embeddings, which are never translated.
    uses_cache_marks = False  # It caches a prompt where the request marks it, and not by a key.

    @abstractmethod
    def key_headers(self, api_key: str) -> dict[str, str]: ...

    def client_headers(self, headers: dict[str, str]) -> dict[str, str]:
        """The client's forwarded headers, adapted to this provider."""
        return headers

    def error_kind(self, status: int, body: bytes) -> FailureKind:
        if status == 429:
            return "rate_limit"
        if _OVERFLOW.search(body, 0, 8192):
            return "context_overflow"
        if status == 408:
            return "timeout"
        if status in (401, 403):
            return "auth"
        return "bad_request" if 400 <= status < 500 else "server_error"
