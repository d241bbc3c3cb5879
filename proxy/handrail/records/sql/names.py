"""Users' names, which are often e-mail addresses, rest only hashed or encrypted.

The key for that is the database's own, and is kept there encrypted with the policy's `secret`. So a new secret
changes one row, and old records can still be searched and erased.
"""

import secrets
from collections.abc import Iterable, Sequence
from typing import Self

from sqlalchemy import Connection, select

from handrail.jsonio import utf8
from handrail.records.sql.tables import data_keys, users
from handrail.records.sql.upsert import upsert
from handrail.sessions.keyring import Keyring

UNREADABLE = "(written with another secret)"
_PURPOSE = "records:1"
_BATCH = 5000


class UserNames:
    def __init__(self, keys: Sequence[str]) -> None:
        self._keyring = Keyring(keys)

    @classmethod
    def load(cls, connection: Connection, keyring: Keyring) -> Self:
        """Call it under the migrations' lock. A secret that opens none of the keys gets one of its own."""
        rows = connection.execute(select(data_keys).order_by(data_keys.c.id)).all()
        opened = [(key, sealed) for _, sealed in rows if (key := keyring.open_json(sealed, _PURPOSE))]
        keys = list(dict.fromkeys(key for key, _ in opened)) or [secrets.token_hex(32)]
        current = {key for key, sealed in opened if not keyring.is_stale(sealed, _PURPOSE)}
        # Rows under an earlier secret stay, for the replicas that do not have the new one yet.
        for id, key in enumerate((key for key in keys if key not in current), len(rows)):
            connection.execute(data_keys.insert().values(id=id, sealed=keyring.seal_json(key, _PURPOSE)))
        return cls(keys)

    def hash(self, name: str) -> bytes:
        return bytes.fromhex(self._keyring.digest(utf8(name)))

    def hashes(self, name: str) -> list[bytes]:
        """Under each key that this secret opens."""
        return list(map(bytes.fromhex, self._keyring.digests(utf8(name))))

    def keep(self, connection: Connection, names: Iterable[str]) -> dict[str, bytes]:
        """Stores the names, and gives the hash of each."""
        hashes = {name: self.hash(name) for name in names if name}
        rows = [{"user": hash, "name": self._keyring.seal(utf8(name), hash)} for name, hash in hashes.items()]
        upsert(connection, users, rows)
        return hashes

    def of(self, connection: Connection, hashes: Iterable[bytes | None]) -> dict[bytes, str]:
        wanted, names = list(set(filter(None, hashes))), {}
        for at in range(0, len(wanted), _BATCH):
            for hash, sealed in connection.execute(select(users).where(users.c.user.in_(wanted[at : at + _BATCH]))):
                name = self._keyring.open(sealed, hash)
                names[hash] = UNREADABLE if name is None else name.decode(errors="surrogatepass")
        return names
