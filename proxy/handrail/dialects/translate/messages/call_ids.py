"""Anthropic takes only call ids that are plain and unique. Others write `functions.f:0`, or repeat `call_0`."""

import base64
import re
import secrets
from collections import Counter
from collections.abc import Iterable

from handrail import jsonio

_FORBIDDEN = re.compile(r"[^A-Za-z0-9_-]")
_WRAPPED = re.compile(r"toolu_hr1[0-9a-f]{16}_((?:[\w-]{4})*(?:[\w-]{2,3})?)", re.ASCII)


class IdsForUpstream:
    """Gives the same history the same ids, so that the provider's cache holds."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def new(self, id: str) -> str:
        plain = _FORBIDDEN.sub("_", id) or "call"
        while self._uses[plain]:
            self._uses[plain] += 1
            plain = f"{plain}-{self._uses[plain]}"
        self._uses[plain] = 1
        return plain


class IdsForClient:
    """Wraps an unfit id, since the client's next turn may go to Anthropic as it is."""

    def __init__(self, used: Iterable[str]) -> None:
        self._used = set(used)

    def new(self, id: str) -> str:
        if id in self._used or _FORBIDDEN.search(id):
            return f"toolu_hr1{secrets.token_hex(8)}_{base64.urlsafe_b64encode(jsonio.utf8(id)).decode().rstrip('=')}"
        self._used.add(id)
        return id


def unwrapped(id: str) -> str:
    match = _WRAPPED.fullmatch(id)
    return base64.urlsafe_b64decode(match[1] + "==").decode(errors="replace") if match else id
