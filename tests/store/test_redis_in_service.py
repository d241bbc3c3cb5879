import re

import pytest

from handrail.testing import Say, user
from tests.support.gateway import eventually

LIMIT, PII = {"use": "model_call_limit", "per_session": 3}, {"use": "pii"}


def test_keys_are_versioned_tagged_and_expiring_and_hold_no_text(serve, upstream, on_redis, redis_server):
    gateway = serve(LIMIT, PII, **on_redis)
    upstream.says(lambda seen: Say(seen.last))
    history = [user("ann@x.org")]
    gateway.ask([*history, gateway.ask(history).message, user("bo@y.org")])
    gateway.ask(history, session="ann@x.org")
    client = redis_server.client
    keys = set(client.keys()) - {names := b"handrail:1:{policy}:item:names"}
    assert client.ttl(names) > 0
    assert {key.split(b":")[3] for key in keys} == {b"link", b"next", b"values", b"session", b"run", b"family"}
    for key in keys:
        assert re.fullmatch(rb"handrail:1:\{[0-9a-f]{32}\}:[a-z]+:[0-9a-f]+", key)
        assert 0 < client.ttl(key) <= 86400
        assert b".org" not in repr(client.hgetall(key) if client.type(key) == b"hash" else client.get(key)).encode()


def test_a_request_takes_two_round_trips(serve, on_redis, redis_server):
    gateway = serve(LIMIT, PII, **on_redis)
    history = [user("hi")]
    history += [gateway.ask(history).message, user("ann@x.org")]
    redis_server.client.config_resetstat()
    gateway.ask(history, stream=True)
    assert redis_server.client.info("commandstats")["cmdstat_evalsha"]["calls"] == 2


@pytest.mark.parametrize("stage", [LIMIT, PII], ids=lambda stage: stage["use"])
def test_down_is_503_and_service_returns_when_it_restarts_empty(serve, upstream, on_redis, redis_server, stage, stream):
    gateway = serve(stage, **on_redis)
    assert gateway.post("hi").status_code == gateway.http.get("/readyz").status_code == 200
    redis_server.stop()
    response = gateway.post("hi", stream=stream)
    assert (response.status_code, len(upstream.seen)) == (503, 1)
    assert "Redis store is unavailable" in response.json()["error"]["message"]
    assert [gateway.http.get(path).status_code for path in ("/readyz", "/healthz")] == [503, 200]
    assert gateway.metric("store_errors_total") == 2  # The request, and the probe.
    redis_server.start()
    eventually(lambda: gateway.post("hi").status_code == 200)
    assert gateway.http.get("/readyz").status_code == 200


def test_a_hung_redis_is_503_until_it_wakes(serve, on_redis, redis_server):
    gateway = serve(LIMIT, **on_redis)
    with redis_server.hung():
        assert gateway.post("hi").status_code == 503
        ready = gateway.http.get("/readyz")
        assert (ready.status_code, "does not answer" in ready.json()["cause"]) == (503, True)
    eventually(lambda: gateway.http.get("/readyz").status_code == 200)
    assert gateway.post("hi").status_code == 200


def test_a_conversation_moves_between_two_replicas(serve, upstream, deployment):
    replicas = [serve(LIMIT, PII, store=deployment.url, secret="a secret for tests") for _ in range(2)]
    upstream.says(lambda _: Say(upstream.seen[0].last))
    history, answers = [user("ann@x.org")], []
    for turn in range(4):
        answers.append(replicas[turn % 2].ask(history, stream=turn > 1))
        history += [answers[-1].message, user(str(turn))]
    assert [answer.content[:9] for answer in answers] == ["ann@x.org"] * 3 + ["Model cal"]
    assert [replica.http.get("/readyz").status_code for replica in replicas] == [200, 200]


def test_on_error_allow_goes_on_and_still_masks(serve, upstream, on_redis, redis_server, stream):
    gateway = serve({**LIMIT, "on_error": "allow"}, {**PII, "on_error": "allow"}, **on_redis)
    redis_server.stop()
    upstream.says(lambda seen: seen.last)
    assert gateway.ask("ann@x.org", stream).content == "ann@x.org"
    assert [len(seen.placeholders) for seen in upstream.seen] == [1]
    assert gateway.decided("model_call_limit", "error") == gateway.decided("pii", "error") == 1


def test_a_reply_that_is_made_is_not_lost_when_redis_dies_under_it(serve, upstream, on_redis, redis_server):
    gateway = serve(LIMIT, **on_redis)
    upstream.says(lambda _: redis_server.stop() or "made")
    assert gateway.ask("hi").content == "made"
    assert gateway.metric("store_errors_total") == 1


def test_rotating_the_secret_keeps_sessions_and_placeholders(serve, upstream, on_redis):
    old = serve(LIMIT, PII, **on_redis)
    new = serve(LIMIT, PII, **{**on_redis, "secret": ["the new one", on_redis["secret"]]})
    history = [user("ann@x.org")]
    history += [old.ask(history).message, user("2")]
    upstream.says(upstream.seen[0].last)
    answers = []
    for turn in range(3):
        answers.append(new.ask(history))
        history += [answers[-1].message, user(str(turn))]
    assert [answer.content[:9] for answer in answers] == ["ann@x.org", "ann@x.org", "Model cal"]
