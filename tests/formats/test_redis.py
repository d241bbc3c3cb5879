"""Each client of the sample sends its next request, to a gateway that has only the stored state to go by."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from handrail.testing import Say, tool_use
from tests.formats import snapshot
from tests.formats.world import ADMIN, SAMPLES, decide, message_of, send, serving, waiting
from tests.support.gateway import eventually
from tests.support.redis_server import RedisServer
from tests.support.tools import story

FOLDER = SAMPLES / "1/redis"
SNAPSHOT, CLIENTS = (json.loads((FOLDER / f"{name}.json").read_bytes()) for name in ("keys", "clients"))


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    yield server
    server.stop()


@pytest.fixture(scope="module")
def served(redis):
    with serving(FOLDER / "policy.yaml", REDIS_URL=redis.url) as pair:
        yield pair


@pytest.fixture
def gateway(served, redis):
    gateway, http = served
    http.get("/admin/decisions", headers=ADMIN)  # It saves what earlier tests left for the feed.
    redis.client.flushall()
    snapshot.load(redis.client, SNAPSHOT)
    for script in (gateway.model, gateway.embeddings, gateway.lookup):
        script.seen.clear()
    gateway.model.says("ok")
    now, age = time.time, time.time() - SNAPSHOT["taken_at"]
    with mock.patch("time.time", lambda: now() - age):  # Deadlines are inside the encrypted values.
        yield gateway


@pytest.fixture
def http(served, gateway):
    return served[1]


@pytest.fixture
def ask(gateway, http):
    def ask(name, *replies, **headers):
        gateway.model.says(*replies or ["ok"])
        return send(http, CLIENTS[name], **headers)

    return ask


def refused_by(response):
    return response.json().get("error", {}).get("code")


def test_the_samples_have_every_documented_kind():
    page = (SAMPLES.parent.parent / "docs/compatibility.md").read_text()
    cells = re.findall(r"^\| (.+?) \| (?:hash|string|list) \|", page, re.MULTILINE)
    keys = [key for file in SAMPLES.glob("*/redis/keys.json") for key in json.loads(file.read_bytes())["keys"]]
    assert set(map(snapshot.kind_of, keys)) == set(re.findall(r"`\{?(\w+)", " ".join(cells)))


def test_counts_go_on(ask):
    assert [refused_by(ask("session")) for _ in range(2)] == [None, "model_call_limit"]
    assert refused_by(ask("run")) == "model_call_limit"


@pytest.mark.usefixtures("gateway")
def test_counts_go_on_for_a_caller_with_its_own_credential(redis):
    with serving(FOLDER / "keyless.yaml", REDIS_URL=redis.url) as (_, http):
        assert refused_by(send(http, CLIENTS["keyless"])) == "model_call_limit"


def test_a_value_is_masked_as_it_was(ask, gateway):
    ask("same values")
    assert gateway.model.seen[0].last == CLIENTS["masked"]


def test_an_inferred_session_has_its_values_and_a_fork_has_none(ask):
    placeholder = CLIENTS["placeholder"]
    assert message_of(ask("forked", placeholder))["content"] == placeholder
    assert message_of(ask("continued", placeholder))["content"] == "ann@example.org"


def test_a_text_is_followed_unless_several_conversations_had_it(ask):
    plain, ambiguous = CLIENTS["plain placeholder"], CLIENTS["ambiguous placeholder"]
    assert message_of(ask("plain", plain))["content"] == "bo@example.org"
    assert message_of(ask("ambiguous", ambiguous))["content"] == ambiguous


def test_hidden_turns_are_put_back(ask, gateway):
    ask("hidden")
    assert story(gateway.model.seen[0])[1:4] == [
        ("call", "delete"),
        ("result", "The call was not run. Archive it."),
        ("assistant", "Archived."),
    ]


def test_response_ids_lead_to_the_providers_own(ask, gateway):
    for name in ("at the provider", "after our own"):
        ask(name)
    sent = [seen.body["previous_response_id"] for seen in gateway.model.seen]
    assert sent == ["resp_last", "resp_of_the_provider"]


def test_a_conversation_at_the_provider_gets_the_result_that_it_is_owed(ask, gateway):
    ask("owed")
    assert "The call was not run. Archive it." in gateway.model.seen[0].text


def test_a_routed_conversation_goes_on_where_it_began(ask, gateway):
    assert ask("route").status_code == 200
    assert gateway.model.seen[0].upstream == "pool"


def test_a_to_do_list_is_shown_and_recalled(ask, gateway, http):
    (shown,) = http.get("/admin/todos", headers=ADMIN).json()["data"]
    assert (shown["session"], shown["todos"]) == ("s", [{"content": "Feed the parrot", "status": "pending"}])
    ask("todos")
    assert "Feed the parrot" in gateway.model.seen[0].system


def test_a_tool_that_was_ours_is_not_released(ask):
    message = message_of(ask("todos", Say(calls=[tool_use("write_todos")]), "Sorry.", **{"x-tools": "off"}))
    assert (message["content"], message.get("tool_calls")) == ("Sorry.", None)


def test_a_stage_has_its_state(ask, gateway):
    ask("state")
    assert gateway.model.seen[0].system == "Visit 2."


def test_a_session_keeps_its_server(ask, redis):
    def notes():
        return {key: redis.client.hgetall(key) for key in redis.client.keys("*:notes:*")}

    before = notes()
    assert ask("server").status_code == 200
    assert notes() == before  # A session that is given a server notes it down.


@pytest.mark.parametrize(
    ("name", "tool", "stage"),
    [("tools", "search", "tool_call_limit"), ("tools", "send", "flow_guard"), ("loop", "poll", "loop_guard")],
)
def test_tool_guards_remember(ask, name, tool, stage):
    assert refused_by(ask(name, Say(calls=[tool_use(tool)]))) == stage


def test_a_run_keeps_its_choice_of_tools(ask, gateway):
    ask("selector")
    assert [seen.tools for seen in gateway.model.seen] == [{"map"}]


def test_a_summary_is_used_again(ask, gateway):
    ask("summary")
    assert ["A parrot and a boat." in seen.text for seen in gateway.model.seen] == [True]


def test_recalled_turns_and_vectors_are_used_again(ask, gateway):
    for name in ("recall", "vectors"):
        ask(name)
    assert [seen.body["input"] for seen in gateway.embeddings.seen] == [["User: Is my boat slow?"]]
    recalled = [("A green parrot." in seen.text, "A slow boat." in seen.text) for seen in gateway.model.seen]
    assert recalled == [(True, False), (False, True)]


def test_a_lookup_is_used_again(ask, gateway):
    ask("lookup")
    assert (gateway.model.seen[0].system, gateway.lookup.seen) == ("Plan: pro.", [])


def test_a_cached_reply_is_given_again(ask, gateway):
    assert (message_of(ask("cache"))["content"], gateway.model.seen) == ("The first answer.", [])


def test_a_verdict_stands(ask, gateway):
    assert (ask("verdict").status_code, gateway.model.seen) == (403, [])


def test_a_name_is_masked_though_the_model_now_knows_none(ask, gateway):
    ask("names")
    assert re.fullmatch(r"Please thank \[PERSON_\w+\] for me\.", gateway.model.seen[0].last)


def test_an_old_result_keeps_what_after_tool_made_of_it(ask, gateway):
    ask("stamp", **{"x-stamp": "now"})
    assert ("result", "a result, stamped then") in story(gateway.model.seen[0])


def test_quotas_have_their_charges(ask):
    assert [ask("rate").status_code for _ in range(2)] == [200, 429]
    assert refused_by(ask("budget")) == "budget"


def test_a_retry_joins_its_approval(ask, gateway, http):
    (shown,) = waiting(http)
    assert (shown["tool"], shown["arguments"], shown["user_text"]) == ("pay", {"amount": 70}, "Pay, pending.")
    assert decide(http, shown["id"], "approve").status_code == 200
    (call,) = message_of(ask("pending"))["tool_calls"]
    assert (json.loads(call["function"]["arguments"]), gateway.model.seen) == ({"amount": 70}, [])


def test_a_decision_stands(ask, gateway, http):
    assert decide(http, CLIENTS["decided id"], "reject").status_code == 409
    (call,) = message_of(ask("decided"))["tool_calls"]
    assert (json.loads(call["function"]["arguments"]), gateway.model.seen) == ({"amount": 40}, [])


def test_a_request_waits_for_the_one_that_is_making_its_item(ask, gateway, redis):
    redis.client.config_resetstat()
    with ThreadPoolExecutor(1) as background:
        asked = background.submit(ask, "making")
        eventually(lambda: asked.done() or redis.client.info("commandstats").get("cmdstat_get", {}).get("calls", 0) > 3)
        before_it_lapses = list(gateway.model.seen)
        for key in redis.client.keys("*{making:*"):
            redis.client.delete(key)
        assert (before_it_lapses, message_of(asked.result())["content"]) == ([], "ok")


def test_the_feed_is_shown_whole(http):
    shown = http.get("/admin/decisions", headers=ADMIN).json()["data"]
    assert len(shown) == len(SNAPSHOT["keys"]["handrail:1:{decisions}"])
    assert ("tool_rules", "skip", ["delete"]) in [(each["stage"], each["action"], each["tools"]) for each in shown]
