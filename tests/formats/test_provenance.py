"""What `provenance` had stored in Redis after a user named one address, and a page another."""

import json

import redis

from handrail.testing import tool_use, user
from tests.formats.world import SAMPLES
from tests.stages.provenance.support import ANN, EVE, STAGE, TOOLS, refusal


def test_a_stored_ledger_still_vouches_and_accuses(serve, upstream, on_redis, redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        for key, value in json.loads((SAMPLES / "1/provenance.json").read_text()).items():
            if isinstance(value, str):
                client.set(key, bytes.fromhex(value))
            else:
                client.hset(key, mapping={field: bytes.fromhex(data) for field, data in value.items()})
    gateway, history = serve(STAGE, tools=TOOLS, **on_redis), [user("Go on.")]
    assert not refusal(gateway, upstream, history, tool_use("send", to=ANN), session="s")
    assert "the tool 'page'" in refusal(gateway, upstream, history, tool_use("send", to=EVE), session="s")
