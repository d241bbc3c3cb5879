from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from handrail.errors import UpstreamSkipped
from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.telemetry.metrics import Metrics
from handrail.telemetry.record import Record
from handrail.testing import Say, failure, user
from handrail.testing.replies import Raw, chunk, frame
from handrail.testing.scripted import DROP, HANG
from handrail.upstream import servers
from handrail.upstream.routing import Upstream
from tests.support.gateway import eventually


@pytest.fixture
def pool_of(serve):
    return lambda urls, *stages, options={}, **more: serve(
        *stages, upstreams={"main": {"urls": urls, **options}}, **more
    )


def test_new_conversations_go_to_the_server_with_the_least_in_flight(pool_of, upstream, backup):
    gateway, gate = pool_of([upstream.url, backup.url]), Event()
    for server in (upstream, backup):
        server.says(lambda seen: Say(["a", gate, "b"]) if seen.last == "slow" else "quick")
    with ThreadPoolExecutor(5) as pool:
        for count in range(1, 6):
            pool.submit(gateway.ask, "slow", True)
            eventually(lambda count=count: len(upstream.seen + backup.seen) == count)
        lighter, heavier = sorted((upstream, backup), key=lambda server: len(server.seen))
        for _ in range(6):
            gateway.ask("hi")
        gate.set()
    assert (len(lighter.seen), len(heavier.seen)) == (2 + 6, 3)


@pytest.mark.parametrize("session", [None, "named"])
def test_a_session_stays_on_one_server_across_replicas(pool_of, upstream, backup, on_redis, session):
    replicas, history = [pool_of([upstream.url, backup.url], **on_redis) for _ in range(2)], []
    for turn in range(14):
        history.append(user(f"Turn {turn}."))
        history.append(replicas[turn % 2].ask(history, session=session).message)
    assert sorted([len(upstream.seen), len(backup.seen)]) == [0, 14]


def test_a_server_that_refuses_connections_costs_no_request_and_is_taken_out(pool_of, upstream, dead_url):
    gateway = pool_of([dead_url, upstream.url], options={"breaker": {"failures": 2, "cooldown": "1h"}})
    assert {gateway.post("hi").status_code for _ in range(40)} == {200}
    assert gateway.metric("upstream_attempts_total", outcome="connection") == 2
    assert gateway.metric("servers_taken_out_total", upstream="main") == 1
    assert gateway.http.get("/v1/models").status_code == 200


def test_a_retry_and_then_the_session_move_to_another_server(pool_of, upstream, backup):
    gateway = pool_of([upstream.url, backup.url], {"use": "retry", "backoff": 0})
    gateway.ask("hi", session="s")
    usual, other = (upstream, backup) if upstream.seen else (backup, upstream)
    usual.says(failure(500))
    for _ in range(3):
        gateway.ask("hi", session="s")
    assert (len(usual.seen), len(other.seen)) == (2, 3)


def test_fallback_skips_an_upstream_that_is_out_and_comes_back_to_it(serve, upstream, with_backup, monkeypatch):
    stages = {"use": "fallback", "models": ["spare"], "when": "model == 'm'"}, {"use": "retry", "backoff": 0}
    gateway = serve(*stages, main={"breaker": {"failures": 2, "cooldown": "1h"}}, **with_backup)
    upstream.says(failure(500, "Its own words."))
    assert {gateway.ask("hi").content for _ in range(5)} == {"from the backup"}
    assert (len(upstream.seen), gateway.metric("upstream_attempts_total", outcome="skipped")) == (3 + 1, 4)
    assert "Its own words." in gateway.post("hi", model="with no fallback").text
    upstream.says("ok")
    monkeypatch.setattr(servers, "monotonic", lambda: 1e12)
    assert [gateway.ask("hi").content for _ in range(2)] == ["ok", "ok"]


def test_a_clients_own_mistakes_take_no_server_out(serve, upstream, with_backup):
    gateway = serve({"use": "fallback", "models": ["spare"]}, main={"breaker": {"failures": 1}}, **with_backup)
    upstream.says(failure(400), failure(429), "ok")
    assert [gateway.post("hi").headers["x-handrail-upstream"] for _ in range(3)] == ["main", "spare", "main"]


def test_after_the_cooldown_one_call_at_a_time_tries_the_server():
    pool, upstream = servers.Servers(), Upstream("u", "url", breaker_failures=1, breaker_cooldown=0)
    record = Record(metrics := Metrics())
    pool.lease(upstream).report(record, "connection")
    assert b'handrail_servers_taken_out_total{upstream="u"} 1.0' in metrics.render()
    probe = pool.lease(upstream, may_skip=True)
    with pytest.raises(UpstreamSkipped):
        pool.lease(upstream, may_skip=True)
    probe.release()  # Its client left, so nothing was learnt.
    pool.lease(upstream, may_skip=True).report(record, "ok")
    assert [pool.lease(upstream, may_skip=True).url for _ in range(2)] == ["url", "url"]


def test_past_an_upstreams_cap_the_answer_is_503_or_the_fallback(serve, upstream, with_backup):
    fallback = {"use": "fallback", "models": ["spare"], "when": "model == 'other'"}
    gateway, gate = serve(fallback, main={"max_in_flight": 1}, **with_backup), Event()
    upstream.says(Raw([gate, b"{}"], headers={}), "ok")
    with ThreadPoolExecutor() as pool:
        pool.submit(gateway.post, "hi")
        eventually(lambda: upstream.seen)
        refused, spare = gateway.post("hi"), gateway.ask("hi", model="other")
        gate.set()
    assert (refused.status_code, refused.json()["error"]["code"], spare.content) == (
        503,
        "upstream_busy",
        "from the backup",
    )
    assert gateway.ask("hi").content == "ok"


def test_a_redirect_is_not_followed(serve, upstream, backup):
    upstream.says(Raw([], 307, {"location": f"{backup.url}/chat/completions"}))
    gateway = serve()
    assert gateway.post("hi").status_code == 502
    assert "location" not in gateway.http.get("/v1/models").headers
    assert backup.seen == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs a url, or urls"),
        ({"urls": []}, "must not be empty"),
        ({"url": "http://a/v1", "urls": ["http://b/v1"]}, "not both"),
        ({"urls": ["http://a/v1", "http://a/v1"]}, "same server twice"),
        ({"urls": ["http://a/v1", "b:8000"]}, r"urls\[1\]: must be an http"),
    ],
)
def test_mistakes(write_policy, options, cause):
    with pytest.raises(PolicyError, match=cause):
        Source(write_policy(upstreams={"main": options})).load()


def test_routes_without_stages_count_for_and_against_a_server_too(serve, upstream):
    gateway = serve(main={"breaker": {"failures": 2}}, passthrough=["POST /v1/audio/speech"])
    upstream.says(failure(500), "ok", failure(500), failure(500))
    taken_out = []
    for _ in range(4):
        gateway.http.post("/v1/audio/speech", json={"messages": [user("hi")]})
        taken_out.append(gateway.metric("servers_taken_out_total", upstream="main"))
    assert taken_out == [0, 0, 0, 1]


def test_listing_the_models_does_not_vouch_for_a_server(serve, upstream):
    gateway = serve(main={"breaker": {"failures": 2}})
    upstream.says(failure(500), {"data": []}, failure(500))
    statuses = [
        gateway.post("hi").status_code,
        gateway.http.get("/v1/models").status_code,
        gateway.post("hi").status_code,
    ]
    assert (statuses, gateway.metric("servers_taken_out_total", upstream="main")) == ([500, 200, 500], 1)


BREAKS = {
    "drops": [0.02, DROP],
    "stops short": [],
    "reports an error": [frame({"error": {"message": "Out of memory."}})],
}


@pytest.mark.parametrize("how", BREAKS)
def test_a_server_whose_streams_break_half_way_is_taken_out(pool_of, upstream, backup, how):
    gateway = pool_of([upstream.url, backup.url], options={"breaker": {"failures": 2, "cooldown": "1h"}})
    upstream.says(Raw([chunk({"content": "Half"}), *BREAKS[how]]))
    for _ in range(30):
        gateway.post("hi", stream=True)
    assert (len(upstream.seen), gateway.metric("servers_taken_out_total")) == (2, 1)
    assert (gateway.metric("upstream_attempts_total"), gateway.metric("upstream_attempts_total", outcome="ok")) == (
        30,
        28,
    )


def test_a_client_that_leaves_counts_against_no_server(serve, upstream):
    gateway = serve(main={"breaker": {"failures": 1}})
    upstream.says(Raw([chunk({"content": "Half"}), HANG]))
    with gateway.chunks() as chunks:
        next(chunks)
    eventually(lambda: gateway.metric("upstream_attempts_total", outcome="ok"))
    assert gateway.metric("servers_taken_out_total") == 0
