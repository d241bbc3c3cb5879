import hashlib
import json
import os

import pytest

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.telemetry import audit
from handrail.telemetry.metrics import Metrics
from tests.support.gateway import eventually
from tests.support.payments import Payments
from tests.support.tools import NO_DELETE, calling


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.jsonl"


def lines_in(path, count):
    eventually(lambda: path.exists() and path.read_text().count("\n") >= count)
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("traffic", [False, True])
def test_a_line_says_who_and_what_and_holds_no_text(serve, upstream, path, traffic):
    settings = {"audit": {"path": path.name, "traffic": traffic}, "secret": "s", "keys": [{"name": "bot", "key": "k"}]}
    gateway = serve(NO_DELETE, {"use": "pii"}, **settings)
    upstream.says(calling("delete", "ann@x.org", file="unmistakable"), "Unmistakable.")
    reply = gateway.post("Unmistakable ann@x.org", user="bo@x.org")
    gateway.post("hi", {"authorization": "Bearer unmistakable"})
    loaded, served, refused = lines_in(path, 3)
    digest = hashlib.sha256(gateway.policy.read_bytes()).hexdigest()
    assert [(each["version"], each["event"], each["policy"]) for each in (loaded, served)] == [
        (1, "policy", digest),
        (1, "request", digest),
    ]
    assert (served["request_id"], served["key"], len(served["user"])) == (
        reply.headers["x-handrail-request-id"],
        "bot",
        32,
    )
    assert {"stage": "tool_rules", "action": "skip", "mode": "enforce", "count": 1, "tools": ["delete"]} in served[
        "decisions"
    ]
    assert (served["tokens"], "traffic" in served) == ({"input": 7, "output": 5}, traffic)
    assert (refused["status"], refused["key"]) == (401, None)
    assert not [word for word in ("x.org", "nmistakable") if word in path.read_text()]
    assert path.stat().st_mode & 0o077 == 0


def test_an_approval_is_there_from_both_sides(serve, upstream, closing, path):
    desk = closing(Payments(serve, upstream, audit={"path": str(path)}))
    upstream.says(calling("pay", amount=5), "Not paid.")
    asked = desk.background.submit(desk.gateway.ask, "Pay.")
    (id,) = eventually(desk.pending)
    desk.admin(f"approvals/{id}", {"decision": "reject", "message": "Ask ann@x.org."})
    asked.result()
    _, decided, request = lines_in(path, 3)
    assert [decided[key] for key in ("event", "id", "decision", "request_id")] == [
        "approval",
        id,
        "reject",
        request["request_id"],
    ]
    assert request["approvals"] == [{"stage": "approval", "tool": "pay", "decision": "reject", "by": "admin"}]


def test_a_rotated_file_is_followed_by_a_new_one(serve, path):
    gateway = serve(audit={"path": str(path)})
    lines_in(path, 1)
    path.rename(path.with_suffix(".1"))
    gateway.post("hi")
    assert [each["event"] for each in lines_in(path, 1)] == ["request"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux")
def test_a_full_disk_is_counted_and_logged(serve, caplog):
    gateway = serve(audit={"path": "/dev/full"})
    assert gateway.ask("hi").content == "ok"
    eventually(lambda: gateway.metric("audit_lines_total", result="failed") == 2)
    assert [each.fields["cause"] for each in caplog.records if each.msg == "audit_lost"] == ["No space left on device"]


def test_a_line_that_was_cut_short_does_not_spoil_the_next(path, monkeypatch):
    real, outcomes = os.write, [5, OSError(28, "No space left on device")]

    def write(file, data):
        outcome = outcomes.pop(0) if outcomes and isinstance(data, memoryview) else len(data)
        if isinstance(outcome, OSError):
            raise outcome
        return real(file, data[:outcome])

    monkeypatch.setattr(os, "write", write)
    log = audit.AuditLog(str(path), Metrics())
    for event in ("first", "second"):
        log.write(event, {})
    log.close()
    assert json.loads(path.read_text().splitlines()[1])["event"] == "second"


def test_a_slow_sink_holds_up_no_request_and_every_line_is_accounted_for(serve, path, monkeypatch):
    monkeypatch.setattr(audit, "MAX_WAITING_BYTES", 3000)
    os.mkfifo(path)
    gateway = serve(audit={"path": str(path)})
    assert {gateway.post("hi").status_code for _ in range(9)} == {200}
    eventually(lambda: gateway.metric("audit_lines_total", result="dropped") == 7)
    with path.open() as reader:
        assert [json.loads(reader.readline())["event"] for _ in range(3)] == ["policy", "request", "request"]
    eventually(lambda: gateway.metric("audit_lines_total", result="written") == 3)


def test_mistakes_stop_the_start(serve, write_policy):
    with pytest.raises(PolicyError, match=r"audit\.traffic: needs a 'secret'"):
        Source(write_policy(audit={"path": "a", "traffic": True})).load()
    with pytest.raises(PolicyError, match=r"audit\.path: cannot be written"):
        serve(audit={"path": "absent/audit.jsonl"})


def test_tokens_that_nobody_reported_are_estimated(serve, upstream, path):
    gateway = serve(audit={"path": str(path)})
    for stream in (True, False):
        gateway.post("hi", stream=stream)
    counted = [(each["tokens"], each["estimated_tokens"]) for each in lines_in(path, 3)[1:]]
    assert counted == [({}, {"input": 4, "output": 1}), ({"input": 7, "output": 5}, {})]
