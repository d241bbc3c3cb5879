"""What a session remembers besides its values, by name and encrypted. When it is full, the oldest note goes."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from handrail.jsonio import Json, utf8
from handrail.sessions.keyring import Keyring

MAX_NOTES = 1000
MAX_BYTES = 4 << 20

_BULKY = ("turns:", "after:")  # Hidden turns. They go first, as a history is valid without them.


class _Note(NamedTuple):
    field: str
    size: int
    value: Json


class Notes:
    def __init__(self, keyring: Keyring, scope: str, sealed: Mapping[str, bytes]) -> None:
        self._keyring = keyring
        self._scope = scope
        self._notes: dict[str, _Note] = {}  # Oldest first.
        self._changes: dict[str, bytes] = {}
        contents = {field: keyring.open_json(data, self._purpose(field)) for field, data in sealed.items()}
        opened = [(content, field) for field, content in contents.items() if content]
        for (_, name, value), field in sorted(opened, key=lambda pair: pair[0][0]):
            self._keep(name, _Note(field, len(sealed[field]), value))
        for content, field in opened:
            if field not in self._changes and keyring.is_stale(sealed[field], self._purpose(field)):
                self._seal_again(*content)

    def get(self, name: str) -> Json:
        return self._notes[name].value if name in self._notes else None

    def starting_with(self, prefix: str) -> list[Json]:
        return [note.value for name, note in self._notes.items() if name.startswith(prefix)]

    def set(self, name: str, value: Json) -> None:
        field = self._keyring.digest(utf8(f"note:{self._scope}:{name}"))
        sealed = self._keyring.seal_json([time.time(), name, value], self._purpose(field))
        if len(sealed) > MAX_BYTES:
            self.forget(name)
            return
        self._keep(name, _Note(field, len(sealed), value))
        self._changes[field] = sealed
        size = sum(note.size for note in self._notes.values())
        while size > MAX_BYTES or len(self._notes) > MAX_NOTES:
            oldest = next((name for name in self._notes if name.startswith(_BULKY)), next(iter(self._notes)))
            size -= self._notes[oldest].size
            self.forget(oldest)

    def forget(self, name: str) -> None:
        if note := self._notes.pop(name, None):
            self._changes[note.field] = b""

    def take_changes(self) -> dict[str, bytes]:
        changes, self._changes = self._changes, {}
        return changes

    def _seal_again(self, written_at: float, name: str, value: Json) -> None:
        """Re-encrypts a note. It keeps its time and gets a new field, so it can't replace a parallel write."""
        field = self._keyring.digest(utf8(f"note:{self._scope}:{name}:{written_at}"))
        note = self._notes[name]
        self._notes[name] = note._replace(field=field)
        self._changes[note.field] = b""
        self._changes[field] = self._keyring.seal_json([written_at, name, value], self._purpose(field))

    def _keep(self, name: str, note: _Note) -> None:
        self.forget(name)  # Under an earlier secret, it had another field.
        self._notes[name] = note

    def _purpose(self, field: str) -> str:
        return f"note:{self._scope}:{field}"
