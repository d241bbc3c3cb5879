"""The keys that admins have made or revoked. Only their hashes are here."""

import time

from msgspec.structs import asdict
from sqlalchemy import Connection, select

from handrail.records.sql.tables import keys, versions
from handrail.records.sql.upsert import upsert
from handrail.sessions.keys import Key

_IS_KEYS = versions.c.name == "keys"


def changed_since(connection: Connection, version: int | None) -> tuple[int, list[Key] | None]:
    """The version of the keys, and all of them unless it is still this one."""
    current = connection.execute(select(versions.c.version).where(_IS_KEYS)).scalar_one()
    if current == version:
        return current, None
    return current, [Key(**row) for row in connection.execute(select(keys).order_by(keys.c.created)).mappings()]


def add(connection: Connection, key: Key) -> bool:
    """False if a key of that name is in use."""
    _announce_change(connection)
    is_live = keys.c.revoked.is_(None) & (keys.c.expires.is_(None) | (keys.c.expires > time.time()))
    if connection.scalar(select(keys.c.hash).where(keys.c.name == key.name, is_live).limit(1)):
        return False
    connection.execute(keys.insert().values(asdict(key)))
    return True


def revoke(connection: Connection, name: str, admin: str, in_policy: Key | None) -> bool:
    """Revokes the keys of that name, the policy's among them. False if there never was one."""
    _announce_change(connection)
    upsert(connection, keys, [asdict(in_policy)] if in_policy else [])
    is_meant = keys.c.name == name
    if in_policy:  # It may be stored under an earlier name.
        is_meant |= keys.c.hash == in_policy.hash
    is_live = is_meant & keys.c.revoked.is_(None)
    connection.execute(keys.update().where(is_live).values(revoked=time.time(), revoked_by=admin))
    return connection.scalar(select(keys.c.hash).where(is_meant).limit(1)) is not None


def _announce_change(connection: Connection) -> None:
    """It also locks the row, so that two admins cannot both take a name. A restored backup repeats no version."""
    connection.execute(versions.update().where(_IS_KEYS).values(version=time.time_ns()))
