"""What a session remembers about its values besides their text: where they stood, and how we wrote them back.

These are stored among the values, under keys that no digest has. A release that does not know them cannot open them.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from handrail import jsonio
from handrail.api import MAX_SESSION_VALUES, Keyring
from handrail.detect.rules import Span

ORIGIN, RESTORED = "o", "r"

_CONTEXT = 16
_ENOUGH_CONTEXT = 3
_MARGIN = re.compile(r"\s*(?:\d+[\t→:|-] ?|[+>-])?\s*")


class Origin(NamedTuple):
    """A fact about where a value stood."""

    digest: str  # Empty for a host that the user named.
    # "host", "number" (with its key), "string", "escaped" if it stood in JSON as it is,
    # or "literal" (with how that writes its quote, or nothing if the value stood in none).
    kind: str
    detail: str = ""


class Restored(NamedTuple):
    """A value as we wrote it into a reply, where no rule might know it again."""

    entity: str
    text: str
    spelling: str  # With the escapes that its place needed.
    before: str  # For a plain word, the text before it. Elsewhere it is just a word.

    @classmethod
    def plain_word(cls, entity: str, text: str, line: str) -> "Restored":
        return cls(entity, text, text, line[-_CONTEXT:].rpartition("]")[2])

    def spans(self, text: str, *, by_model: bool) -> Iterator[Span]:
        if self.spelling != self.text:
            found = re.finditer(re.escape(self.spelling), text) if by_model else ()
        else:
            word = re.finditer(rf"(?<![A-Za-z0-9]){re.escape(self.text)}(?![A-Za-z0-9])", text)
            found = (match for match in word if self._is_ours(text, *match.span(), by_model))
        return (Span(*match.span(), self.entity) for match in found)

    def _is_ours(self, text: str, start: int, end: int, by_model: bool) -> bool:
        line = text[max(0, start - 4 * _CONTEXT) : start].rpartition("\n")[2]
        if _MARGIN.fullmatch(line) and text[end : end + 1] in "\r\n":
            return True
        is_telling = len(self.before.strip()) >= _ENOUGH_CONTEXT
        return line.endswith(self.before) and (is_telling or (by_model and line.rpartition("]")[2] == self.before))


class Traces(NamedTuple):
    keyring: Keyring
    scope: str
    stored: Mapping[str, bytes]

    def origins(self) -> list[Origin]:
        return [Origin(*fields) for fields in self._opened(ORIGIN)]

    def named_hosts(self) -> list[str]:
        return [origin.detail for origin in self.origins() if not origin.digest]

    def restored(self) -> list[Restored]:
        return [Restored(*fields) for fields in self._opened(RESTORED)]

    def sealed(self, kind: str, traces: Iterable[Collection[str]]) -> dict[str, bytes]:
        sealed: dict[str, bytes] = {}
        for trace in traces:
            if len(self.stored) + len(sealed) >= MAX_SESSION_VALUES:
                break
            key = kind + self.keyring.digest(jsonio.dumps(["trace", self.scope, *trace]))[1:]
            if key not in self.stored:
                sealed[key] = self.keyring.seal_json(list(trace), self._purpose(key))
        return sealed

    def _opened(self, kind: str) -> Iterator[list[str]]:
        opened = (self.keyring.open_json(self.stored[key], self._purpose(key)) for key in self.stored if key[0] == kind)
        return filter(None, opened)

    def _purpose(self, key: str) -> str:
        return f"trace:{self.scope}:{key}"
