"""Brings a database up to this release's schema. Replicas that start together take turns."""

from collections.abc import Callable

from sqlalchemy import Connection, inspect, select, text

from handrail.records.entries import DatabaseDown
from handrail.records.sql.tables import metadata, versions

VERSION = 1
# By the version that each leads to, from the one before it. A new database is made at the latest in one step.
STEPS: dict[int, Callable[[Connection], None]] = {}

_LOCK = int.from_bytes(b"handrail", "big")


def lock(connection: Connection) -> None:
    """Keeps out every other transaction that calls this. In SQLite, each that writes does so anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": _LOCK})


def migrate(connection: Connection) -> None:
    lock(connection)
    if not inspect(connection).has_table(versions.name):
        metadata.create_all(connection, checkfirst=False)
        connection.execute(versions.insert(), [{"name": "schema", "version": VERSION}, {"name": "keys", "version": 0}])
        return
    is_schema = versions.c.name == "schema"
    found = connection.execute(select(versions.c.version).where(is_schema)).scalar_one()
    if found > VERSION:
        raise DatabaseDown(f"its schema has version {found}, from a later release; this one knows up to {VERSION}")
    for version in range(found + 1, VERSION + 1):
        STEPS[version](connection)
        connection.execute(versions.update().where(is_schema).values(version=version))
