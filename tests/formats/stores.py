"""Each store as a sample is saved from it and loaded into it."""

import hashlib
import json
import sqlite3
import time
from contextlib import closing

from tests.formats import snapshot
from tests.support.redis_server import RedisServer


class RedisSample:
    keyless_policy = "1/redis/keyless.yaml"

    def __init__(self, scratch):
        self.server = RedisServer(scratch)
        self.env = {"REDIS_URL": self.server.url}

    def save(self, folder):
        keys = snapshot.dump(self.server.client)
        (folder / "keys.json").write_text(json.dumps(keys, indent=1, ensure_ascii=False) + "\n")

    def load(self, folder):
        """Gives the time at which the sample was saved."""
        self.server.client.flushall()
        snapshot.load(self.server.client, keys := json.loads((folder / "keys.json").read_bytes()))
        return keys["taken_at"]

    def hashes(self):
        client = self.server.client
        return [client.hgetall(key) for key in sorted(client.keys("*:notes:*") + client.keys("*{paused:*"))]

    def drop_claims(self):
        self.server.client.delete(*self.server.client.keys("*{making:*"))

    def close(self):
        self.server.stop()


class LocalSample:
    """As SQL, which a person can compare. The folder's secret is built here, as it has the shape of a key."""

    keyless_policy = "1/local/keyless.yaml"
    env = {"REDIS_URL": "local"}

    def __init__(self, folder):
        self._file = folder / "store.sqlite"
        (folder / "secret").write_text(hashlib.sha256(b"the secret of the samples").hexdigest())

    def save(self, folder):
        with self._opened() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            lines = [f"-- {time.time()}", f"PRAGMA user_version = {version};", *database.iterdump()]
        (folder / "store.sql").write_text("\n".join(lines) + "\n")

    def load(self, folder):
        sql, is_new = (folder / "store.sql").read_text(), not self._file.exists()
        with self._opened() as database:
            if is_new:
                database.executescript(f"PRAGMA journal_mode = WAL;\n{sql}")
            else:  # A gateway has it open.
                emptied = [f"DELETE FROM {table};" for table in ("records", "fields", "turns", "links")]
                rows = [line for line in sql.splitlines() if line.startswith("INSERT")]
                database.executescript("\n".join(["BEGIN IMMEDIATE;", *emptied, *rows, "COMMIT;"]))
        return float(sql.split()[1])

    def hashes(self):
        with self._opened() as database:
            return [{field: value} for field, value in database.execute("SELECT field, value FROM fields ORDER BY key")]

    def drop_claims(self):
        with self._opened() as database:
            database.execute("DELETE FROM records WHERE expires < ?", (time.time() + 11,))

    def close(self):
        pass

    def _opened(self):
        return closing(sqlite3.connect(self._file, isolation_level=None))
