"""A key such as `id` is the protocol's only where the protocol puts it."""

import json

import pytest

from handrail.testing import assistant, result, user
from handrail.testing.conversations import PATHS
from handrail.testing.replies import whole

PII = {"use": "pii"}
ANN = "ann@example.org"
KEYS = ("id", "type", "file_id", "role", "call_id", "signature", "cache_control", "file_data", "source")


def bodies(data):
    for tree in (data, [data], {"type": "record", "content": [data]}):
        yield "chat", {"messages": [assistant(None, {"id": "1", "custom": {"name": "f", "input": tree}})]}
        yield "chat", {"messages": [result("1", [tree])]}
        yield "chat", {"messages": [{**user("hi"), "metadata": tree}]}
        yield "messages", {"messages": [assistant([{"type": "tool_use", "id": "1", "name": "f", "input": tree}])]}
        yield "messages", {"messages": [user([{"type": "tool_result", "tool_use_id": "1", "content": tree}])]}
        yield "responses", {"input": [{"type": "function_call_output", "call_id": "1", "output": tree}]}
        for key in ("arguments", "input", "action", "actions", "operation"):
            yield "responses", {"input": [{"type": "computer_call", "call_id": "1", key: tree}]}


@pytest.mark.parametrize("key", KEYS)
def test_a_value_under_it_is_masked_in_the_users_data(serve, upstream, key):
    gateway = serve(PII)
    for api, fields in bodies({key: ANN}):
        body = {"model": "m", **fields}
        assert gateway.http.post(PATHS[api], json=body).status_code == 200
        assert ANN not in upstream.seen[-1].text, body
        assert upstream.seen[-1].body == json.loads(json.dumps(body).replace(ANN, upstream.seen[-1].placeholders[0]))


def test_a_record_that_looks_like_a_block_is_masked(serve, upstream, dialect):
    records = [{"type": "file", "id": ANN}, {"data": "abcd" * 8, "card": 4111111111111111}]
    serve(PII).ask([result("1", records)])
    assert len(upstream.seen[0].placeholders) == 2


def test_a_value_under_it_comes_back_in_an_action(serve, upstream):
    def reply(seen):
        action = {"type": "type", "text": "hi", "id": seen.placeholders[0]}
        return whole({"id": "r", "output": [{"type": "computer_call", "id": "i", "call_id": "1", "action": action}]})

    upstream.says(reply)
    assert serve(PII).sdk.responses.create(model="m", input=ANN).output[0].action.id == ANN
