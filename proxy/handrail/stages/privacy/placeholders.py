"""Placeholders, and the values that they stand for in one request and its session.

A placeholder is a keyed hash of caller and value, so every turn and every replica makes the same one.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from string import hexdigits

from propcache import cached_property

from handrail import jsonio
from handrail.api import MAX_SESSION_VALUES, PLACEHOLDER_NAME, Keyring
from handrail.detect.entities import INERT, is_missed_by_rules
from handrail.detect.folding import fold
from handrail.detect.known import is_distinctive
from handrail.detect.reading import Hit, apply_edits, edits_for, reading_of
from handrail.detect.rules import Rule, labelled
from handrail.detect.scanner import Scanner
from handrail.frozen import Frozen
from handrail.stages.privacy.json_strings import depth_at

_PLACEHOLDER = re.compile(rf"\[{PLACEHOLDER_NAME}\]")
PLACEHOLDERS = Rule(_PLACEHOLDER.pattern, labelled(INERT))
_PLACEHOLDERS_ONLY = Scanner([PLACEHOLDERS])

_GROUPED = ("PHONE_NUMBER", "CREDIT_CARD", "IBAN_CODE", "US_SSN")
_SEPARATORS = re.compile(r"[\s().-]")

_CODE_LENGTH = 8
_MAX_STORED_LENGTH = 16_000


class Value(Frozen):
    entity: str
    text: str
    written: str  # With its escapes, if it stood in JSON.
    digest: str
    short: str  # Its placeholder, unless another value has the same.
    folded: str
    masked_everywhere: bool  # It is masked wherever else it stands,
    needs_full_search: bool  # and all of the text must be searched for it.

    @classmethod
    def of(cls, entity: str, text: str, written: str, digest: str) -> "Value":
        short = f"[{entity.upper()}_{digest[:_CODE_LENGTH]}]"
        masked_everywhere = is_distinctive(entity, text)
        return cls(
            entity,
            text,
            written,
            digest,
            short,
            fold(text),
            masked_everywhere,
            masked_everywhere and is_missed_by_rules(entity, text),
        )

    def placeholder(self, ambiguous: Container[str]) -> str:
        return f"[{self.entity.upper()}_{self.digest}]" if self.short in ambiguous else self.short

    def is_named_by(self, stand_in: str) -> bool:
        """Whether the stand-in is this value's alone, as a placeholder or a hash is."""
        return self.digest[:_CODE_LENGTH] in stand_in

    @property
    def is_distinctive(self) -> bool:
        return is_distinctive(self.entity, self.text)

    def redacted(self) -> str:
        return f"[REDACTED_{self.entity.upper()}]"

    def starred(self) -> str:
        """Letters and digits become stars, but for the last four of a value that is long enough to spare them."""
        places = [place for place, char in enumerate(self.text) if char.isalnum()]
        shown = places[-4] if len(places) >= 8 else len(self.text)
        return "".join("*" if char.isalnum() else char for char in self.text[:shown]) + self.text[shown:]


class ValueOwner(Frozen):
    """The caller whose values these are. It makes their digests, and encrypts them for the store."""

    keyring: Keyring
    scope: str
    is_listed: Callable[[str], bool] | None = None  # Whether the scanner finds this value wherever it looks,
    scans_all_roles: bool = True  # and whether that is everywhere.
    is_searching: bool = False  # The text will be embedded.

    def for_search(self, value: Value) -> str:
        """A stand-in that all callers share, as one indexes and another asks. Nothing takes it for a placeholder."""
        text = value.folded.casefold()
        if value.entity in _GROUPED:
            text = _SEPARATORS.sub("", text)
        return f"<{value.entity}:{self.keyring.digest(jsonio.utf8(f'search:{value.entity}:{text}'))[:16]}>"

    def for_name(self, name: str) -> str:
        """A stand-in for the whole of a message's `name`."""
        return f"name_{self.keyring.digest(jsonio.utf8(f'name:{self.scope}:{name}'))[:16]}"

    def value(self, hit: Hit) -> Value:
        digest = self.keyring.digest(jsonio.utf8(f"value:{self.scope}:{hit.entity}:{hit.value}"))
        return self._value(hit.entity, hit.value, hit.written, digest)

    def seal(self, values: Mapping[str, Value], already: Mapping[str, bytes]) -> dict[str, bytes]:
        """What the session has yet to store: new values, and those that a secret on its way out has sealed."""
        sealed: dict[str, bytes] = {}
        for digest in (digest for digest in values if digest not in already):
            if len(already) + len(sealed) >= MAX_SESSION_VALUES:
                break
            if len((value := values[digest]).written) <= _MAX_STORED_LENGTH:
                fields = value.entity, value.text, value.written
                sealed[digest] = self.keyring.seal_json(fields, self._purpose(digest))
        return self._sealed_again(already) | sealed if self.keyring.is_rotating else sealed

    def open(self, stored: Mapping[str, bytes], skip: Container[str]) -> list[Value]:
        values = []
        for digest in (digest for digest in stored if digest not in skip and digest[0] in hexdigits):
            if fields := self.keyring.open_json(stored[digest], self._purpose(digest)):
                entity, text, written = fields
                values.append(self._value(entity, text, written, digest))
        return values

    def _value(self, entity: str, text: str, written: str, digest: str) -> Value:
        value = Value.of(entity, text, written, digest)
        if self.is_listed and value.needs_full_search and self.is_listed(text):
            return value._replace(masked_everywhere=not self.scans_all_roles, needs_full_search=False)
        return value

    def _sealed_again(self, stored: Mapping[str, bytes]) -> dict[str, bytes]:
        """Values encrypted anew after a rotation. Each keeps its digest, as a provider may hold its placeholder."""
        keyring, sealed = self.keyring, {}
        for digest in stored:
            if keyring.is_stale(stored[digest], purpose := self._purpose(digest)):
                sealed[digest] = keyring.seal_json(keyring.open_json(stored[digest], purpose), purpose)
        return sealed

    def _purpose(self, digest: str) -> str:
        return f"value:{self.scope}:{digest}"


def placeholders_in(texts: Sequence[str]) -> set[str]:
    return {each for text in texts if "[" in text for each in _PLACEHOLDER.findall(text)}


def colliding(values: Sequence[Value]) -> frozenset[str]:
    """Short placeholders that several values share. These values get long ones, and the short one stands for none."""
    if len({value.short for value in values}) == len(values):
        return frozenset()
    counts = Counter(short for short, _ in {(value.short, value.digest) for value in values})
    return frozenset(short for short, count in counts.items() if count > 1)


def _shortened(code: str) -> set[str]:
    """The code, and all that it is with one character left out. Two codes one slip apart have one in common."""
    return {code, *(code[:at] + code[at + 1 :] for at in range(len(code)))} if len(code) <= _CODE_LENGTH + 1 else set()


def _beside(value: Value, placeholder: Hit) -> str:
    """The value, with escapes if it goes back into JSON that is inside other text."""
    return jsonio.escape(value.text) if depth_at(placeholder.before, len(placeholder.before)) else value.text


class PlaceholderTable:
    """Finds the value behind a placeholder. Most replies hold none, so it builds its index on first use."""

    def __init__(self, values: Sequence[Value] = ()) -> None:
        self._values = values

    def find(self, placeholder: Hit) -> Value | None:
        return self._by_placeholder.get(placeholder.value) or self._by_digest.get(placeholder.value[-33:-1])

    def meant_by(self, entity: str, code: str) -> Value | None:
        """The one value that a placeholder can stand for, though a character of its code be wrong, lost or added."""
        if value := self._by_placeholder.get(f"[{entity}_{code}]") or self._by_digest.get(code):
            return value if value.entity.upper() == entity else None
        near = {each.digest: each for key in _shortened(code) for each in self._by_near_code.get((entity, key), ())}
        return next(iter(near.values())) if len(near) == 1 else None

    def with_code(self, code: str) -> Value | None:
        """The value whose placeholder has exactly this code, whatever its entity."""
        found = (self._by_placeholder.get(f"[{entity}_{code}]") for entity in self.entities)
        return self._by_digest.get(code) or next(filter(None, found), None)

    @cached_property
    def entities(self) -> frozenset[str]:
        return frozenset(value.entity.upper() for value in self._values)

    @cached_property
    def has_json_values(self) -> bool:
        """Whether a value may be a number, or has escapes that JSON could spell in another way."""
        return any(value.text.isdigit() or value.written != value.text for value in self._values)

    @cached_property
    def _by_near_code(self) -> dict[tuple[str, str], list[Value]]:
        index = defaultdict(list)
        for value in self._values:
            for key in _shortened(value.digest[:_CODE_LENGTH]) if value.text else ():
                index[value.entity.upper(), key].append(value)
        return index

    def restored(self, text: str, but_for: Container[str]) -> str:
        reading = reading_of(text)
        hits = reading.hits(_PLACEHOLDERS_ONLY.scan(reading.plain).spans)
        pairs = ((hit, self.find(hit)) for hit in hits if hit.value not in but_for)
        return apply_edits(text, edits_for([(hit, _beside(value, hit)) for hit, value in pairs if value]))

    def holds(self, text: str) -> bool:
        return fold(text) in self._texts

    @cached_property
    def _by_placeholder(self) -> dict[str, Value]:
        values = {value.short: value for value in self._values}
        for short in colliding(self._values) if len(values) < len(self._values) else ():
            del values[short]
        return values

    @cached_property
    def _by_digest(self) -> dict[str, Value]:
        return {value.digest: value for value in self._values}

    @cached_property
    def _texts(self) -> set[str]:
        return {text for value in self._values for text in (value.folded, value.written)}
