"""What a dialect provides so that a reply can be stored and given again. The defaults suit one that has no stream."""

import re
import secrets
import string
from collections.abc import Sequence
from typing import Protocol

from handrail.jsonio import Json

_PREFIX = re.compile(r"[A-Za-z]+[-_]")
_ALPHABET = string.ascii_letters + string.digits
_MISTRAL_ID = re.compile(r"[A-Za-z0-9]{9}")


class Assembler(Protocol):
    def feed(self, data: Json) -> Sequence[Json]:
        """Takes a frame's data, and returns what the client gets in its place."""

    def end_turn(self) -> tuple[Json, bool]:
        """The turn as a whole reply, and whether every client would read the same from its frames."""


class ReplyCaching:
    def allows(self, body: dict[str, Json]) -> bool:
        """Whether to store the reply: not if the request has side effects, or wants what an assembled stream lacks."""
        return True

    def assembler(self) -> Assembler | None:
        return None

    def is_complete(self, whole: Json) -> bool:
        """Whether the reply is worth giving again: it has ended as it should, and is not empty."""
        return True

    def with_new_ids(self, whole: Json) -> Json:
        """The reply with new ids, which no client has seen."""
        return whole


def new_id(like: Json) -> str:
    """A random id of the same form as `like`. Providers check the prefix of an id, and Mistral its length."""
    old = like if isinstance(like, str) else ""
    prefix = _PREFIX.match(old)
    length = 9 if _MISTRAL_ID.fullmatch(old) else 24
    return (prefix[0] if prefix else "") + "".join(secrets.choice(_ALPHABET) for _ in range(length))
