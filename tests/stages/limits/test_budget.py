"""A scripted reply reports 7 tokens in and 5 out, and the prompt "hi" is estimated at 4."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.testing import Say, failure, user
from handrail.testing.replies import DONE, ENVELOPE, USAGE, Raw, chunk, frame, whole
from handrail.testing.scripted import HANG
from tests.support.clients import every_dialect
from tests.support.gateway import eventually
from tests.support.tools import NO_DELETE, calling

TOKENS = {"use": "budget", "tokens": 1000}
COST = {"use": "budget", "cost": 1}


def left(gateway, **options):
    """What a call that is far too large is told."""
    refused = gateway.post("hi", max_tokens=10**9, **options)
    assert refused.status_code == 403
    return float(re.search(r"the call: (\S+) of", refused.text)[1])


@every_dialect
def test_what_the_upstream_reports_is_charged(serve, stream, any_store):
    gateway = serve(TOKENS, **any_store)
    for _ in range(2):
        assert gateway.ask("hi", stream, max_tokens=50).content == "ok"
    assert left(gateway) == 1000 - 24


@pytest.mark.parametrize("limit", [{"max_tokens": 96}, {"max_completion_tokens": 48, "n": 2}, {"max_tokens": "96"}])
def test_parallel_calls_on_two_replicas_cannot_overspend(serve, upstream, on_redis, limit):
    replicas, gate = [serve(TOKENS | {"tokens": 550}, **on_redis) for _ in range(2)], Event()
    upstream.says(Raw([gate, b'{"choices": [{}], "usage": {"prompt_tokens": 4, "completion_tokens": 96}}'], headers={}))
    with ThreadPoolExecutor(20) as pool:
        calls = [pool.submit(replicas[at % 2].post, "hi", **limit) for at in range(20)]
        eventually(lambda: sum(each.done() for each in calls) + len(upstream.seen) == 20)
        gate.set()
    refusal = next(each.result() for each in calls if each.result().status_code != 200).json()["error"]
    assert (len(upstream.seen), left(replicas[0])) == (5, 50)
    assert (refusal["type"], refusal["code"]) == ("rate_limit_error", "budget")


def test_a_call_with_no_limit_of_its_own_takes_what_is_left(serve):
    gateway = serve(TOKENS | {"tokens": 30})
    assert [gateway.post("hi").status_code for _ in range(4)] == [200, 200, 200, 403]


@pytest.mark.parametrize("other", [[], [NO_DELETE], [{"use": "cache"}], [{"use": "rate_limit", "tokens": 9999}]])
@pytest.mark.parametrize(
    "ending",
    [
        [chunk({}, "stop"), frame({**ENVELOPE, "choices": [], "usage": USAGE})],
        [frame({**ENVELOPE, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": USAGE})],
    ],
    ids=["apart", "with the finish"],
)
def test_usage_is_asked_for_and_shown_only_to_a_client_that_asked(serve, upstream, ending, other):
    gateway = serve(TOKENS, *other)
    upstream.says(Raw([chunk({"content": "ok"}), *ending, DONE]))
    plain = gateway.post("hi", stream=True, stream_options={"other": 1})
    assert upstream.seen[0].body["stream_options"] == {"other": 1, "include_usage": True}
    chunks = [json.loads(line[6:]) for line in plain.text.splitlines() if line.startswith("data: {")]
    assert [(each["choices"][0]["finish_reason"], "usage" in each) for each in chunks] == [
        (None, False),
        ("stop", False),
    ]
    assert '"total_tokens": 12' in gateway.post("ho", stream=True, stream_options={"include_usage": True}).text
    assert left(gateway) == 1000 - 24


def test_an_upstream_that_reports_nothing_is_charged_an_estimate(serve, upstream):
    gateway = serve(TOKENS)
    upstream.says(Raw([*[chunk({"content": " so"})] * 30, chunk({}, "stop"), DONE]))
    gateway.ask("hi", stream=True)
    assert left(gateway) == 1000 - 4 - 30


@every_dialect
def test_an_abandoned_stream_is_charged_for_what_it_had_written(serve, upstream, any_store):
    gateway = serve(TOKENS, **any_store)
    upstream.says(Say([*[" so"] * 40, "!", HANG]))
    body = {"model": "m", "stream": True, "max_tokens": 500, "max_output_tokens": 500}
    path, body = {
        "chat": ("/v1/chat/completions", body | {"messages": [user("hi")]}),
        "messages": ("/v1/messages", body | {"messages": [user("hi")]}),
        "responses": ("/v1/responses", body | {"input": "hi"}),
    }[gateway.dialect]
    with gateway.http.stream("POST", path, json=body) as reply:
        lines = reply.iter_lines()
        next(line for line in lines if '"!"' in line)
        assert left(gateway) < 500
    assert 940 < eventually(lambda: (now := left(gateway)) > 500 and now) <= 1000 - 41


def test_hidden_turns_and_helper_calls_are_charged(serve, upstream):
    judge = {"use": "judge", "rubric": "Be kind.", "when": "user == 'ann'"}
    gateway = serve(judge, NO_DELETE, TOKENS | {"per": "user", "when": "user == 'ann'", "tokens": 5000})
    upstream.says('{"flagged": false}', calling("delete"), "ok")
    assert gateway.ask("hi", user="ann").content == "ok"
    assert (len(upstream.seen), left(gateway, user="ann")) == (3, 5000 - 36)


def test_errors_cache_hits_and_token_counts_are_free(serve, upstream):
    gateway = serve(TOKENS, {"use": "cache"})
    upstream.says(failure(500), "ok", whole({"input_tokens": 900}))
    assert [gateway.post("hi").status_code for _ in range(3)] == [500, 200, 200]
    assert gateway.sdk.responses.input_tokens.count(model="m", input="word " * 2000).input_tokens == 900
    assert left(gateway) == 1000 - 12


def test_cost_follows_the_model_that_answered(serve, upstream, backup, with_backup):
    prices = {"m": {"input": 0, "output": 1}, "m2": {"input": 1000, "output": 2000, "cache_read": 100}}
    gateway = serve(COST, {"use": "fallback", "models": ["spare"]}, prices=prices, **with_backup)
    upstream.says(failure(503))
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 50}}
    backup.says({"choices": [{}], "usage": usage})
    assert gateway.post("hi", max_tokens=10).status_code == 200
    assert left(gateway) == 1 - 0.075
    assert gateway.metric("cost_total", model="spare") == pytest.approx(0.075)


def test_a_model_with_no_price_is_an_error(serve, upstream, write_policy):
    prices = {"known": {"input": 1, "output": 1}}
    reply = serve(COST, prices=prices).post("hi")
    assert (reply.status_code, "this model has no price" in reply.text, upstream.seen) == (503, True, [])
    with pytest.raises(PolicyError, match="the policy has no 'prices'"):
        Source(write_policy(COST)).load()
    with pytest.raises(PolicyError, match="the model 'cloud' has no price"):
        Source(write_policy(COST, prices=prices, models={"cloud": {}, "other": {"model": "known"}})).load()


@pytest.mark.parametrize("given", [list(range(600)), [list(range(300))] * 2])
def test_token_ids_are_reserved_and_charged(serve, upstream, given):
    gateway = serve(TOKENS)
    upstream.says({"data": [], "usage": {"prompt_tokens": 600}})
    replies = [gateway.http.post("/v1/embeddings", json={"model": "m", "input": given}) for _ in range(2)]
    assert ([each.status_code for each in replies], left(gateway)) == ([200, 403], 400)


def test_a_call_that_only_others_reservations_keep_out_is_told_to_come_back(serve, upstream, any_store):
    gateway, gate = serve(TOKENS, **any_store), Event()
    upstream.says(Raw([gate, json.dumps({"choices": [{}], "usage": USAGE}).encode()], headers={}), "ok")
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(gateway.post, "hi", max_tokens=600)
        eventually(lambda: upstream.seen)
        others = [gateway.post("hi", **limit) for limit in ({"max_tokens": 600}, {}, {"max_tokens": 1000})]
        gate.set()
    assert [(each.status_code, "retry-after" in each.headers) for each in others] == [(429, True)] * 2 + [(403, False)]
    assert (first.result().status_code, gateway.post("hi", max_tokens=600).status_code) == (200, 200)


def limit_in(seen):
    return {key: value for key, value in seen.body.items() if key.startswith("max_")}


@pytest.mark.parametrize(
    ("stages", "body", "sent"),
    [
        ([TOKENS], {}, {"max_tokens": 996}),
        ([TOKENS], {"n": 2}, {"max_tokens": 498}),
        ([TOKENS], {"max_tokens": 5}, {"max_tokens": 5}),
        ([TOKENS | {"tokens": 20_000}], {}, {"max_tokens": 19_996}),
        ([TOKENS | {"tokens": 100_000}], {}, {}),
        ([TOKENS | {"mode": "shadow"}], {}, {}),
        ([COST], {}, {"max_tokens": 498}),
        ([COST | {"cost": 1000}], {}, {}),
        ([TOKENS, TOKENS | {"tokens": 104}, COST], {}, {"max_tokens": 100}),
    ],
)
def test_near_the_end_a_call_is_capped_to_what_is_left(serve, upstream, any_store, stages, body, sent):
    gateway = serve(*stages, prices={"m": {"input": 1000, "output": 2000}}, **any_store)
    assert gateway.post("hi", **body).status_code == 200
    assert limit_in(upstream.seen[0]) == sent


def test_a_response_is_capped_by_its_own_field_and_never_below_what_providers_take(serve, upstream):
    gateway = serve(TOKENS | {"tokens": 30})
    statuses = [gateway.http.post("/v1/responses", json={"model": "m", "input": "hi"}).status_code for _ in range(2)]
    assert (statuses, limit_in(upstream.seen[0])) == ([200, 403], {"max_output_tokens": 26})


@pytest.mark.parametrize(
    ("tokens", "complaint", "then"),
    [
        (1000, "'max_tokens' is not supported. Use 'max_completion_tokens'.", [{"max_completion_tokens": 996}]),
        (20_000, "max_tokens is too large: this model supports at most 4096 completion tokens.", [{}]),
        (1000, "This model's maximum context length is 512 tokens.", [{}]),
        (1000, "Unknown parameter: max_tokens.", []),
        (20_000, "max_tokens: Extra inputs are not permitted", []),
    ],
)
def test_a_cap_that_the_model_refuses_is_put_another_way(serve, upstream, tokens, complaint, then):
    gateway = serve(TOKENS | {"tokens": tokens})
    upstream.says(failure(400, complaint), "ok")
    assert gateway.post("hi").status_code == (200 if then else 400)
    assert list(map(limit_in, upstream.seen[1:])) == then
    assert left(gateway) == tokens - 12 * len(then)


COMPACTED = [{"type": "compaction", "input_tokens": 300, "output_tokens": 40}, {"input_tokens": 10, "output_tokens": 2}]


@pytest.mark.parametrize(
    ("usage", "counted"),
    [
        ({"total_tokens": 612}, 612),
        ({"total_tokens": 612, "completion_tokens_details": {"reasoning_tokens": 600}}, 612),
        ({"completion_tokens_details": {"reasoning_tokens": 600}}, 612),
        ({"completion_tokens": 602, "total_tokens": 612, "completion_tokens_details": {"reasoning_tokens": 600}}, 612),
        ({"total_tokens": 3}, 12),
    ],
)
def test_reasoning_is_counted_once(serve, upstream, stream, usage, counted):
    gateway = serve(TOKENS)
    choice = {"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
    upstream.says({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2, **usage}})
    gateway.ask("hi", stream)
    assert (left(gateway), gateway.metric("tokens_total")) == (1000 - counted, counted)


@pytest.mark.parametrize("dialect", ["chat", "messages"], indirect=True)
def test_anthropics_iterations_are_counted_once(serve, upstream, dialect, stream):
    gateway = serve({"use": "budget", "tokens": 10**6}, main={"api": "anthropic"})
    usage = {"input_tokens": 10, "output_tokens": 2, "iterations": COMPACTED}
    message = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "ok"}]}
    upstream.says({**message, "id": "m", "model": "m", "stop_reason": "end_turn", "usage": usage})
    gateway.ask("hi", stream)
    assert [gateway.metric("tokens_total", type=kind) for kind in ("input", "output")] == [310, 42]


PRICED = {"prices": {"m": {"input": 10**6, "output": 10**6}}}


def test_a_stream_has_its_cost_without_a_budget(serve, upstream):
    gateway = serve(**PRICED)
    assert [chunk.usage for chunk in gateway.chunks() if chunk.usage or not chunk.choices] == []
    assert gateway.metric("cost_total") == 12


def test_a_server_that_refuses_to_report_usage_is_asked_without_and_estimated(serve, upstream):
    gateway = serve(**PRICED)
    upstream.says(failure(422, "Extra inputs are not permitted: stream_options"), "ok")
    assert (gateway.ask("hi", True).content, "stream_options" in upstream.seen[1].body) == ("ok", False)
    assert 4 < eventually(lambda: gateway.metric("cost_total")) < 12
