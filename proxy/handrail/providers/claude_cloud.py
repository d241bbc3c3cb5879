"""A cloud that serves Claude.

A client takes Handrail for Anthropic's own API, so it names betas for which a cloud would refuse the whole request.
"""

import re
from abc import ABC

from handrail import jsonio
from handrail.dialects.parts import mapping, sequence
from handrail.jsonio import Json
from handrail.providers.anthropic import VERSION
from handrail.providers.cloud import Cloud

MESSAGES_PATH, COUNT_PATH = "/v1/messages", "/v1/messages/count_tokens"
_RENAMED = {"advanced-tool-use-2025-11-20": "tool-search-tool-2025-10-19"}


class ClaudeCloud(Cloud, ABC):
    speaks = can_speak = ("messages",)
    has_other_routes = lists_models = False
    first_version: str  # Its own name for Anthropic's first version.
    # By how they start. Each only tunes a call, or allows a field that the cloud refuses by name.
    refused_betas: tuple[str, ...] = ("oauth-", "prompt-caching-", "redact-thinking-", "advisor-tool-")

    def key_headers(self, api_key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {api_key}"}

    def client_headers(self, headers: dict[str, str]) -> dict[str, str]:
        betas = (_RENAMED.get(each, each) for each in take_betas(headers) if not each.startswith(self.refused_betas))
        if kept := ",".join(dict.fromkeys(betas)):
            headers["anthropic-beta"] = kept
        return self.key_headers(headers.pop("x-api-key")) | headers if "x-api-key" in headers else headers

    def fields_of(self, headers: dict[str, str], body: bytes) -> dict[str, Json]:
        """The body's fields as the cloud takes them. The version moves there from the headers."""
        fields: dict[str, Json] = jsonio.loads_request(body)
        asked = headers.pop("anthropic-version", VERSION)
        fields.setdefault("anthropic_version", self.first_version if asked == VERSION else asked)
        if "prompt-caching-scope" not in headers.get("anthropic-beta", ""):  # A policy's `headers` can name it.
            _drop_cache_scopes(fields)
        return fields


def take_betas(headers: dict[str, str]) -> list[str]:
    """Takes the betas out of the headers."""
    return re.findall(r"[^\s,]+", headers.pop("anthropic-beta", ""))


def _drop_cache_scopes(fields: dict[str, Json]) -> None:
    contents = (mapping(each).get("content") for each in sequence(fields.get("messages")))
    for blocks in ([fields], fields.get("system"), fields.get("tools"), *contents):
        for block in sequence(blocks):
            if "scope" in (mark := mapping(mapping(block).get("cache_control"))):
                del mark["scope"]
