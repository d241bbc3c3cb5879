"""A stored response, the records of who made what, and a token that a client holds all still work."""

import asyncio
import json

from handrail.store.local.folder import open_folder
from handrail.store.local.store import LocalStore
from handrail.store.redis import RedisStore
from handrail.testing import failure, user
from tests.formats.world import SAMPLES

SAMPLE = json.loads((SAMPLES / "1/translated.json").read_bytes())


async def fill(store):
    await store.put(SAMPLE["scope"], {key: bytes.fromhex(item) for key, item in SAMPLE["items"].items()}, 60)
    await store.close()


def test_a_conversation_goes_on_at_the_backup_that_began_it(
    serve, upstream, backup, with_backup, any_store, state_folder
):
    asyncio.run(fill(RedisStore(any_store["store"]) if any_store else LocalStore(open_folder(state_folder).database)))
    with_backup["upstreams"]["spare"]["speaks"] = ["messages"]
    settings = {**with_backup, **any_store, "secret": SAMPLE["secret"]}
    sdk, response = serve({"use": "fallback", "models": ["spare"]}, **settings).sdk, SAMPLE["response"]
    sdk.responses.create(model="m", input="More.", previous_response_id=response["id"])
    assert not upstream.seen
    upstream.says(failure(503))
    sdk.responses.create(model="m", input=[user("Hi."), *response["output"], user("More.")])
    for seen in backup.seen:
        assert [each.text for each in seen.messages] == ["Hi.", "Hello.", "More."]
        assert seen.body["messages"][1]["content"][0] == {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    assert len(backup.seen) == 2
