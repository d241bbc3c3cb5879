import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.testing import Gateway, Say, failure, tool_use, user
from handrail.testing.conversations import PATHS, body_in
from handrail.testing.replies import DONE, Raw, chunk, whole
from handrail.testing.scripted import DROP, HANG
from tests.support.clients import every_dialect
from tests.support.context import working
from tests.support.gateway import eventually
from tests.support.tools import NO_DELETE, calling, run_agent

CACHE = {"use": "cache"}


@every_dialect
@pytest.mark.parametrize("first_stream", [False, True], ids=["stored whole", "stored from a stream"])
def test_a_hit_says_the_same_with_fresh_ids(serve, upstream, dialect, first_stream, stream, any_store):
    upstream.says(Say("你好, there.", [tool_use("read", path="a"), tool_use("list")]))
    gateway = serve(CACHE, **any_store)
    answers = [gateway.ask("Hi.", first_stream), gateway.ask("Hi.", stream), gateway.ask("Hi.", stream)]
    said = {(each.content, each.finish, *(call[1:] for call in each.calls)) for each in answers}
    assert said == {("你好, there.", "tool_calls", ("read", '{"path": "a"}'), ("list", "{}"))}
    assert len({id for each in answers for id, _, _ in each.calls}) == 6
    hits = [
        gateway.post(
            "Hi.",
            {"anthropic-version": gateway.anthropic.default_headers["anthropic-version"]}
            if dialect == "messages"
            else {},
        )
        for _ in range(2)
    ]
    assert len({hit.json()["id"] for hit in hits}) == 2
    assert (len(upstream.seen), hits[0].headers["x-handrail-action"], gateway.decided("cache", "hit")) == (1, "hit", 4)


def test_completions_and_embeddings_are_cached_too(serve, upstream, stream):
    sdk = serve(CACHE).sdk
    for each in (stream, True, False):
        reply = sdk.completions.create(model="m", prompt="Hi.", stream=each)
        assert "".join(part.choices[0].text for part in (reply if each else [reply])) == "ok"
    first, second = (sdk.embeddings.create(model="e", input="a b").data for _ in range(2))
    assert (first, len(upstream.seen)) == (second, 2)


def test_the_key_is_the_caller_and_all_of_the_request(serve, upstream, backup, with_backup):
    gateway = serve(CACHE, **with_backup)
    for options in ({}, {"temperature": 0.5}, {"model": "other"}, {"headers": {"authorization": "Bearer other"}}):
        gateway.ask("Hi.", **options)
    gateway.ask("Hi!")
    gateway.ask("Hi.", model="m2")
    gateway.ask("Hi.", model="spare")
    assert (len(upstream.seen), len(backup.seen), gateway.decided("cache", "hit")) == (6, 1, 0)


def test_a_reply_is_kept_for_its_ttl_and_encrypted(serve, upstream, on_redis, redis_server):
    upstream.says("The answer is forty-two.")
    gateway = serve({**CACHE, "ttl": "300ms"}, **on_redis)
    gateway.ask("Hi.")
    assert b"forty-two" not in redis_server.everything()
    time.sleep(0.4)
    gateway.ask("Hi.")
    assert len(upstream.seen) == 2


@every_dialect
@pytest.mark.parametrize("ending", [[DROP], []], ids=["dropped", "ended early"])
def test_errors_and_cut_off_streams_are_not_stored(serve, upstream, ending):
    upstream.says(failure(500), lambda seen: Raw([*Say("Some words").render(seen).steps[:-2], *ending]), "whole")
    gateway = serve(CACHE)
    assert gateway.post("Hi.").status_code == 500
    assert "error" in gateway.post("Hi.", stream=True).text
    assert gateway.ask("Hi.").content == "whole"


def test_a_reply_that_ran_out_of_tokens_or_lost_its_client_is_not_stored(serve, upstream):
    upstream.says(Raw([chunk({"content": "cut"}, "length"), DONE]), Raw([chunk({"content": "left"}), HANG]), "whole")
    gateway = serve(CACHE)
    gateway.post("hi", stream=True)
    with gateway.chunks("hi") as chunks:
        next(chunks)
    assert gateway.ask("hi").content == "whole"


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("chat", {"n": 2}),
        ("chat", {"logprobs": True}),
        ("chat", {"web_search_options": {}}),
        ("responses", {"conversation": "conv_1"}),
    ],
)
def test_what_cannot_be_given_twice_goes_upstream(api, fields):
    with Gateway(stages=[CACHE]) as gateway:
        assert [gateway.ask("Hi.", api=api, **fields).decisions for _ in range(2)] == [[], []]


@every_dialect
def test_a_hit_passes_the_reply_guards_wherever_the_cache_stands(serve, upstream, stream):
    upstream.says(lambda seen: Say(f"Falcon {seen.placeholders[0]}", [tool_use("delete")]), "Left alone.")
    only_later = {"when": "headers['x-strict'] == 'yes'"}
    gateway = serve(
        CACHE,
        {"use": "response_filter", "terms": ["falcon"], **only_later},
        {**NO_DELETE, **only_later},
        {"use": "pii"},
    )
    assert gateway.ask("ann@x.org", stream).content == "Falcon ann@x.org"
    hit = gateway.ask("ann@x.org", stream, headers={"x-strict": "yes"})
    assert (hit.content.startswith("[REDACTED] ann@x.org"), hit.calls, gateway.decided("cache", "hit")) == (True, [], 1)


@every_dialect
def test_identical_requests_in_flight_share_one_call_across_replicas(serve, upstream, on_redis):
    gate = threading.Event()
    upstream.says(lambda seen: Raw(**{**vars(Say("shared").render(seen)), "wait_before_headers": gate}))
    replicas = [serve(CACHE, **on_redis) for _ in range(2)]
    with ThreadPoolExecutor(12) as pool:
        asking = [pool.submit(replicas[at % 2].ask, "Hi.", at % 3 == 0) for at in range(12)]
        eventually(lambda: upstream.seen)
        time.sleep(0.3)
        gate.set()
    assert ([each.result().content for each in asking], len(upstream.seen)) == (["shared"] * 12, 1)


@pytest.mark.parametrize("fate", ["leaves", "fails"])
def test_if_the_first_request_ends_badly_one_of_those_waiting_takes_over(serve, upstream, any_store, fate):
    gate = threading.Event()
    upstream.says(Raw([chunk({"content": "first"}), gate, DROP]), "second")
    gateway = serve(CACHE, **any_store)
    with ThreadPoolExecutor(4) as pool, gateway.chunks("hi") as chunks:
        assert next(chunks).choices[0].delta.content == "first"
        waiting = [pool.submit(gateway.ask, "hi") for _ in range(4)]
        time.sleep(0.2)
        chunks.close() if fate == "leaves" else gate.set()
        assert [each.result().content for each in waiting] == ["second"] * 4
    assert len(upstream.seen) == 2


def test_a_retry_does_not_wait_for_itself(serve, upstream):
    upstream.says(failure(500), "ok")
    assert serve({"use": "retry", "backoff": 0}, CACHE).ask("Hi.").content == "ok"


@every_dialect
def test_a_repeated_run_is_answered_from_the_cache_throughout(serve, upstream):
    upstream.says(working(3))
    gateway = serve(CACHE)
    assert [run_agent(gateway)[0] for _ in range(2)] == [["read"] * 3] * 2
    assert len(upstream.seen) == 4


def test_an_agent_that_loops_on_hits_still_meets_its_limit(serve, upstream):
    upstream.says(calling("read"))
    gateway = serve({"use": "model_call_limit", "per_run": 12}, {"use": "trim", "keep_messages": 2, "step": 1}, CACHE)
    assert (len(run_agent(gateway)[0]), len(upstream.seen)) == (12, 2)


def test_the_provider_gets_its_own_ids_back_after_a_hit(serve, upstream, stream):
    use, ids = tool_use("read"), []

    def model(seen):
        reply = json.loads(Say(calls=[use], reasoning="Hm.", signature="sealed").render(seen).steps[0])
        ids.append(reply["id"])
        return whole(reply)

    upstream.says(model)
    sdk = serve(CACHE).sdk
    first, hit = (sdk.responses.create(model="m", input="Hi.") for _ in range(2))
    assert {first.id, *(item.id for item in first.output)}.isdisjoint([hit.id, *(item.id for item in hit.output)])
    output = {"type": "function_call_output", "call_id": hit.output[1].call_id, "output": "text"}
    sdk.responses.create(model="m", input=[output], previous_response_id=hit.id)
    sdk.responses.create(model="m", input=[user("Hi."), *hit.output, output])
    assert (upstream.seen[1].body["previous_response_id"], upstream.seen[1].body["input"][0]["call_id"]) == (
        ids[0],
        use.id,
    )
    assert [item.get("id") for item in upstream.seen[2].body["input"]] == [None, "rs_1", f"fc_{use.id}", None]


@every_dialect
def test_a_miss_passes_byte_for_byte(serve, upstream, dialect, stream):
    sent = []
    upstream.says(lambda seen: sent.append(Say("Hi.", [tool_use("f")]).render(seen)) or sent[-1])
    body = json.dumps({"model": "m", "stream": stream, **body_in(dialect, [user("Hi.")])}, indent=1).encode()
    response = serve(CACHE).http.post(PATHS[dialect], content=body)
    assert (upstream.seen[0].raw, response.content) == (body, b"".join(sent[0].steps))


def test_the_order_of_a_schemas_keys_counts_and_that_of_other_keys_does_not():
    with Gateway(stages=[CACHE]) as gateway:
        for keys in ("ab", "ba"):
            gateway.ask("Hi.", metadata=dict.fromkeys(keys, ""))
            gateway.ask("Hi.", response_format={"json_schema": {"schema": {"properties": dict.fromkeys(keys, True)}}})
        assert len(gateway.model.seen) == 3


@every_dialect
def test_a_client_that_stops_reading_does_not_hold_up_its_twin(serve, upstream, dialect, any_store):
    upstream.says(Say(["a" * 100_000] * 100), "for the twin")
    first = serve(CACHE, **any_store, client_timeout="10m")
    second = serve(CACHE, **any_store) if any_store else first
    body = {"model": "m", "stream": True, **body_in(dialect, [user("hi")])}
    with first.http.stream("POST", PATHS[dialect], json=body) as stalled:
        assert "for the twin" in second.post("hi").text
        assert stalled.read().count(b"a" * 100_000) >= 100


def test_a_twin_waits_for_a_model_that_is_slow(serve, upstream):
    upstream.says(Say(["Slow", 1.5, " words."]))
    gateway = serve(CACHE)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(gateway.ask, "hi", True)
        eventually(lambda: upstream.seen)
        assert (gateway.ask("hi").content, first.result().content) == ("Slow words.", "Slow words.")
    assert len(upstream.seen) == 1
