"""Who is calling, and which session they name."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from handrail.errors import HandrailError
from handrail.frozen import Frozen
from handrail.jsonio import Json, utf8
from handrail.sessions.subagents import PARENT_HEADERS, parent_name_in

KEY_HEADER = "x-handrail-key"

_CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key")
_SESSION_HEADERS = ("x-session-id", "session-id", "session_id", "x-openwebui-chat-id")
_VENDOR_SESSION_HEADER = re.compile(r"x-[a-z0-9-]+-session-id")


class Caller(Frozen):
    scope: str  # A hash that stands for the caller in the store.
    key_name: str
    key_metadata: Mapping[str, Json]


class Callers:
    def __init__(self, keys: Sequence[tuple[str, str, Mapping[str, Json]]], *, required: bool = False) -> None:
        """With no `keys` anyone may call, unless one is `required`."""
        self._is_open = not (keys or required)
        # Looked up by hash, so that the time taken says nothing about a key.
        self._by_hash = {_hash(key): Caller(_hash(f"key:{name}"), name, metadata) for key, name, metadata in keys}

    def identify(self, headers: Mapping[str, str]) -> Caller:
        bearer = bearer_token(headers)
        others = (headers.get("x-api-key", ""), headers.get("api-key", ""))
        own = headers.get(KEY_HEADER, "")
        if self._is_open:
            credential = bearer or headers.get("authorization") or others[0] or others[1]
            return Caller(_hash(f"credential:{credential}\n{own}" if own else f"credential:{credential}"), "", {})
        for credential in (own,) if own else (bearer, *others):
            if caller := self._by_hash.get(_hash(credential)):
                return caller
        problem = "This API key is not one of the policy's keys" if bearer or any(others) else "No API key was sent"
        problem = f"The key in {KEY_HEADER} is not one of the policy's keys" if own else problem
        raise HandrailError(
            401, "authentication_error", "invalid_api_key", f"{problem}.", {"www-authenticate": "Bearer"}
        )

    def is_key(self, value: str) -> bool:
        """Whether the value is one of the policy's keys, alone or after a scheme such as `Bearer`."""
        return any(_hash(each.strip()) in self._by_hash for each in (value, value.partition(" ")[2]))

    def remove_keys(self, headers: dict[str, str]) -> None:
        """Takes the policy's keys out of the headers that could otherwise go on as the client's own credential."""
        for name in _CREDENTIAL_HEADERS:
            if name in headers and self.is_key(headers[name]):
                del headers[name]


def bearer_token(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def session_name_in(headers: Mapping[str, str], body: Mapping[str, Json]) -> str | None:
    vendor_headers = [name for name in headers if _VENDOR_SESSION_HEADER.fullmatch(name) and name not in PARENT_HEADERS]
    if headers.get("user-agent", "").startswith("opencode/"):  # Others send one such value for many conversations.
        vendor_headers.append("x-session-affinity")
    for name in (*_SESSION_HEADERS, *vendor_headers):
        if session := headers.get(name):
            return session
    named = body.get("litellm_session_id")
    return named if isinstance(named, str) and named else parent_name_in(headers)


def _hash(text: str) -> str:
    return hashlib.sha256(utf8(text)).hexdigest()[:32]
