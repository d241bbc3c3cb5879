"""Connections and transactions, on SQLite or PostgreSQL."""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import Connection, Engine, QueuePool, create_engine, exc

from handrail.jsonio import Json
from handrail.records.address import IN_MEMORY, IN_STATE_FOLDER, sqlite_file
from handrail.records.entries import Batch, DatabaseDown, Holding, Refused, Search, SpendQuery
from handrail.records.sql import erasing, keys, reading, writing
from handrail.records.sql.migrations import migrate
from handrail.records.sql.names import UserNames
from handrail.sessions.keyring import Keyring
from handrail.sessions.keys import Key
from handrail.store.local.folder import UnusableFolder, open_folder

_WAIT_SECONDS = 5
_CONNECTIONS = 4
# So that a server that has gone without a word is noticed. The URL's own settings win.
_POSTGRESQL = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10, "application_name": "handrail"}


class Database:
    """Each public method is one transaction, and may raise DatabaseDown."""

    def __init__(self, url: str, state_folder: Path, keyring: Callable[[], Keyring]) -> None:
        self._url, self._state_folder, self._keyring = url, state_folder, keyring
        self._lock = threading.Lock()
        self._is_ready = False
        self._names: tuple[Keyring, UserNames] | None = None
        is_postgresql = url.startswith("postgresql://")
        self._engine: Engine = create_engine(
            "postgresql+psycopg://" if is_postgresql else "sqlite://",
            creator=partial(_connect_to_postgresql, url) if is_postgresql else self._connect_to_sqlite,
            poolclass=QueuePool,
            pool_size=1 if url == IN_MEMORY else _CONNECTIONS,  # Each connection would have a memory of its own.
            max_overflow=0,
            pool_timeout=_WAIT_SECONDS,
            pool_pre_ping=is_postgresql,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def write(self, batch: Batch, writer: str) -> None:
        with self._step(writes=True) as (connection, names):
            writing.write(connection, names, batch, writer)

    def prune(self, oldest: float, most_requests: int | None) -> bool:
        with self._step(writes=True) as (connection, _):
            return writing.prune(connection, oldest, most_requests)

    def search(self, query: Search) -> list[dict[str, Json]]:
        with self._step() as (connection, names):
            return reading.search(connection, names, query)

    def spend(self, query: SpendQuery) -> list[dict[str, Json]]:
        with self._step() as (connection, names):
            return reading.spend(connection, names, query)

    def holdings_of(self, user: str) -> list[Holding]:
        with self._step() as (connection, names):
            return erasing.holdings_of(connection, names, user)

    def erase(self, user: str) -> int:
        with self._step(writes=True) as (connection, names):
            return erasing.erase(connection, names, user)

    def keys_since(self, version: int | None) -> tuple[int, list[Key] | None]:
        with self._step() as (connection, _):
            return keys.changed_since(connection, version)

    def add_key(self, key: Key) -> bool:
        with self._step(writes=True) as (connection, _):
            return keys.add(connection, key)

    def revoke_key(self, name: str, admin: str, in_policy: Key | None) -> bool:
        with self._step(writes=True) as (connection, _):
            return keys.revoke(connection, name, admin, in_policy)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _step(self, *, writes: bool = False) -> Iterator[tuple[Connection, UserNames]]:
        try:
            names = self._prepared(self._keyring())
            with self._transaction(writes=writes) as connection:
                yield connection, names
        except (exc.DataError, exc.IntegrityError) as error:
            raise Refused(_cause(error.orig)) from None
        except exc.DBAPIError as error:
            self._is_ready = False  # It may come back empty, or with a later schema.
            raise DatabaseDown(_cause(error.orig)) from None
        except exc.TimeoutError:
            raise DatabaseDown("it does not answer") from None
        except (UnusableFolder, OSError) as error:
            raise DatabaseDown(str(error)) from None

    def _prepared(self, keyring: Keyring) -> UserNames:
        if not (self._is_ready and self._names and self._names[0] is keyring):
            if not self._lock.acquire(timeout=_WAIT_SECONDS):
                raise DatabaseDown("it does not answer")
            try:
                with self._transaction(writes=True) as connection:
                    migrate(connection)
                    names = UserNames.load(connection, keyring)
                self._names, self._is_ready = (keyring, names), True
            finally:
                self._lock.release()
        return self._names[1]

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            if connection.dialect.name == "sqlite":  # A reader that turns writer would fail, and not wait its turn.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield connection

    def _connect_to_sqlite(self) -> sqlite3.Connection:
        file = sqlite_file(self._url)
        if self._url == IN_STATE_FOLDER:
            open_folder(self._state_folder)
            file = str(self._state_folder / "records.sqlite")
        # Two processes that both switch a new file to WAL would refuse each other.
        with FileLock(f"{file}.lock", _WAIT_SECONDS, mode=0o600) if file else nullcontext():
            if file and not Path(file).exists():
                Path(file).touch(0o600)
            connection = sqlite3.connect(
                file or ":memory:", _WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON"
            )
        return connection


def _connect_to_postgresql(url: str) -> Any:
    import psycopg

    # Each search has its own best plan, which a prepared statement would stop looking for.
    return psycopg.connect(**{**_POSTGRESQL, **psycopg.conninfo.conninfo_to_dict(url)}, prepare_threshold=None)  # type: ignore[arg-type]


def _cause(error: BaseException | None) -> str:
    """The first line of a driver's error. It has no password, unless it quotes a URL that it could not read."""
    line = str(error).strip().partition("\n")[0]
    return "its URL cannot be read" if re.search(r"://|percent-encoded|URI", line) else line[:300]
