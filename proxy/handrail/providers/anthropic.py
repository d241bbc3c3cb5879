"""Anthropic's own API."""

from handrail.providers.base import Provider

_VERSION = "2023-06-01"


class Anthropic(Provider):
    speaks = ("messages",)
    has_other_routes = False
    uses_cache_marks = True

    def key_headers(self, api_key: str) -> dict[str, str]:
        return {"x-api-key": api_key}

    def client_headers(self, headers: dict[str, str]) -> dict[str, str]:
        if "anthropic-version" not in headers:  # The client is one of OpenAI's.
            headers["anthropic-version"] = _VERSION
            if "authorization" in headers and "x-api-key" not in headers:
                headers["x-api-key"] = headers.pop("authorization").partition(" ")[2]
        return headers
