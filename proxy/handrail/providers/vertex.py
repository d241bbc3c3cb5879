"""Claude on Google's Vertex AI."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from handrail import jsonio
from handrail.dialects.parts import mapping, sequence, string
from handrail.providers.anthropic import error_body
from handrail.providers.base import url_for
from handrail.providers.claude_cloud import COUNT_PATH, MESSAGES_PATH, ClaudeCloud
from handrail.providers.cloud import (
    LIBRARY_TIMEOUT,
    BearerGrant,
    CloudSettings,
    Decoder,
    Request,
    WholeDecoder,
    segment,
)
from handrail.proxies import requests_session

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_HOSTS = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}  # These are no one region.


class Vertex(ClaudeCloud):
    first_version = "vertex-2023-10-16"
    refused_betas = (*ClaudeCloud.refused_betas, "effort-", "adaptive-thinking-")
    extra, modules = "vertex", ("google.auth", "requests")
    takes = needs = ("region", "project")

    def default_url(self, settings: CloudSettings) -> str:
        return f"https://{_HOSTS.get(settings.region, f'{settings.region}-aiplatform')}.googleapis.com/v1"

    def request(
        self, settings: CloudSettings, base: str, method: str, path: str, headers: dict[str, str], body: bytes
    ) -> Request:
        if base.rstrip("/").count("/") == 2 and "?" not in base:  # It is only a host.
            base = f"{base.rstrip('/')}/v1"
        route = path.partition("?")[0]
        if route not in (MESSAGES_PATH, COUNT_PATH):
            return Request(method, url_for(base, path), headers, body)
        fields = self.fields_of(headers, body)
        model = "count-tokens" if route == COUNT_PATH else segment(fields.pop("model", None))
        action = "streamRawPredict" if route == MESSAGES_PATH and fields.get("stream") else "rawPredict"
        place = f"projects/{settings.project}/locations/{settings.region}"
        url = url_for(base, f"/v1/{place}/publishers/anthropic/models/{model}:{action}")
        return Request(method, url, {**headers, "accept": "application/json"}, jsonio.dumps(fields))

    def decoder(self, path: str, status: int, received: Mapping[str, str], relayed: dict[str, str]) -> Decoder | None:
        if status < 400 or path.partition("?")[0] not in (MESSAGES_PATH, COUNT_PATH):
            return None
        relayed["content-type"] = "application/json"
        return WholeDecoder(partial(_error, status))

    def credentials(self, settings: CloudSettings) -> "_Credentials":
        return _Credentials()


def _error(status: int, body: bytes) -> bytes:
    """The error in Anthropic's shape. The model's own has it already; Google's has another, perhaps in a list."""
    try:
        data = jsonio.loads(body)
    except ValueError:
        data = None
    if mapping(data).get("type") == "error":
        return body
    error = mapping(mapping(next(iter(sequence(data)), data)).get("error"))
    return error_body(status, string(error.get("message")) or body.decode(errors="replace") or f"HTTP {status}")


class _Credentials:
    def __init__(self) -> None:
        import google.auth
        from google.auth.transport.requests import Request as Transport

        self._transport: Any = partial(Transport(requests_session()), timeout=LIBRARY_TIMEOUT)
        self._found, _ = google.auth.default(scopes=[_SCOPE])

    def fetch(self) -> BearerGrant:
        found: Any = self._found
        found.refresh(self._transport)
        return BearerGrant(found.token, lambda: bool(found.valid))
