"""Which of a client's headers go on to an upstream."""

import re
from collections.abc import Mapping

from handrail.providers.anthropic import VERSION
from handrail.upstream.routing import Upstream

# Headers can carry personal data that no stage reads, so only these go on.
_FORWARDED = ("accept", "user-agent", "openai-beta", "anthropic-version", "anthropic-beta")
_KEYS = ("authorization", "x-api-key", "api-key")
_WITH_CREDENTIALS = (*_FORWARDED, *_KEYS, "openai-organization", "openai-project", "anthropic-workspace-id")
# What Codex and Claude Code send beside a person's sign-in. A turn's metadata has folders and repositories in it.
_ACCOUNT = re.compile(
    r"chatgpt-account-id|originator|version|(?:session|thread|conversation)[-_]id|x-client-request-id|x-app"
    r"|x-goog-user-project|(?:anthropic|x-openai|x-oai|x-claude-code|x-codex(?!-turn-metadata))-.+"
)
_TRACEPARENT = re.compile("00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_OPENAI_CONVERSATIONS = ("/v1/chat/", "/v1/responses")


def headers_for(upstream: Upstream, received: Mapping[str, str]) -> dict[str, str]:
    names = _WITH_CREDENTIALS if upstream.takes_client_credential else _FORWARDED
    headers = {name: received[name] for name in names if name in received and received[name].isascii()}
    if upstream.takes_client_account:
        headers |= {name: value for name, value in received.items() if _ACCOUNT.fullmatch(name) and value.isascii()}
    if "anthropic-beta" in headers and not upstream.takes_client_credential:
        _drop_sign_in_betas(headers)
    if _TRACEPARENT.fullmatch(received.get("traceparent", "")):
        headers["traceparent"] = received["traceparent"]
    return upstream.provider.client_headers(headers)


def fitted_to(path: str, upstream: Upstream, headers: Mapping[str, str]) -> Mapping[str, str]:
    """The headers for the dialect of `path`. A request that was translated has those of the client's."""
    if path.startswith("/v1/messages"):
        own = {name: value for name, value in headers.items() if not name.startswith("openai-")}
        return {"anthropic-version": VERSION, **own}
    if path.startswith(_OPENAI_CONVERSATIONS) and upstream.dialect_for("messages") != "messages":
        own = {name: value for name, value in headers.items() if not name.startswith("anthropic-")}
        return upstream.provider.key_headers(own.pop("x-api-key")) | own if "x-api-key" in own else own
    return headers


def _drop_sign_in_betas(headers: dict[str, str]) -> None:
    """Takes out the betas that say how the client's own credential is to be read."""
    betas = headers.pop("anthropic-beta").split(",")
    if kept := ",".join(each for each in betas if not each.strip().startswith("oauth-")).strip():
        headers["anthropic-beta"] = kept
