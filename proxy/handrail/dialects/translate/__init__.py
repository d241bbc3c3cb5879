"""Translations between dialects, for an upstream that does not speak the client's."""

from collections.abc import Iterable
from typing import Protocol


class Untranslatable(Exception):
    """The other dialect has no place for something that would change the answer. The message names it."""


class ReplyTranslator(Protocol):
    """Turns the bytes of an upstream's reply into the client's dialect."""

    def whole(self, raw: bytes) -> bytes: ...

    def frames(self, raw: bytes) -> Iterable[bytes]: ...

    def error(self, raw: bytes) -> bytes: ...
