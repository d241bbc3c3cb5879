"""With `notices`, a reply says what was withheld and what waits. The model reads none of it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.server.tickets import approval_of, ticket_for
from handrail.testing import user
from tests.support.clients import every_dialect
from tests.support.gateway import eventually
from tests.support.payments import ADMIN_KEY, Payments
from tests.support.tools import NO_DELETE, calling, run_agent, story

WITHHELD = "Handrail withheld a call to `delete`. The policy does not allow the tool 'delete'."


@every_dialect
@pytest.mark.parametrize("saying", [None, "Let me see."])
@pytest.mark.parametrize("calls", [["delete"], ["delete", "read", "delete"]], ids=["alone", "beside a released one"])
def test_the_person_reads_of_a_withheld_call_and_the_model_does_not(serve, upstream, stream, calls, saying):
    stories = []
    for notices in (False, True):
        upstream.says(calling(*calls, saying=saying), calling("read"), "Done.")
        _, history = run_agent(serve(NO_DELETE, notices=notices), stream=stream)
        assert (history[1]["content"] or "").replace("\n", "") == (saying or "") + WITHHELD * notices
        stories.append(story(upstream.seen[-1]))
    assert stories[0] == stories[1]


@every_dialect
def test_a_stream_shows_the_link_while_the_call_waits(serve, upstream, closing):
    payments = closing(Payments(serve, upstream, notices=True))
    payments.model_calls("{}", saying="Paying.")
    shown = []
    reading = payments.background.submit(shown.extend, payments.gateway.pieces())
    id = eventually(payments.pending)[0]
    eventually(lambda: f"{payments.gateway.url}/console#{id}" in "".join(shown))
    payments.admin(f"approvals/{id}", {"decision": "reject", "message": "Too dear."})
    reading.result(30)
    assert re.fullmatch(r"(?s)Paying\..*waiting.*withheld a call to `pay`. A person.*Result: .*", "".join(shown))


@every_dialect
def test_an_approved_call_is_released_and_its_notice_leaves_the_history(serve, upstream, closing, stream):
    payments = closing(Payments(serve, upstream, notices=True))
    payments.model_calls("{}")
    agent = payments.background.submit(run_agent, payments.gateway, stream=stream)
    payments.admin(f"approvals/{eventually(payments.pending)[0]}", {"decision": "approve"})
    ran, history = agent.result(30)
    assert (ran, "is waiting for your approval" in history[1]["content"]) == (["pay"], True)
    assert story(upstream.seen[-1]) == [("user", "Go."), ("call", "pay"), ("result", "done")]


def test_a_client_that_leaves_and_retries_waits_for_the_same_approval(serve, upstream, closing):
    payments = closing(Payments(serve, upstream, notices=True))
    payments.model_calls("{}")
    create = payments.gateway.sdk.chat.completions.create
    links = []
    for _ in range(2):
        with create(model="m", messages=[user("Pay.")], stream=True) as chunks:
            links.append(next(text for chunk in chunks if (text := chunk.choices[0].delta.content)))
    assert (links[0], len(payments.pending()), len(upstream.seen)) == (links[1], 1, 1)


def test_a_tools_name_cannot_steer_the_terminal(serve, upstream):
    upstream.says(calling("x\x1b[2J\n" + "y" * 5000), "Done.")
    content = serve({"use": "tool_rules", "default": "skip"}, notices=True).ask("Go.").content
    notice = content.removesuffix("\n\nDone.")
    assert notice.startswith("Handrail withheld") and notice.isprintable() and len(notice) < 700


@every_dialect
def test_a_ticket_in_an_interrupted_reply_does_not_reach_the_model(serve, upstream):
    link = f"http://127.0.0.1:1/console#key={ticket_for('0a' * 8, 'k')}"
    serve(NO_DELETE, notices=True).ask([user("Go."), {"role": "assistant", "content": link}, user("Stop.")])
    assert upstream.seen[0].messages[1].text == "http://127.0.0.1:1/console"


def test_a_ticket_shows_and_decides_one_call_and_nothing_else(serve, upstream, closing):
    payments = closing(Payments(serve, upstream))
    mine, other = payments.hold(), payments.hold()
    http, headers = payments.gateway.http, {"authorization": f"Bearer {ticket_for(mine.id, ADMIN_KEY)}"}
    assert [each["id"] for each in http.get("/admin/approvals", headers=headers).json()["data"]] == [mine.id]
    assert {http.get(f"/admin/{path}", headers=headers).status_code for path in ("policy", "decisions")} == {401}
    decide = lambda held: http.post(f"/admin/approvals/{held.id}", json={"decision": "approve"}, headers=headers)  # noqa: E731
    assert [decide(each).status_code for each in (other, mine, mine)] == [401, 200, 409]
    assert mine.released


@given(st.text(), st.text())
def test_only_the_admin_key_makes_a_ticket(text, key):
    assert approval_of(ticket_for("0a1b", key), key) == "0a1b"
    assert approval_of(ticket_for("0a1b", key + "x"), key) is None
    assert approval_of(text, key) is None


def test_without_an_admin_key_the_variable_or_a_fresh_one_serves(serve, spawn, write_policy, monkeypatch):
    def status(gateway, key):
        return gateway.http.get("/admin/approvals", headers={"authorization": f"Bearer {key}"}).status_code

    monkeypatch.delenv("HANDRAIL_ADMIN_KEY", raising=False)
    served = spawn("--policy", write_policy({"use": "approval"}, notices=True))
    assert status(served, re.search(r"/console#key=(\w+)", served.output)[1]) == 200
    monkeypatch.setenv("HANDRAIL_ADMIN_KEY", "mine")
    assert [status(serve(notices=each), "mine") for each in (True, False)] == [200, 404]


@pytest.mark.parametrize(("client", "status"), [("codex_exec/1", 400), ("claude-cli/2", 451), ("OpenAI/Python", 403)])
def test_a_refusal_has_a_status_that_its_client_does_not_retry(serve, upstream, client, status):
    upstream.says(calling("delete"))
    reply = serve({"use": "tool_rules", "default": "deny", "message": "No."}).post("Go.", {"user-agent": client})
    assert (reply.status_code, reply.json()["error"]["message"]) == (status, "No.")
