"""A stored `family` record still leads a subagent to its main agent's counts."""

import json
import sqlite3
import time
from contextlib import closing

import pytest
import redis

from handrail.store.base import Charge, SessionPosition, SessionQuery
from handrail.store.local.folder import open_folder
from handrail.store.local.store import LocalStore
from handrail.store.redis import RedisStore
from tests.formats.world import SAMPLES

SAMPLE = json.loads((SAMPLES / "1/family.json").read_bytes())


@pytest.fixture
async def in_redis(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        client.mset(SAMPLE["redis"])
    yield (store := RedisStore(redis_server.url))
    await store.close()


@pytest.fixture
async def in_local(state_folder):
    store = LocalStore(database := open_folder(state_folder).database)
    await store.ping()
    with closing(sqlite3.connect(database)) as connection, connection:
        rows = [(bytes.fromhex(key), time.time() + 60, bytes.fromhex(value)) for key, value in SAMPLE["local"].items()]
        connection.executemany("INSERT INTO records VALUES (?, ?, ?)", rows)
    yield store
    await store.close()


async def test_a_subagent_goes_on_with_its_main_agents_counts(in_redis, in_local):
    for store in (in_redis, in_local):
        query = SessionQuery([], "", "new", named=True, continues_run=False)
        loaded = await store.load_session("caller", SessionPosition("child", "new", {}, {}), query, Charge("calls"), 60)
        assert (loaded.main, loaded.account) == (("main", "run"), "main")
        assert (loaded.position.session_tallies, loaded.position.run_tallies) == ({"calls": 8}, {"calls": 3})
