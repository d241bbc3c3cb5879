"""Azure OpenAI: its dated API, which has the deployment in the path, and its v1 API, which is OpenAI's own."""

import re
import time
from contextlib import suppress
from urllib.parse import urlencode

from handrail import jsonio
from handrail.dialects.parts import mapping
from handrail.providers.base import url_for
from handrail.providers.cloud import LIBRARY_TIMEOUT, BearerGrant, Cloud, CloudSettings, Request, segment
from handrail.proxies import requests_session

_SCOPE = "https://cognitiveservices.azure.com/.default"
_RENEW_BEFORE = 300
# Azure's portal shows a deployment's URL with a route at its end.
_BASE = re.compile(r"(?P<root>.*?)(?:/openai(?P<rest>/v1|/deployments/[^/]+)?(?:/responses|/embeddings)?)?/*")
_BY_DEPLOYMENT = ("/chat/completions", "/completions", "/embeddings", "/audio/speech", "/images/generations")
_FORMS = ("/audio/transcriptions", "/audio/translations", "/images/edits")
_MODEL_FIELD = re.compile(rb'; name="?model"?\r\n(?:[^\r\n]{1,200}\r\n)?\r\n([^\r\n]{1,256})\r\n')


class Azure(Cloud):
    speaks = can_speak = ("chat", "responses")
    extra, modules = "azure", ("azure.identity", "requests")
    takes = ("api_version",)

    def key_headers(self, api_key: str) -> dict[str, str]:
        return {"api-key": api_key}

    def client_headers(self, headers: dict[str, str]) -> dict[str, str]:
        if "x-api-key" in headers:
            headers.setdefault("api-key", headers.pop("x-api-key"))
        if "api-key" in headers and headers.get("authorization") == f"Bearer {headers['api-key']}":
            del headers["authorization"]  # Azure would take it for a token of Entra ID.
        return headers

    def problem_with(self, url: str, settings: CloudSettings) -> str | None:
        if "/openai/deployments/" in url and not (settings.api_version or "api-version=" in url):
            return "has a deployment in its url, which needs 'api_version'"
        return None

    def request(
        self, settings: CloudSettings, base: str, method: str, path: str, headers: dict[str, str], body: bytes
    ) -> Request:
        (base, _, own_query), (path, _, query) = base.partition("?"), path.partition("?")
        parts = _BASE.fullmatch(base)
        assert parts
        queries = [*own_query.split("&"), *query.split("&")]
        if settings.api_version:
            queries = [each for each in queries if not each.startswith("api-version=")]
            queries.insert(0, urlencode({"api-version": settings.api_version}))
        if path.startswith("/v1/"):
            is_dated = parts["rest"] != "/v1" and (settings.api_version or "api-version=" in own_query)
            route = path.removeprefix("/v1")
            path = f"/openai{_deployment(route, parts['rest'], body) if is_dated else '/v1'}{route}"
        return Request(method, url_for(parts["root"], f"{path}?{'&'.join(filter(None, queries))}"), headers, body)

    def credentials(self, settings: CloudSettings) -> "_Credentials":
        return _Credentials()


def _deployment(route: str, in_url: str | None, body: bytes) -> str:
    """The part of the path that names the deployment. It is empty for a route that has the model in its body."""
    if route not in (*_BY_DEPLOYMENT, *_FORMS):
        return ""
    if in_url:
        return in_url
    model = None
    with suppress(ValueError):  # A body that is passed on unread may be anything.
        field = _MODEL_FIELD.search(body) if route in _FORMS else None
        model = field[1].decode() if field else mapping(jsonio.parse(body)).get("model")
    return f"/deployments/{segment(model)}"


class _Credentials:
    def __init__(self) -> None:
        from azure.core.pipeline.transport import RequestsTransport
        from azure.identity import DefaultAzureCredential

        timeouts = {"connection_timeout": LIBRARY_TIMEOUT, "read_timeout": LIBRARY_TIMEOUT}
        transport = RequestsTransport(session=requests_session(), session_owner=False, **timeouts)
        self._found = DefaultAzureCredential(transport=transport)

    def fetch(self) -> BearerGrant:
        token = self._found.get_token(_SCOPE)
        return BearerGrant(token.token, lambda: time.time() < token.expires_on - _RENEW_BEFORE)
