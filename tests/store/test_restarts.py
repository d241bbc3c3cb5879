"""What a guard needs is there after a restart, on the local store and on Redis."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.testing import Say, assistant, result, tool_use, user
from tests.support.clients import every_dialect
from tests.support.gateway import eventually
from tests.support.tools import NO_DELETE, calling, results

PER_SESSION = {"use": "model_call_limit", "per_session": 1, "action": "deny"}


@pytest.fixture
def restarting(serve, any_store):
    """Each call stops the last gateway, and starts one with these stages."""
    running = []

    def restart(*stages, **settings):
        while running:
            running.pop().close()
        running.append(serve(*stages, **any_store, **settings))
        return running[0]

    return restart


@every_dialect
@pytest.mark.parametrize("session", ["named", None])
def test_a_mark_outlasts_the_page_that_made_it(restarting, upstream, session):
    guard = {"use": "flow_guard", "after": ["fetch"], "tools": ["send"]}
    upstream.says(calling("fetch"), "I have read it.", calling("send"), "I may not.")
    gateway = restarting(guard)
    history = [user("Read it."), (asked := gateway.ask("Read it.", session=session)).message]
    read = gateway.ask([*history, result(asked.calls[0][0], "A page.")], session=session).message
    answer = restarting(guard).ask([read, user("Send it.")], session=session)
    assert (answer.calls, answer.content) == ([], "I may not.")


@pytest.mark.parametrize("kept", [1, 2, 3])
@pytest.mark.parametrize(
    "summary", [[user("Summary.")], [user("Summary."), assistant("Got it.")]], ids=["bare", "noted"]
)
def test_a_mark_outlasts_a_summary(serve, upstream, kept, summary):
    gateway, history = serve({"use": "flow_guard", "after": ["fetch"], "tools": ["send"]}), [user("Read it.")]
    upstream.says(calling("fetch"), "Read.", "On Friday.", "Drafted.", calling("send"), "I may not.")
    history += [(asked := gateway.ask(history)).message, result(asked.calls[0][0], "A page.")]
    for question in ("When?", "Draft it.", "Send it."):
        history += [gateway.ask(history).message, user(question)]
    opening = summary if kept == 2 else summary[:1]  # Roles alternate.
    assert gateway.ask([*opening, *history[-kept - 1 :]]).content == "I may not."


@pytest.mark.parametrize(
    ("stage", "status"),
    [(PER_SESSION, 403), ({"use": "budget", "tokens": 12}, 403), ({"use": "rate_limit", "requests": 1}, 429)],
)
def test_what_is_spent_stays_spent(restarting, stage, status):
    assert [restarting(stage).post("hi", {"x-session-id": "s"}).status_code for _ in range(2)] == [200, status]


def test_windows_and_sessions_expire_while_nothing_runs(restarting):
    stages, settings = (PER_SESSION, {"use": "rate_limit", "requests": 1, "window": 0.3}), {"sessions": {"ttl": 0.3}}
    gateway = restarting(*stages, **settings)
    assert gateway.post("hi", {"x-session-id": "s"}).status_code == 200
    gateway.close()
    time.sleep(0.35)
    assert restarting(*stages, **settings).post("hi", {"x-session-id": "s"}).status_code == 200


@every_dialect
def test_placeholders_and_hidden_turns_come_back(restarting, upstream, stream):
    upstream.says(calling("delete"), "Noted.")
    reply = restarting(NO_DELETE, {"use": "pii"}).ask("I am ann@example.org", stream, session="s").message
    (placeholder,) = upstream.seen[0].placeholders
    upstream.says(placeholder)
    gateway = restarting(NO_DELETE, {"use": "pii"})
    assert gateway.ask("Who am I?", stream, session="s").content == "ann@example.org"
    gateway.ask([user("I am ann@example.org"), reply, user("Thanks.")], stream, session="s")
    assert (upstream.seen[-1].placeholders, len(results(upstream.seen[-1]))) == ([placeholder], 1)


def test_a_plain_retry_joins_the_approval_of_a_process_that_was_killed(spawn, serve, write_policy, upstream, any_store):
    settings, admin = {"admin_key": "admin", **any_store}, {"authorization": "Bearer admin"}
    upstream.says(Say(calls=[tool_use("pay", amount=5)]))
    first = spawn("--policy", write_policy({"use": "approval"}, **settings))
    with ThreadPoolExecutor(2) as background:
        background.submit(first.post, "Pay.")
        (waiting,) = eventually(lambda: first.http.get("/admin/approvals", headers=admin).json()["data"])
        first.kill()
        second = serve({"use": "approval"}, **settings)
        retry = background.submit(second.post, "Pay.")
        second.http.post(f"/admin/approvals/{waiting['id']}", json={"decision": "approve"}, headers=admin)
        (call,) = retry.result(30).json()["choices"][0]["message"]["tool_calls"]
    assert (json.loads(call["function"]["arguments"]), len(upstream.seen)) == ({"amount": 5}, 1)


SPENT, AMPLE = {"use": "budget", "tokens": 12}, {"use": "budget", "tokens": 10**6}
EDITS = {
    "one is added above": ([SPENT], [AMPLE, SPENT]),
    "one above is removed": ([AMPLE | {"when": 'model == "other"'}, SPENT], [SPENT]),
    "two change places": ([AMPLE | {"when": 'model == "other"'}, SPENT], [SPENT, AMPLE | {"when": 'model == "other"'}]),
    "it is raised as one is added": ([SPENT], [AMPLE, SPENT | {"tokens": 14}]),
    "a call limit is added above": ([PER_SESSION], [PER_SESSION | {"per_session": 99}, PER_SESSION]),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("by", ["reload", "restart"])
def test_an_unnamed_limit_keeps_its_count(restarting, write_policy, any_store, edit, by):
    before, after = EDITS[edit]
    gateway = restarting(*before)
    assert gateway.post("hi", {"x-session-id": "s"}).status_code == 200
    if by == "reload":
        write_policy(*after, **any_store).replace(gateway.policy)
        eventually(lambda: gateway.metric("policy_reloads_total", result="ok"))
        assert gateway.post("hi", {"x-session-id": "s"}).status_code == 403
    assert restarting(*after).post("hi", {"x-session-id": "s"}).status_code == 403
