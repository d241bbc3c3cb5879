"""What the rest of Handrail asks of a provider."""

from abc import ABC, abstractmethod

from handrail.errors import FailureKind
from handrail.providers.failures import kind_of

CONVERSATIONS = ("chat", "responses", "messages")


class Provider(ABC):
    speaks: tuple[str, ...] = CONVERSATIONS  # Unless the upstream says otherwise.
    can_speak: tuple[str, ...] = CONVERSATIONS  # What an upstream may say.
    has_other_routes = True  # Such as embeddings, which are never translated.
    lists_models = True

    @abstractmethod
    def key_headers(self, api_key: str) -> dict[str, str]: ...

    def client_headers(self, headers: dict[str, str]) -> dict[str, str]:
        """The client's forwarded headers, adapted to this provider."""
        return headers

    def error_kind(self, status: int, body: bytes) -> FailureKind:
        return kind_of(status, body)


def url_for(base: str, path: str) -> str:
    """The URL of a path on a server. `/v1` stands for `base`, and the queries of both are kept."""
    base, _, own_query = base.partition("?")
    path, _, query = path.partition("?")
    base = base.rstrip("/")
    url = base + path.removeprefix("/v1") if path.startswith("/v1/") else base.removesuffix("/v1") + path
    query = "&".join(filter(None, (own_query, query)))
    return f"{url}?{query}" if query else url
