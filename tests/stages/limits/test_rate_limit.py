import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import openai
import pytest

from handrail.testing import failure, user
from handrail.testing.replies import Raw
from tests.support.clients import every_dialect
from tests.support.gateway import eventually
from tests.support.tools import NO_DELETE, calling


def limit(**options):
    return {"use": "rate_limit", "window": "1h", **options}


def statuses(gateway, count, **options):
    return [gateway.post("hi", **options).status_code for _ in range(count)]


def test_fifty_parallel_requests_on_two_replicas_get_exactly_the_limit(serve, upstream, on_redis):
    replicas = [serve(limit(requests=5), **on_redis) for _ in range(2)]
    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(lambda at: replicas[at % 2].post("hi"), range(50)))
    assert (sorted(each.status_code for each in replies), len(upstream.seen)) == ([200] * 5 + [429] * 45, 5)


@every_dialect
def test_the_refusal_is_a_429_with_the_wait(serve, stream):
    gateway = serve(limit(requests=1))
    gateway.ask("hi", stream)
    refused = gateway.post("hi", stream=stream)
    assert (refused.status_code, refused.json()["error"]["type"]) == (429, "rate_limit_error")
    assert 3500 < int(refused.headers["retry-after"]) <= 3600
    assert gateway.decided("rate_limit", "deny") == 1


def test_a_client_that_waits_as_told_is_served(serve, any_store):
    gateway = serve(limit(requests=2, window="500ms"), **any_store)
    refused = eventually(lambda: [reply for reply in [gateway.post("hi")] if reply.status_code == 429])[0]
    time.sleep(int(refused.headers["retry-after-ms"]) / 1000 + 0.002)
    assert gateway.post("hi").status_code == 200


def test_each_key_user_and_session_has_its_own(serve):
    by_key, by_user, by_session = (
        serve(limit(requests=1, per=per), {"use": "pii"}) for per in ("key", "user", "session")
    )
    assert [by_key.post("hi", {"authorization": key}).status_code for key in "aba"] == [200, 200, 429]
    users = ["ann@x.org", "bo@x.org", "ann@x.org", None, None]
    assert [by_user.post("hi", user=each).status_code for each in users] == [200, 200, 429, 200, 429]
    assert [by_session.post("hi", {"x-session-id": name}).status_code for name in "aba"] == [200, 200, 429]
    first = by_session.ask("Hello.")
    assert by_session.post([user("Hello."), first.message, user("More.")]).status_code == 429


def test_a_request_counts_once_however_many_calls_it_takes(serve, upstream, with_backup):
    judge = {"use": "judge", "rubric": "Be kind.", "model": "judge"}
    gateway = serve(limit(requests=2), judge, NO_DELETE, {"use": "retry", "backoff": 0}, **with_backup)
    turns = iter([failure(500), calling("delete")(None), "ok", "ok"])
    upstream.says(lambda seen: '{"flagged": false}' if seen.body["model"] == "judge" else next(turns))
    assert gateway.post([user("a"), user("b"), user("c")]).status_code == 200
    assert statuses(gateway, 2) == [200, 429]
    assert gateway.post([user("d"), user("e")]).json()["error"]["code"] == "rate_limit"


@pytest.mark.parametrize(
    "other", [{"use": "budget", "tokens": 0}, {"use": "model_call_limit", "per_run": 0, "action": "deny"}]
)
def test_a_request_that_another_limit_refuses_uses_nothing(serve, other, any_store):
    gateway = serve(limit(requests=1, tokens=1000), other | {"when": "model == 'dear'"}, **any_store)
    assert statuses(gateway, 10, model="dear") + statuses(gateway, 2) == [403] * 10 + [200, 429]


def test_tokens_are_reserved_and_then_settled_at_what_was_used(serve, upstream):
    gateway, gate = serve(limit(tokens=100)), Event()
    upstream.says(Raw([gate, b'{"choices": [{}], "usage": {"prompt_tokens": 40}}'], headers={}), "ok")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(gateway.post, "hi", max_tokens=80)
        eventually(lambda: upstream.seen)
        assert statuses(gateway, 1, max_tokens=20) == [429]
        gate.set()
    assert first.result().status_code == 200
    assert statuses(gateway, 5, max_tokens=20) == [200, 200, 200, 200, 429]  # Each needs 24, and uses 12.


def test_a_prompt_that_can_never_fit_is_not_told_to_wait(serve):
    gateway = serve(limit(tokens=50))
    with pytest.raises(openai.PermissionDeniedError, match="can never fit the rate limit of 50 tokens"):
        gateway.ask("word " * 200)
    assert gateway.ask("hi", max_tokens=32000).content == "ok"


def test_shadow_counts_and_changes_nothing(serve, upstream):
    gateway = serve(limit(requests=1, tokens=1000, mode="shadow"))
    assert statuses(gateway, 3, stream=True) == [200] * 3
    assert gateway.decided("rate_limit", "deny", "shadow") == 2
    assert "stream_options" not in upstream.seen[0].body


def test_without_redis_it_fails_closed_unless_told_otherwise(serve, on_redis, redis_server):
    strict, lenient = (serve(limit(requests=9, on_error=each), **on_redis) for each in ("deny", "allow"))
    redis_server.stop()
    assert statuses(strict, 1) + statuses(lenient, 1) == [503, 200]
