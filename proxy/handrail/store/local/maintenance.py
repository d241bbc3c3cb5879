"""All of the local store's work that is slow or waits for the disk, on a thread of its own."""

import os
import shutil
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from handrail.store.local import database

INTERVAL = 1.0
LEAST_SHARE = 64 << 20  # A caller may always have this much.
_WRITES_PER_CHECKPOINT = 2000
_ROWS_PER_WRITE = 4  # How many the sweep looks at in each table, so that it keeps up with any load.
_LOCK_SECONDS = 0.05  # Requests wait while a checkpoint does.
_BATCH = 500
_SIZES = f"""
SELECT substr(key, 1, {database.CALLER_BYTES}), sum(size) FROM (
    SELECT key, 64 + ifnull(length(value), 0) AS size FROM records UNION ALL SELECT key, 64 FROM links
    UNION ALL SELECT key, 32 + length(value) FROM turns UNION ALL SELECT key, 160 + length(value) FROM fields
) GROUP BY 1
"""


class Maintenance:
    def __init__(self, path: Path) -> None:
        self.damage = ""  # Once it is set, nothing that the file says can be trusted.
        self.over_share: frozenset[bytes] = frozenset()  # The callers that hold more than is still free.
        self._path = path
        self._file = path.stat()
        self._sizes: dict[bytes, int] = {}
        self._swept_to: dict[str, bytes | int] = {}  # SQLite sorts any bytes after 0.
        self._next_count = 0.0
        self._writes = 1  # Since the last checkpoint. A process that was killed may have left some.
        self._has_swept = False
        self._is_stopping = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[database.connect(path, _LOCK_SECONDS)], daemon=True)
        self._thread.start()

    def note_writes(self, count: int) -> None:
        self._writes += count
        if self._writes >= _WRITES_PER_CHECKPOINT:
            self._wake.set()

    def note_failure(self, error: sqlite3.Error) -> None:
        if database.is_damage(error):
            self.damage = "its database is damaged"

    def stop(self) -> None:
        self._is_stopping = True
        self._wake.set()
        self._thread.join()

    def _run(self, connection: sqlite3.Connection) -> None:
        with closing(connection):
            while not (self._is_stopping or self.damage):
                self._wake.wait(INTERVAL)
                self._wake.clear()
                # Each is tried again in the next round. On a full disk, any one may be what makes room.
                for task in (self._check_file, self._sweep, self._checkpoint, self._check_shares):
                    try:
                        task(connection)
                    except sqlite3.Error as error:
                        self.note_failure(error)

    def _check_file(self, _: sqlite3.Connection) -> None:
        """Notices a removed or replaced file. SQLite would go on writing to it, unseen by others and by a restart."""
        with suppress(OSError):
            if os.path.samestat(now := self._path.stat(), self._file) and now.st_size:
                return
        self.damage = "its database has been removed or replaced"

    def _sweep(self, connection: sqlite3.Connection) -> None:
        """Looks at the next stretch of each table, and goes on for as long as much of it has expired."""
        deadline = time.monotonic() + INTERVAL / 2
        for table in database.EXPIRING:
            rounds = 1 + self._writes * _ROWS_PER_WRITE // _BATCH
            while rounds and time.monotonic() < deadline:
                removed, is_at_end = self._sweep_stretch(connection, table)
                rounds = 0 if is_at_end else rounds - (removed < _BATCH // 5)

    def _sweep_stretch(self, connection: sqlite3.Connection, table: str) -> tuple[int, bool]:
        key, after, now = database.EXPIRING[table], self._swept_to.get(table, 0), time.time()
        stretch = f"SELECT {key}, expires FROM {table} WHERE {key} > ? ORDER BY {key} LIMIT {_BATCH}"
        summary = f"SELECT max({key}), min(expires), count(*) FROM ({stretch})"
        last, earliest, count = connection.execute(summary, [after]).fetchone()
        removed = 0
        if count and earliest <= now:
            expired = f"DELETE FROM {table} WHERE {key} > ? AND {key} <= ? AND expires <= ?"
            removed = connection.execute(expired, [after, last, now]).rowcount
            self._has_swept = True
            time.sleep(0.002)  # Requests get their turn at the lock.
        self._swept_to[table] = last if count == _BATCH else 0
        return removed, count < _BATCH

    def _checkpoint(self, connection: sqlite3.Connection) -> None:
        """Moves the log into the database, and starts it again."""
        if not (self._writes or self._has_swept):
            return
        self._writes, self._has_swept = 0, False
        # The first does most of the work while requests go on writing. Under load it would never catch up by itself.
        connection.executescript("PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(RESTART)")
        # The first write to a new log waits for the disk, so it had better be ours than a request's.
        connection.execute(f"PRAGMA user_version = {database.VERSION}")

    def _check_shares(self, connection: sqlite3.Connection) -> None:
        """Finds the callers that hold more than is free, so that none can fill the disk for the others."""
        unused = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        with suppress(OSError):
            share = max(LEAST_SHARE, shutil.disk_usage(self._path).free + connection.execute(unused).fetchone()[0])
            if self._path.stat().st_size > share and (started := time.monotonic()) > self._next_count:
                self._sizes = dict(connection.execute(_SIZES))
                self._next_count = started + 20 * (time.monotonic() - started)  # It reads the whole file.
            self.over_share = frozenset(scope for scope, size in self._sizes.items() if size > share)
