import time

import pytest

from handrail.testing import Say, assistant, result, user
from tests.support.clients import SDK_ERRORS, every_dialect

pytestmark = pytest.mark.rotate("dialect", "stream")

LIMIT = {"use": "model_call_limit", "per_session": 4, "action": "deny"}


class Conversation:
    def __init__(self, gateway, send=lambda history: history):
        self.gateway, self.send, self.history = gateway, send, []

    def say(self, text):
        try:
            self.history += [user(text), self.gateway.ask(self.send([*self.history, user(text)])).message]
        except SDK_ERRORS as error:
            assert error.status_code == 403
            return False
        return True


CLIENTS = {
    "keeps all": lambda history: history,
    **{f"keeps the last {size}": lambda history, size=size: history[-size:] for size in (2, 3, 4, 5, 6)},
    "keeps the task": lambda history: history[:1] + history[1:][-3:],
    "summarises": lambda history: [user(f"summary of {len(history)}"), *history[-3:]] if history[3:] else history,
    "changes its system prompt": lambda history: [{"role": "system", "content": str(len(history))}, *history],
    "sends parts": lambda history: [
        {**each, "content": [{"type": "text", "text": each["content"]}]} for each in history
    ],
    "rewrites replies": lambda history: [assistant("…") if each["role"] == "assistant" else each for each in history],
}


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("reply", ["ok", lambda seen: f"About {seen.last}"], ids=["constant", "varied"])
@every_dialect
def test_a_conversation_with_no_header_is_counted(serve, upstream, client, reply):
    upstream.says(reply)
    conversation = Conversation(serve(LIMIT), CLIENTS[client])
    assert [conversation.say(f"question {n}") for n in range(7)] == [True] * 4 + [False] * 3


@pytest.mark.parametrize("shared_turns", [1, 2])
@pytest.mark.parametrize("interleaved", [False, True])
@every_dialect
def test_conversations_that_open_alike_stay_apart(serve, any_store, shared_turns, interleaved):
    gateway = serve(LIMIT, **any_store)
    people = [Conversation(gateway) for _ in range(3)]
    order = [(turn, who) for turn in range(5) for who in range(3)]
    for turn, who in order if interleaved else sorted(order, key=lambda step: step[1]):
        assert people[who].say("hello" if turn < shared_turns else f"{who} says {turn}") == (turn < 4)


def test_a_guess_never_hands_over_another_conversations_values(serve, upstream, any_store):
    gateway = serve({"use": "pii"}, **any_store)
    ann, bo = Conversation(gateway), Conversation(gateway)
    upstream.says(Say("ok", [("call_0", "f", "{}")]))
    for conversation, opening in ((bo, "I am Bo"), (ann, "I am ann@x.org")):
        assert conversation.say(opening)
        assert conversation.say("yes")
    (placeholder,) = upstream.seen[-1].placeholders
    upstream.says(placeholder)
    for history in (bo.history, bo.history[-2:], bo.history[-1:], [user("new"), assistant("x"), *bo.history[-2:]]):
        assert gateway.ask([*history, result("call_0", "r")]).content == placeholder


@every_dialect
def test_a_trimmed_conversation_keeps_its_values_and_a_fork_does_not_get_later_ones(serve, upstream, any_store, stream):
    gateway = serve({"use": "pii"}, **any_store)
    upstream.says(Say(None, [("call_Zx81kQm27PlaW0vB93nc", "f", '{"a":1}')]), "ok")
    call = gateway.ask("I am ann@x.org", stream).message
    gateway.ask([call, result("call_Zx81kQm27PlaW0vB93nc", "bo@y.org")])
    ann, bo = (seen.placeholders[0] for seen in upstream.seen)
    upstream.says(f"{ann} {bo}")
    assert gateway.ask([call, result("call_Zx81kQm27PlaW0vB93nc", "bo@y.org")]).content == "ann@x.org bo@y.org"
    assert bo in gateway.ask([call, result("call_Zx81kQm27PlaW0vB93nc", "someone else's")]).content


@pytest.mark.parametrize(
    "signal",
    [
        "X-Session-Id",
        "session-id",
        "session_id",
        "x-claude-code-session-id",
        "x-openwebui-chat-id",
        "litellm_session_id",
    ],
)
def test_clients_own_session_signals(serve, signal):
    gateway = serve({**LIMIT, "per_session": 1})
    named = [({}, {signal: name}) if signal.startswith("litellm") else ({signal: name}, {}) for name in "aab"]
    assert [gateway.post("hi", headers, **body).status_code for headers, body in named] == [200, 403, 200]


@every_dialect
@pytest.mark.parametrize("stages", [[], [{"use": "pii", "action": "deny"}]], ids=["plain", "guarded"])
def test_ids_for_a_proxy_reach_no_stage_and_no_upstream(serve, upstream, stages):
    ids = dict.fromkeys(("litellm_session_id", "litellm_trace_id", "litellm_call_id"), "ann@x.org")
    settings = {"guardrails": ["a"], "litellm_metadata": {"tags": ["b"]}}  # LiteLLM may be the upstream.
    assert serve(*stages).post("hi", **ids, **settings).status_code == 200
    (seen,) = upstream.seen
    assert (ids.keys() & seen.body.keys(), seen.body.items() >= settings.items()) == (set(), True)


def test_a_user_is_not_a_session(serve):
    gateway = serve({**LIMIT, "per_session": 1})
    assert [gateway.post("hi", user="ann").status_code for _ in range(2)] == [200, 200]


def test_a_session_can_be_required_and_expires(serve):
    gateway = serve({**LIMIT, "per_session": 1}, sessions={"require": True, "ttl": "50ms"})
    refused = gateway.post("hi")
    assert (refused.status_code, refused.json()["error"]["code"]) == (400, "session_required")
    assert gateway.post("hi", {"x-session-id": "s"}).status_code == 200
    time.sleep(0.15)
    assert gateway.post("hi", {"x-session-id": "s"}).status_code == 200
