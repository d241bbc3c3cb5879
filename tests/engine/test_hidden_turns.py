"""The model's history stays true, although its client never saw part of it."""

from itertools import pairwise

import pytest

from handrail.testing import Say, result, tool_use, user
from tests.support.clients import every_dialect
from tests.support.tools import NO_DELETE, calling, results, story

REFUSAL = "The call was not run. The policy does not allow the tool 'delete'."
REFUSED = [("call", "delete"), ("result", REFUSAL)]


@every_dialect
def test_hidden_turns_come_back_on_another_replica(serve, upstream, on_redis, redis_server, stream):
    upstream.says(calling("delete", path="/srv/precious"), calling("archive"), calling("delete"), "Done.", "ok")
    one, other = serve(NO_DELETE, **on_redis), serve(NO_DELETE, **on_redis)
    history = [user("Clean up.")]
    answer = one.ask(history, stream)
    history += [answer.message, result(answer.calls[0][0], "archived")]
    history += [other.ask(history, stream).message, user("Thanks.")]
    one.ask(history, stream)
    archived = [("call", "archive"), ("result", "archived")]
    said = [("assistant", "Done."), ("user", "Thanks.")]
    assert story(upstream.seen[-1]) == [("user", "Clean up."), *REFUSED, *archived, *REFUSED, *said]
    redis = redis_server.client
    assert all(redis.ttl(key) > 0 and b"precious" not in redis.dump(key) for key in redis.scan_iter())


@every_dialect
def test_each_request_begins_as_the_one_before_did(serve, upstream, dialect):
    upstream.says(calling("delete", saying="Deleting."), calling("read"), calling("read"), "Done.")
    gateway, history = serve(NO_DELETE), [user("Go.")]
    while (answer := gateway.ask(history)).calls:
        history += [answer.message, result(answer.calls[0][0], "text")]
    sent = [seen.body.get("messages") or seen.body["input"] for seen in upstream.seen]
    assert [later[: len(earlier)] for earlier, later in pairwise(sent)] == sent[:-1]


@every_dialect
def test_a_mixed_batch_gets_all_its_results_in_order(serve, upstream, stream, any_store):
    upstream.says(calling("read", "delete", "list"), "Done.")
    gateway = serve(NO_DELETE, **any_store)
    answer = gateway.ask("Go.", stream)
    gateway.ask([user("Go."), answer.message, *(result(id, f"did {name}") for id, name, _ in answer.calls)], stream)
    assert results(upstream.seen[1]) == ["did read", REFUSAL, "did list"]


@every_dialect
def test_hidden_turns_survive_trimming(serve, upstream):
    upstream.says("Hello.", calling("delete"), calling("read"), "Done.")
    gateway = serve(NO_DELETE)
    history = [user("Hi."), gateway.ask("Hi.").message, user("Go.")]
    answer = gateway.ask(history)
    gateway.ask([user("Go."), answer.message, result(answer.calls[0][0], "text")])
    assert results(upstream.seen[-1]) == [REFUSAL, "text"]


@every_dialect
def test_a_run_that_was_ended_has_a_result_for_every_call(serve, upstream):
    upstream.says(calling("read", "delete"), "ok")
    gateway = serve({"use": "tool_rules", "rules": [{"tools": ["delete"], "action": "end"}]})
    gateway.ask([user("Go."), gateway.ask("Go.").message, user("Why?")])
    assert results(upstream.seen[1]) == ["The call was not run. A policy stopped the run."] * 2


def test_another_conversation_gets_none_of_them(serve, upstream):
    upstream.says(calling("delete", path="ann's file"), "Done.", "Done.", "ok")
    gateway = serve(NO_DELETE)
    done = [gateway.ask("Go.").message, gateway.ask("Go.").message][1]
    gateway.ask([user("Go."), done, user("What did you do?")])
    gateway.ask([user("Go."), done, user("And you?")], headers={"authorization": "Bearer another"})
    assert ["ann's" in seen.text for seen in upstream.seen[-2:]] == [False, False]


def test_a_server_that_numbers_its_calls_alike_keeps_sessions_apart(serve, upstream):
    gateway = serve(NO_DELETE)
    answers = {}
    for name in ("ann", "bo"):
        upstream.says(Say(calls=[("call_0", "delete", f'{{"of": "{name}"}}')]), Say(calls=[("call_0", "read", "{}")]))
        answers[name] = gateway.ask(f"I am {name}.")
    upstream.says("ok")
    gateway.ask([user("I am ann."), answers["ann"].message, result("call_0", "text")])
    assert (len(results(upstream.seen[-1])), "bo" in upstream.seen[-1].text) == (2, False)


@pytest.mark.parametrize("dialect", ["messages"], indirect=True)
def test_signed_thinking_goes_back_with_its_hidden_call(serve, upstream, dialect, stream):
    upstream.says(Say(calls=[tool_use("delete")], reasoning="Remove it.", signature="c2lnbmVk"), "No.")
    serve(NO_DELETE).ask("Go.", stream)
    block = upstream.seen[1].body["messages"][1]["content"][0]
    assert block == {"type": "thinking", "thinking": "Remove it.", "signature": "c2lnbmVk"}


@pytest.fixture
def respond(stream):
    def create(gateway, **options):
        if not stream:
            return gateway.sdk.responses.create(model="m", **options)
        with gateway.sdk.responses.stream(model="m", **options) as events:
            return events.get_final_response()

    return create


def recording_ids(reply, ids):
    def render(seen):
        raw = reply(seen).render(seen)
        ids.append(b"".join(raw.steps).split(b'"id": "', 1)[1].split(b'"')[0].decode())
        return raw

    return render


def output_for(response, text="text"):
    return [{"type": "function_call_output", "call_id": response.output[-1].call_id, "output": text}]


def test_previous_response_id_leads_to_the_last_hidden_turn(serve, upstream, on_redis, respond):
    ids = []
    upstream.says(recording_ids(calling("delete"), ids), recording_ids(calling("delete", "read"), ids), "Done.")
    first = respond(serve(NO_DELETE, **on_redis), input="Go.")
    other = serve(NO_DELETE, **on_redis)
    respond(other, previous_response_id=first.id, input=output_for(first))
    sent = upstream.seen[2].body
    assert (first.id, sent["previous_response_id"]) == tuple(ids)
    assert [item["output"] for item in sent["input"]] == [REFUSAL, "text"]
    assert [item.name for item in other.sdk.responses.retrieve(first.id).output] == ["read"]


def test_a_conversation_at_the_provider_is_sent_only_what_it_lacks(serve, upstream, respond):
    upstream.says(calling("delete"), calling("delete", "read"), "Done.")
    gateway = serve(NO_DELETE)
    first = respond(gateway, conversation="conv_1", input="Go.")
    respond(gateway, conversation="conv_1", input=output_for(first))
    respond(gateway, conversation="conv_1", input="Thanks.")
    assert [[item["output"] for item in seen.body["input"]] for seen in upstream.seen[1:3]] == [
        [REFUSAL],
        [REFUSAL, "text"],
    ]
    assert upstream.seen[3].body["input"] == "Thanks."
