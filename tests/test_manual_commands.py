"""Runs the commands that the manual shows outside its walkthroughs, against a proxy that has what they need."""

import json
import re
import shlex

import pytest

from handrail.cli import main
from handrail.testing import user
from tests.support.gateway import eventually
from tests.support.guides import PAGES, blocks_in
from tests.support.payments import ADMIN_KEY, APPROVAL, Payments

KEY = {"authorization": "Bearer the-support-teams-key"}
# The others serve or start an agent, and the walkthroughs run those with the built-in model.
SHOWN = sorted(
    {
        line
        for text in PAGES.values()
        for block in blocks_in(text, "bash")
        for line in block.splitlines()
        if re.match(r"handrail (?!serve|run|check|models)", line)
    }
)


def shown(*commands):
    lines = [line for line in SHOWN if line.split()[1] in commands]
    return pytest.mark.parametrize("words", [shlex.split(line, comments=True)[1:] for line in lines], ids=lines)


@pytest.fixture
def as_admin(monkeypatch):
    def point_at(gateway):
        monkeypatch.setenv("HANDRAIL_URL", gateway.url)
        monkeypatch.setenv("HANDRAIL_ADMIN_KEY", ADMIN_KEY)
        return gateway

    return point_at


def test_each_command_has_a_test_here():
    assert {line.split()[1] for line in SHOWN} == {"approvals", "keys", "requests", "spend", "erase", "replay", "test"}


@shown("approvals")
def test_approvals(words, serve, upstream, as_admin, closing, capsys):
    payments = Payments(serve, upstream, {**APPROVAL, "tools": ["refund"]})
    closing(payments)
    as_admin(payments.gateway)
    payments.model_calls('{"order": 7731, "amount": 90}', "refund")
    tools = [{"type": "function", "function": {"name": name}} for name in ("refund", "send_coupon")]
    body = {"model": "m", "messages": [user("Refund me.")], "tools": tools}
    payments.background.submit(payments.gateway.http.post, "/v1/chat/completions", json=body)
    (id,) = eventually(payments.pending)
    assert main([re.sub(r"^(ID|[0-9a-f]{16})$", id, word) for word in words]) == 0
    assert id in capsys.readouterr().out
    assert payments.pending() == ([id] if words == ["approvals"] else [])


@shown("keys", "requests", "spend", "erase")
def test_records(words, serve, as_admin, capsys):
    keys = [{"name": "other", "key": KEY["authorization"].split()[1], "team": "support"}]
    gateway = as_admin(serve(admin_key=ADMIN_KEY, teams={"support": {}}, keys=keys, models={"smart": {"model": "m"}}))
    refused = gateway.http.post("/v1/chat/completions", headers=KEY, json={"model": "m", "user": "customer-4711"})
    id = refused.headers["x-handrail-request-id"]
    eventually(lambda: main(["requests", "--json"]) == 0 and json.loads(capsys.readouterr().out)["data"])
    words = [re.sub(r"^req_\w+", id, word) for word in words]
    if "--expires" in words:  # The page's date will pass.
        words[words.index("--expires") + 1] = "2999-01-01"
    assert main(words) == 0
    expected = {"keys": "support-bot", "requests": id, "spend": "input_tokens", "erase": "Erased"}[words[0]]
    assert expected in "".join(capsys.readouterr())


@shown("replay")
def test_replay(words, serve, tmp_path, monkeypatch, capsys):
    secret, log = "s" * 32, tmp_path / "audit.jsonl"
    serve(secret=secret, audit={"path": str(log), "traffic": True}).ask("Hello.")
    eventually(lambda: log.exists() and '"traffic"' in log.read_text())
    (tmp_path / "candidate.yaml").write_text(f"version: 1\nsecret: {secret}\nstages: [{{use: deny, when: 'true'}}]")
    monkeypatch.chdir(tmp_path)
    main(words)
    assert "1 served -> refused" in capsys.readouterr().out


@shown("test")
def test_test(words, tmp_path, monkeypatch):
    for page in ("docs/guides/own-stages.md", "docs/guides/testing.md"):
        for block in blocks_in(PAGES[page], "yaml", "python"):
            if name := re.match(r"# (\S+\.\w+)\n", block):
                (tmp_path / name[1]).write_text(block)
    monkeypatch.chdir(tmp_path)
    assert main(words) == 0
