"""Anthropic's own API. Chat requests are translated for it."""

from handrail.dialects.base import Dialect
from handrail.dialects.registry import CHAT, MESSAGES
from handrail.dialects.translate.chat_to_messages import to_messages
from handrail.dialects.translate.messages_to_chat import ReplyAsChat
from handrail.jsonio import Json
from handrail.providers.base import Provider, Translation

_VERSION = "2023-06-01"


class Anthropic(Provider):
    uses_cache_marks = True

    def key_headers(self, api_key: str) -> dict[str, str]:
        return {"x-api-key": api_key}

    def speaks(self, dialect: Dialect) -> bool:
        return dialect.path.startswith(MESSAGES.path)

    def translate(self, dialect: Dialect, body: dict[str, Json]) -> Translation | None:
        return Translation(MESSAGES.path, to_messages(body), ReplyAsChat(body)) if dialect is CHAT else None

    def client_headers(self, headers: dict[str, str]) -> dict[str, str]:
        if "anthropic-version" not in headers:  # The client is one of OpenAI's.
            headers["anthropic-version"] = _VERSION
            if "authorization" in headers and "x-api-key" not in headers:
                headers["x-api-key"] = headers.pop("authorization").partition(" ")[2]
        return headers
