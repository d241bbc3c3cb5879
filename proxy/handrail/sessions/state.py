"""What users' stages keep for a session. Each key is a note, so that parallel requests can write different ones."""

from handrail import jsonio
from handrail.errors import Unavailable
from handrail.jsonio import Json
from handrail.sessions.notes import Notes

MAX_KEYS = 200
MAX_BYTES = 1 << 20


class State:
    def __init__(self, notes: Notes, prefix: str) -> None:
        self._notes = notes
        self._prefix = prefix
        self._saved = {key: jsonio.dumps(value) for key, value in notes.starting_with(prefix)}
        self.values: dict[str, Json] = {key: jsonio.loads(data) for key, data in self._saved.items()}

    def keep(self) -> None:
        """Writes the changes to the notes, which are saved with the reply. Ones that cannot be kept are undone."""
        try:
            now = self._encoded()
        except Unavailable:
            self.values.clear()
            self.values |= {key: jsonio.loads(data) for key, data in self._saved.items()}
            raise
        for key in self._saved.keys() - now.keys():
            self._notes.forget(self._prefix + key)
        for key, data in now.items():
            if data != self._saved.get(key):
                self._notes.set(self._prefix + key, [key, jsonio.loads(data)])
        self._saved = now

    def _encoded(self) -> dict[str, bytes]:
        try:
            encoded = {"" + key: jsonio.dumps(value) for key, value in self.values.items()}  # Only text adds to "".
        except (TypeError, ValueError, RecursionError):
            raise Unavailable("the session's state must be JSON, with text for its keys") from None
        if len(encoded) > MAX_KEYS or sum(len(key) + len(data) for key, data in encoded.items()) > MAX_BYTES:
            raise Unavailable(f"the session's state is over {MAX_KEYS} keys or {MAX_BYTES >> 20} MB")
        return encoded
