"""The SQLite file: its tables, and how it is opened."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

VERSION = 1
CALLER_BYTES = 12  # Every key begins with a hash of its caller's scope.
EXPIRING = {"records": "key", "links": "key", "turns": "id"}  # The tables whose rows expire, and their primary keys.

# A hash is a record with no value, which holds its expiry, and rows of `fields`. Those can be megabytes, and a search
# of a table WITHOUT ROWID reads each row that it passes whole. No index has `expires`: every request would pay for it.
_TABLES = f"""
PRAGMA page_size = 1024;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE records (key BLOB PRIMARY KEY, expires REAL NOT NULL, value BLOB) WITHOUT ROWID;
CREATE TABLE fields (key BLOB NOT NULL, field TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (key, field));
CREATE TRIGGER drop_fields AFTER DELETE ON records WHEN old.value IS NULL
    BEGIN DELETE FROM fields WHERE key = old.key; END;
CREATE TABLE turns (id INTEGER PRIMARY KEY, key BLOB NOT NULL, expires REAL NOT NULL, value BLOB NOT NULL);
CREATE TABLE links (
    key BLOB PRIMARY KEY, expires REAL NOT NULL, turn INTEGER NOT NULL, owner BLOB NOT NULL,
    ambiguous INTEGER NOT NULL, unspent INTEGER NOT NULL
) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""
_LOG_MAGIC = b"\x37\x7f\x06"


class Damaged(Exception):
    """A file is not as Handrail wrote it."""


def create(path: Path) -> None:
    path.touch(0o600)  # SQLite gives the files beside it the same mode.
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(_TABLES)


def check(path: Path) -> None:
    """Raises Damaged where SQLite would silently start afresh, or from an older state."""
    if not path.is_file() or not path.stat().st_size:
        raise Damaged("its database is missing or empty")
    with suppress(FileNotFoundError), open(f"{path}-wal", "rb") as log:
        if log.read(len(_LOG_MAGIC)) not in (b"", _LOG_MAGIC):
            raise Damaged("the log of its database is damaged")
    with closing(connect(path, timeout=30)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
    if version != VERSION:
        raise Damaged(f"its database has format {version}, and this release reads format {VERSION}")


def connect(path: Path, timeout: float) -> sqlite3.Connection:
    """Opens the file, but never creates it. A statement may block for `timeout` while another process writes."""
    url = f"{path.as_uri()}?mode=rw"
    database = sqlite3.connect(url, 30, uri=True, isolation_level=None, check_same_thread=False)
    # A commit is handed to the system, so it outlives the process. Only checkpoints wait for the disk.
    database.executescript(
        f"""PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {16 << 20};
        PRAGMA busy_timeout = {round(timeout * 1000)};"""
    )
    return database


def is_busy(error: sqlite3.Error) -> bool:
    return _code_of(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


def is_damage(error: sqlite3.Error) -> bool:
    return _code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _code_of(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
