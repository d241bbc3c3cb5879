"""Each client of the sample sends its next request, to a gateway that has only the stored state to go by."""

import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from types import SimpleNamespace
from unittest import mock

import pytest

from handrail.testing import Say, tool_use
from tests.formats import snapshot
from tests.formats.stores import LocalSample, RedisSample
from tests.formats.world import ADMIN, SAMPLES, STORE_POLICY, decide, message_of, send, serving, waiting
from tests.support.gateway import eventually
from tests.support.tools import story

FEED = len(json.loads((SAMPLES / "1/redis/keys.json").read_bytes())["keys"]["handrail:1:{decisions}"])
STORES = {"1/redis": RedisSample, "1/redis-with-senders": RedisSample, "1/local": LocalSample}


@pytest.fixture(scope="module", params=STORES)
def sample(request, tmp_path_factory):
    folder, scratch, now = SAMPLES / request.param, tmp_path_factory.mktemp("sample"), time.time
    with closing(STORES[request.param](scratch)) as store:
        clock = SimpleNamespace(behind=now() - store.load(folder))
        with (
            mock.patch.dict(os.environ, HANDRAIL_STATE_DIR=str(scratch)),
            mock.patch("time.time", lambda: now() - clock.behind),  # Deadlines are inside the encrypted values.
            serving(STORE_POLICY, **store.env) as (gateway, http),
        ):

            def reset():
                eventually(lambda: "handrail_requests_in_flight 0.0" in http.get("/metrics").text)
                http.get("/admin/decisions", headers=ADMIN)  # It saves what earlier tests left for the feed.
                clock.behind = 0 if isinstance(store, RedisSample) else clock.behind
                clock.behind = now() - store.load(folder)

            clients = json.loads((folder / "clients.json").read_bytes())
            yield SimpleNamespace(store=store, gateway=gateway, http=http, clients=clients, reset=reset, state=scratch)


@pytest.fixture
def gateway(sample, monkeypatch):
    monkeypatch.setenv("HANDRAIL_STATE_DIR", str(sample.state))
    sample.reset()
    for script in (sample.gateway.model, sample.gateway.embeddings, sample.gateway.lookup):
        script.seen.clear()
    sample.gateway.model.says("ok")
    return sample.gateway


@pytest.fixture
def http(sample, gateway):
    return sample.http


@pytest.fixture
def clients(sample):
    return sample.clients


@pytest.fixture
def ask(gateway, http, clients):
    def ask(name, *replies, **headers):
        gateway.model.says(*replies or ["ok"])
        return send(http, clients[name], **headers)

    return ask


def refused_by(response):
    return response.json().get("error", {}).get("code")


def test_the_samples_have_every_documented_kind():
    page = (SAMPLES.parent.parent / "docs/internals/formats.md").read_text()
    cells = re.findall(r"^\| (.+?) \| (?:hash|string|list) \|", page, re.MULTILINE)
    keys = [key for file in SAMPLES.glob("*/redis*/keys.json") for key in json.loads(file.read_bytes())["keys"]]
    keys += json.loads((SAMPLES / "1/family.json").read_bytes())["redis"]
    assert set(map(snapshot.kind_of, keys)) == set(re.findall(r"`\{?(\w+)", " ".join(cells))) - {"policy", "revoked"}


def test_counts_go_on(ask):
    assert [refused_by(ask("session")) for _ in range(2)] == [None, "model_call_limit"]
    assert refused_by(ask("run")) == "model_call_limit"


@pytest.mark.usefixtures("gateway")
def test_a_caller_with_its_own_credential_has_its_state(sample, clients):
    with serving(SAMPLES / sample.store.keyless_policy, **sample.store.env) as (gateway, http):
        assert refused_by(send(http, clients["keyless"])) == "model_call_limit"
        if isinstance(sample.store, LocalSample):  # Its secret is the folder's.
            send(http, clients["keyless value"])
            assert gateway.model.seen[0].last == clients["keyless masked"] != "I am ann@example.org."


def test_a_value_is_masked_as_it_was(ask, gateway, clients):
    ask("same values")
    assert gateway.model.seen[0].last == clients["masked"]


def test_an_inferred_session_has_its_values_and_a_fork_has_none(ask, clients):
    placeholder = clients["placeholder"]
    assert message_of(ask("forked", placeholder))["content"] == placeholder
    assert message_of(ask("continued", placeholder))["content"] == "ann@example.org"


def test_a_text_is_followed_unless_several_conversations_had_it(ask, clients):
    plain, ambiguous = clients["plain placeholder"], clients["ambiguous placeholder"]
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


def test_a_session_keeps_its_server(ask, sample):
    before = sample.store.hashes()
    assert ask("server").status_code == 200
    assert sample.store.hashes() == before  # A session that is given a server notes it down.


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


def test_a_decision_stands(ask, gateway, http, clients):
    assert decide(http, clients["decided id"], "reject").status_code == 409
    (call,) = message_of(ask("decided"))["tool_calls"]
    assert (json.loads(call["function"]["arguments"]), gateway.model.seen) == ({"amount": 40}, [])


def test_a_request_waits_for_the_one_that_is_making_its_item(ask, gateway, sample):
    with ThreadPoolExecutor(1) as background:
        wait([asked := background.submit(ask, "making")], 0.5)
        before_it_lapses = list(gateway.model.seen)
        sample.store.drop_claims()
        assert (before_it_lapses, message_of(asked.result())["content"]) == ([], "ok")


def test_the_feed_is_shown_whole(http):
    shown = http.get("/admin/decisions", headers=ADMIN).json()["data"]
    assert len(shown) == FEED
    assert ("tool_rules", "skip", ["delete"]) in [(each["stage"], each["action"], each["tools"]) for each in shown]
