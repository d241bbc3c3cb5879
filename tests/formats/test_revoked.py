"""The store's mark for a revoked key of the policy's file still keeps that key out while the database is down."""

import asyncio
import json

from handrail.store.redis import RedisStore
from tests.formats.world import SAMPLES
from tests.support.company import Company


def test_the_key_stays_revoked(serve, on_redis, dead_url):
    sample = json.loads((SAMPLES / "1/revoked.json").read_bytes())

    async def restore():
        store = RedisStore(on_redis["store"])
        await store.put(sample["scope"], {name: mark.encode() for name, mark in sample["items"].items()}, 60)
        await store.close()

    asyncio.run(restore())
    gateway = Company(serve, **on_redis, database=dead_url.replace("http", "postgresql"))
    assert [gateway.ask(key).status_code for key in ("data", "support")] == [401, 200]
