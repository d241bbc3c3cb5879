import io
import json
import sys

import pytest

from handrail.cli import main
from tests.support.payments import ADMIN_KEY, Payments


@pytest.fixture
def payments(serve, upstream, monkeypatch):
    payments = Payments(serve, upstream)
    monkeypatch.setenv("HANDRAIL_URL", payments.gateway.url)
    monkeypatch.setenv("HANDRAIL_ADMIN_KEY", ADMIN_KEY)
    yield payments
    payments.close()


@pytest.fixture
def run(payments, capsys, monkeypatch):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(["approvals", *arguments]), *capsys.readouterr()

    return run


def test_lists_waiting_calls_oldest_first(payments, run):
    assert run() == (0, "No call waits for approval.\n", "")
    first = payments.hold('{"to": "张伟", "account": 123456789012345678901234567890}', saying="Paying now.")
    second = payments.hold()
    status, output, _ = run()
    assert (status, [entry.split()[:2] for entry in output.split("\n\n")]) == (
        0,
        [[first.id, "pay"], [second.id, "pay"]],
    )
    for shown in (" left", "Pay the bill.", "Paying now.", "张伟", "123456789012345678901234567890"):
        assert shown in output
    listed = json.loads(run("--json")[1])["data"]
    assert listed[0]["arguments"] == {"to": "张伟", "account": 123456789012345678901234567890}


def test_each_decision_reaches_the_agent(payments, run):
    held = payments.hold()
    assert run("approve", held.id) == (0, f"Approved {held.id}.\n", "")
    assert held.released == ['{"amount": 5}']

    held = payments.hold()
    assert run("edit", held.id, "-", stdin=b'{"amount": 123456789012345678901234567890}\n')[0] == 0
    assert [json.loads(each) for each in held.released] == [{"amount": 123456789012345678901234567890}]

    held = payments.hold()
    assert run("reject", held.id, "太贵了")[0] == 0
    assert (held.released, "太贵了" in held.message["content"]) == ([], True)

    held = payments.hold()
    assert run("reject", held.id)[0] == 0
    assert held.released == []

    held = payments.hold()
    assert run("respond", held.id, "Paid by cheque.")[0] == 0
    assert held.message["content"] == "Result: Paid by cheque."


def test_options_hold_on_either_side_of_the_decision(payments, run, monkeypatch, dead_url):
    monkeypatch.setenv("HANDRAIL_URL", dead_url)
    options = ["--json", "--url", f"{payments.gateway.url}/v1/"]
    for arguments in ([*options, "approve", payments.hold().id], ["approve", payments.hold().id, *options]):
        status, output, _ = run(*arguments)
        assert (status, type(json.loads(output))) == (0, dict)
    assert payments.pending() == []


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_model_cannot_steer_the_terminal(payments, run, options):
    text = "\x1b[2J\x9b31m\r\x07\x7f\u202e\u3164\U000e0041\nffff  forged"
    payments.hold(json.dumps({"memo": text}, ensure_ascii=False), tool=f"pay{text}", task=text, saying=text)
    output = run(*options)[1]
    assert (output.isascii(), output.replace("\n", "").isprintable(), "\nffff" in output) == (True, True, False)
    assert output.count("\\u202e") >= 4


def test_says_why_it_failed(payments, run, serve, upstream, dead_url, monkeypatch):
    def failure(*arguments, **options):
        status, output, error = run(*arguments, **options)
        assert (status, output) == (1, "")
        return error

    held = payments.hold()
    assert "JSON object" in failure("edit", held.id, "[1]")
    assert "not UTF-8" in failure("respond", held.id, "-", stdin=b"\xff")
    assert "not an approval's id" in failure("approve", "../policy")
    assert "approval" in failure("approve", "0" * len(held.id))
    assert run("approve", held.id)[0] == 0
    assert "already decided" in failure("reject", held.id)

    assert "Cannot reach Handrail" in failure("--url", dead_url)
    assert "not an http or https URL" in failure("--url", "nonsense")
    assert "did not answer as Handrail does" in failure("--url", upstream.url)
    assert "Set admin_key in the policy" in failure("--url", serve().url)
    monkeypatch.setenv("HANDRAIL_ADMIN_KEY", "错的")
    assert "does not accept the key" in failure()
    monkeypatch.delenv("HANDRAIL_ADMIN_KEY")
    assert "Set HANDRAIL_ADMIN_KEY" in failure()
