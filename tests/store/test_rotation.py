"""Sessions that live through a change of the secret, on replicas that learn of it one at a time."""

import json
import socket
import sys

import pytest

from handrail.sessions.keyring import Keyring
from handrail.sessions.notes import Notes
from handrail.testing import Say, user
from tests.support.gateway import eventually
from tests.support.payments import APPROVAL, Payments
from tests.support.tools import NO_DELETE, calling, results

OLD, NEW = "the old secret for tests", "the new secret for tests"
ROLLING = [[OLD], [OLD, NEW], [OLD], [NEW, OLD], [OLD, NEW], [NEW, OLD], [NEW]]
AT_ONCE = [[OLD], [NEW, OLD], [NEW]]
FIRST_WORDS = """
from handrail import after_model

@after_model
def recall(call, message):
    return f"{message.text} / {call.state.setdefault('first', call.user_text[:5])}"
"""


@pytest.mark.parametrize(("steps", "session"), [(ROLLING, None), (AT_ONCE, None), (AT_ONCE, "named")])
def test_a_session_keeps_everything(serve, upstream, redis_server, tmp_path, monkeypatch, steps, session):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "first_words.py").write_text(FIRST_WORDS)
    limit = {"use": "model_call_limit", "per_session": len(steps) + 1}
    stages = [{"use": "first_words.py:recall"}, limit, NO_DELETE, {"use": "pii"}]
    replicas = {each: serve(*stages, store=redis_server.url, secret=list(each)) for each in set(map(tuple, steps))}
    upstream.says(calling("delete"), lambda _: Say(upstream.seen[0].placeholders[0]))
    history = [user("Write to ann@x.org")]
    for turn, secrets in enumerate(steps):
        answer = replicas[tuple(secrets)].ask(history, session=session)
        assert answer.content.endswith("ann@x.org / Write")  # From the first turn's placeholder, and from its state.
        assert len(results(upstream.seen[-1])) == 1  # The hidden turn.
        history += [answer.message, user(f"Turn {turn}")]
    assert replicas[NEW,].ask(history, session=session).content.startswith("Model call")


def test_a_replica_with_only_the_old_secret_restores_nothing_newer_and_destroys_nothing(serve, upstream, redis_server):
    behind, ahead = (serve({"use": "pii"}, store=redis_server.url, secret=each) for each in ([OLD], [NEW, OLD]))
    upstream.says(lambda _: Say(upstream.seen[0].last))
    ahead.ask("ann@x.org", session="s")
    answers = [replica.ask("Who?", session="s").content for replica in (behind, ahead)]
    assert answers == [upstream.seen[0].last, "ann@x.org"]


def test_sealing_a_note_again_does_not_undo_a_parallel_write():
    before, keyring = Notes(Keyring([OLD]), "me", {}), Keyring([NEW, OLD])
    before.set("note", "earlier")
    stored = before.take_changes()
    reader, writer = Notes(keyring, "me", stored), Notes(keyring, "me", stored)
    writer.set("note", "later")
    stored = {field: data for field, data in (stored | writer.take_changes() | reader.take_changes()).items() if data}
    assert Notes(Keyring([NEW]), "me", stored).get("note") == "later"


@pytest.fixture
def desk(serve, upstream, closing, redis_server):
    return lambda *secrets: closing(Payments(serve, upstream, APPROVAL, store=redis_server.url, secret=list(secrets)))


def test_a_decision_reaches_a_replica_that_has_only_the_old_secret(desk):
    held = desk(OLD).hold()
    assert desk(NEW, OLD).admin(f"approvals/{held.id}", {"decision": "approve"}).is_success
    assert held.released == ['{"amount": 5}']


def test_a_retry_under_the_new_secret_joins_its_approval(desk, upstream):
    before, after = desk(OLD), desk(NEW, OLD)
    upstream.says(calling("pay"))
    body = json.dumps({"model": "m", "messages": [user("Pay.")]}).encode()
    head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer k\r\ncontent-length: %d"
    with socket.create_connection(("127.0.0.1", before.gateway.http.base_url.port)) as connection:
        connection.sendall(head % len(body) + b"\r\n\r\n" + body)
        (id,) = eventually(before.pending)
    eventually(lambda: before.gateway.metric("requests_total", status="499"))
    retry = after.background.submit(after.gateway.http.post, "/v1/chat/completions", content=body)
    eventually(lambda: after.gateway.decided("approval", "ask"))
    assert after.pending() == [id]
    after.admin(f"approvals/{id}", {"decision": "approve"})
    assert ('"pay"' in retry.result().text, len(upstream.seen)) == (True, 1)
