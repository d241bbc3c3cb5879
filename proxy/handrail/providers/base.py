"""What the rest of Handrail asks of a provider."""

import re
from abc import ABC, abstractmethod
from typing import NamedTuple

from handrail.dialects.base import Dialect
from handrail.dialects.translate import ReplyTranslator
from handrail.errors import FailureKind
from handrail.jsonio import Json

_OVERFLOW = re.compile(
    rb"context_length_exceeded|maximum context length|exceed_context_size_error|prompt is too long"
    rb"|exceeds the (?:context window|maximum number of tokens)|longer than the maximum model length",
    re.IGNORECASE,
)


class Translation(NamedTuple):
    """A request in the dialect that a provider takes, and the translator for its reply."""

    path: str
    body: dict[str, Json]
    reply: ReplyTranslator


class Provider(ABC):
    uses_cache_marks = False  # It caches a prompt where the request marks it, and not by a key.

    @abstractmethod
    def key_headers(self, api_key: str) -> dict[str, str]: ...

    @abstractmethod
    def speaks(self, dialect: Dialect) -> bool:
        """Whether the provider takes this route's requests as they are."""

    def translate(self, dialect: Dialect, body: dict[str, Json]) -> Translation | None:
        """The request in the provider's dialect, or None. Raises Untranslatable for a field with no counterpart."""
        return None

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
