"""A client's key, whether the policy's file has it or an admin made it. Only its hash is kept."""

import hashlib
import secrets
import time
from typing import Literal

from msgspec import Struct

from handrail.jsonio import Json, utf8

MADE_PREFIX = "hr-"


class Key(Struct):
    name: str
    hash: str
    team: str = ""
    models: list[str] | None = None  # Globs. None allows all that its team may use.
    expires: float | None = None
    metadata: dict[str, Json] = {}
    created: float | None = None  # None for a key of the policy's file.
    created_by: str = ""
    revoked: float | None = None
    revoked_by: str = ""

    @property
    def status(self) -> Literal["active", "expired", "revoked"]:
        if self.revoked is not None:
            return "revoked"
        return "expired" if self.expires is not None and self.expires <= time.time() else "active"


def new_key() -> str:
    return MADE_PREFIX + secrets.token_hex(24)


def hash_of(text: str) -> str:
    return hashlib.sha256(utf8(text)).hexdigest()[:32]
