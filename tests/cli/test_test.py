import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from handrail.cli import main
from tests.support.gateway import HANDRAIL

ROOT = Path(__file__).parent.parent.parent
SHIPPED_TESTS = sorted(ROOT.glob("policies/tests/*.test.yaml"))
POLICY = {"version": 1, "stages": [{"use": "response_filter", "terms": ["falcon"]}, {"use": "pii"}]}
CASE = {"name": "it works", "request": "Mail ann@x.org", "replies": "A falcon.", "expect": {"client": {"status": 200}}}


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(case=None, policy=POLICY, /, **top):
        (tmp_path / "p.yaml").write_text(yaml.safe_dump(policy))
        (tmp_path / "p.test.yaml").write_text(yaml.safe_dump({"cases": [{**CASE, **(case or {})}], **top}))
        return main(["test", str(tmp_path)]), "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    "paths",
    [
        pytest.param([each for each in SHIPPED_TESTS if each.name != "names.test.yaml"], id="without models"),
        pytest.param(["policies"], id="all", marks=pytest.mark.slow),
    ],
)
def test_the_shipped_policies_pass_with_no_environment(paths):
    done = subprocess.run([*HANDRAIL, "test", *paths], cwd=ROOT, env={}, capture_output=True, text=True)
    skipped = [line for line in done.stdout.splitlines() if line.startswith("skip") and "names.yaml" not in line]
    assert (done.returncode, skipped) == (0, []), done.stdout + done.stderr


def test_every_shipped_policy_has_a_test_file():
    tested = {(each.parent / yaml.safe_load(each.read_text())["policy"]).resolve() for each in SHIPPED_TESTS}
    shipped = [*ROOT.glob("policies/*.yaml"), *ROOT.glob("deploy/policy/*.yaml"), *ROOT.glob("proxy/*/policy/*.yaml")]
    assert tested == {each.resolve() for each in shipped}


@pytest.mark.parametrize(
    ("expect", "fault"),
    [
        ({"upstream": []}, "upstream: expected 0 calls, got 1"),
        ({"upstream": {"contains": "ann@x.org"}}, 'upstream[0].contains: "ann@x.org" is not in'),
        ({"upstream": {"excludes": "[EMAIL_ADDRESS_*]"}}, "upstream[0].excludes"),
        ({"upstream": {"name": "other"}}, 'upstream[0].name: expected "other", got "default"'),
        ({"upstream": {"model": "other"}}, "upstream[0].model"),
        ({"upstream": {"tools": ["read"]}}, "upstream[0].tools"),
        ({"client": {"status": 403}}, "client.status: expected 403, got 200"),
        ({"client": {"text": "A falcon."}}, 'client.text: expected "A falcon.", got "A [REDACTED]."'),
        ({"client": {"contains": "falcon"}}, "client.contains"),
        ({"client": {"excludes": "REDACTED"}}, "client.excludes"),
        ({"client": {"tool_calls": ["read"]}}, "client.tool_calls"),
        ({"decisions": {"pii": []}}, "decisions.pii: expected none, got pseudonymize"),
        ({"decisions": {"pii": "deny"}}, "decisions.pii: expected deny"),
        ({"decisions": {"pi": []}}, "no stage 'pi'; did you mean 'pii'"),
    ],
)
def test_each_expectation_can_fail_and_the_failure_shows_every_decision(run, expect, fault):
    status, output = run({"expect": expect})
    assert (status, fault in output, "1 failed" in output) == (1, True, True), output
    assert "response_filter: redact" in output and "pii: pseudonymize" in output


def test_a_case_runs_whole_and_streamed_and_in_each_api_that_it_names(run):
    policy = {"version": 1, "stages": [{"use": "respond", "text": "x", "when": "stream && route == 'messages'"}]}
    case = {"expect": {"client": {"text": "A falcon."}}}
    assert run(case, policy)[0] == 0
    assert "messages, streamed:" in run({**case, "apis": ["chat", "messages"]}, policy)[1]


def test_a_refusal_in_the_middle_of_a_stream_has_its_status(run):
    policy = {"version": 1, "stages": [{"use": "response_filter", "terms": ["falcon"], "action": "deny"}]}
    case = {"apis": ["chat", "responses", "messages"], "replies": "words " * 20_000 + "falcon"}
    assert run({**case, "expect": {"client": {"status": 403, "contains": "withheld"}}}, policy)[0] == 0


def test_nothing_that_the_policy_names_is_contacted(run, upstream, on_redis, redis_server):
    stages = [
        {"use": "webhook", "url": upstream.url},
        {"use": "prompt", "system": "For {{ name }}.", "lookup": upstream.url},
        {"use": "approval", "notify": upstream.url},
    ]
    keys = [{"name": "a", "key": "${A_KEY}"}, {"name": "b", "key": "b-key"}]
    policy = {"version": 1, "upstreams": {"u": {"url": upstream.url}}, "stages": stages, "keys": keys, **on_redis}
    case = {"replies": {"tool_calls": ["read"]}, "approvals": "approve", "lookup": {"name": "Ann"}}
    expect = {"upstream": {"name": "u", "contains": "For Ann."}, "client": {"tool_calls": ["read"]}}
    assert run({**case, "expect": expect}, policy, env={"A_KEY": "a-key"})[0] == 0
    assert (upstream.seen, redis_server.client.keys()) == ([], [])


@pytest.mark.parametrize(
    ("approvals", "fault"),
    [([], "has no decision for it"), (["approve"] * 2, "never asked for"), (["edit"], "arguments")],
)
def test_approvals_must_match_the_case(run, approvals, fault):
    case = {"replies": [{"tool_calls": ["read"]}, "Done."], "approvals": approvals}
    status, output = run(case, {"version": 1, "stages": [{"use": "approval"}]})
    assert (status, fault in output) == (1, True), output


@pytest.mark.parametrize(("tool", "status", "shown"), [("archive", 0, "1 passed"), ("shred", 1, "has no tool 'shred'")])
def test_an_approver_can_edit_a_call_to_another_tool(run, tool, status, shown):
    case = {
        "request": {"messages": "Tidy up.", "tools": ["delete", "archive"]},
        "replies": {"tool_calls": ["delete"]},
        "approvals": {"decision": "edit", "tool": tool, "arguments": {"id": 7}},
        "expect": {"client": {"tool_calls": [{"name": "archive", "arguments": {"id": 7}}]}},
    }
    found, output = run(case, {"version": 1, "stages": [{"use": "approval"}]})
    assert (found, shown in output) == (status, True), output


def test_a_crash_shows_its_message_and_its_line(run, tmp_path):
    (tmp_path / "mine.py").write_text("import handrail\n@handrail.before_model\ndef own(call):\n    {}['oops']")
    assert "mine:own: error (KeyError: 'oops' (" in run({}, {"version": 1, "stages": [{"use": "mine:own"}]})[1]


@pytest.mark.parametrize(
    "code",
    [
        "raise NotInstalled('needs the model X')",
        "class S(Stage):\n    def prepare(self): raise NotInstalled('needs the model X')\n"
        "    async def wrap_model_call(self, call, proceed): ...",
    ],
    ids=["on import", "in prepare"],
)
def test_a_policy_whose_optional_part_is_absent_is_skipped_by_name(run, tmp_path, code):
    (tmp_path / "mine.py").write_text(f"from handrail import *\n{code}")
    status, output = run({}, {"version": 1, "stages": [{"use": "mine:S"}]})
    assert (status, "p.yaml" in output, "needs the model X" in output, "1 skipped" in output) == (0, True, True, True)


@pytest.mark.parametrize(
    ("case", "top", "cause"),
    [
        ({"expect": {}}, {}, "expect: needs upstream, client or decisions"),
        ({"expect": {"client": {"contians": "x"}}}, {}, "contians: unknown key; did you mean 'contains'"),
        ({"expect": {"upstream": {"exclude": "x"}}}, {}, "exclude: unknown key; did you mean 'excludes'"),
        ({"replies": [{"txt": "x"}]}, {}, "txt: unknown key; did you mean 'text'"),
        ({"request": {"messages": [{"user": "a", "assistant": "b"}]}}, {}, "needs one of system, user"),
        ({"apis": "anthropic"}, {}, "unknown value 'anthropic'"),
        ({}, {"cases": []}, "cases: must not be empty"),
        ({}, {"version": 2}, "version"),
        ({}, {"policy": "none.yaml"}, "none.yaml: cannot be read"),
    ],
)
def test_a_mistake_in_a_test_file_fails_it(run, case, top, cause):
    status, output = run(case, **top)
    assert (status, cause in output) == (1, True), output


def test_finding_no_tests_is_a_failure(tmp_path, capsys):
    (tmp_path / "p.yaml").write_text(yaml.safe_dump(POLICY))
    for path, cause in (
        (tmp_path, "no tests found"),
        (tmp_path / "none", "no such file"),
        (tmp_path / "p.yaml", "is a policy"),
    ):
        assert (main(["test", str(path)]), cause in "".join(capsys.readouterr())) == (1, True)
