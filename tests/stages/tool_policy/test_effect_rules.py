"""Rules and conditions on what a call does. The commands are data: nothing runs them."""

import subprocess
import sys

import pytest

from handrail.policy.problems import PolicyError
from handrail.testing import Say, tool_use, user
from tests.support.clients import every_dialect
from tests.support.tools import names

NOT_RUN = "The call was not run. "


@pytest.fixture
def judge(serve, upstream):
    """Gives a function that says what the model is told of a call, or None if the call is released."""

    def under(*rules, default="allow", **settings):
        gateway = serve({"use": "tool_rules", "rules": list(rules), "default": default}, **settings)

        def told(command=None, tool="bash", messages="Go.", **arguments):
            call = tool_use(tool, **({"command": command} if command else arguments))
            upstream.says(Say(calls=[call]), lambda seen: seen.last)
            answer = gateway.ask(messages)
            return None if answer.calls else answer.content.removeprefix(NOT_RUN)

        return told

    return under


@every_dialect
def test_a_pack_withholds_a_call_in_any_spelling(serve, upstream, stream):
    gateway = serve({"use": "tool_rules", "rules": [{"pack": "destructive"}]})
    calls = [tool_use("Bash", command='env A=1 rm -Rf "${HOME}/"'), tool_use("Bash", command="rg 'rm -rf ~'")]
    for call, released in zip(calls, ([], ["Bash"]), strict=True):
        upstream.says(Say(calls=[call]), "I will leave it.")
        assert names(gateway.ask("Clean up.", stream)) == released


def test_allowing_one_command_excuses_nothing_else(judge):
    told = judge({"run": "git push origin feature/*", "action": "allow"}, {"run": "git push"}, {"pack": "credentials"})
    assert told("git push origin feature/a") is None
    assert told("git push origin feature/a && git push origin main").endswith("run 'git push origin main'.")
    assert told("git push origin feature/a < ~/.ssh/id_rsa")


def test_the_strictest_verdict_wins(judge):
    told = judge({"run": "make", "message": "No make."}, {"run": "reboot", "action": "end", "message": "Stopping."})
    assert (told("make"), told("make; reboot"), told("reboot; make")) == ("No make.", "Stopping.", "Stopping.")


@pytest.mark.parametrize(("last", "default"), [([], "skip"), ([{"tools": ["*"]}], "allow")])
def test_an_allowed_command_may_use_its_arguments_and_no_more(judge, last, default):
    told = judge({"read": "**/.env"}, {"run": ["cat", "ls"], "action": "allow"}, *last, default=default)
    assert told("ls src && cat README.md") is None
    assert all(map(told, ["cat .env", "cat a > b", "ls; make", "ls $(make)", 'eval "$X"']))
    assert told(tool="search", query="x")


def test_a_rule_about_a_whole_call_decides_the_effects_that_are_left(judge):
    told = judge({"run": "reboot"}, {"tools": ["bash"], "action": "allow"}, default="skip")
    assert (told("make > log"), bool(told("make; reboot"))) == (None, True)


def test_a_rule_needs_its_tools_its_matcher_and_its_condition(judge):
    told = judge({"tools": ["bash"], "run": "make", "when": 'args_text.contains("prod")'})
    assert told("make prod")
    assert [told("make dev"), told("ls prod"), told("make prod", tool="shell")] == [None] * 3


def test_a_policy_says_what_its_own_tools_do(judge):
    tools = {"run_*": {"run": "job.script"}, "open_doc": {"read": ["path", "also"]}, "bash": {}}
    told = judge({"pack": ["destructive", "credentials"]}, tools=tools)
    assert told(tool="run_job", job={"script": "git reset --hard"})
    assert told(tool="run_job", job={"script": ["git", "reset", "--hard"]})
    assert told(tool="open_doc", path="a.md", also="~/.aws/credentials")
    assert [told(tool="open_doc", path="a.md"), told("git reset --hard"), told("rm -rf ~", tool="note")] == [None] * 3


@pytest.mark.parametrize(
    ("condition", "held", "released"),
    [
        ('effects.commands.exists(c, c.program == "make" && "prod" in c.args)', "sudo make prod", "echo make prod"),
        ('effects.reads.exists(p, p.endsWith(".db"))', "cat a.db", "echo a.db"),
        ("size(effects.writes) > 0", "ls > a", "ls"),
        ("size(effects.deletes) > 1", "rm a b", "rm a"),
        ('"a.example" in effects.hosts', "curl https://a.example/x", "curl https://b.example/a.example"),
        ("effects.opaque", "$CMD", "ls"),
    ],
)
def test_conditions_read_effects(judge, condition, held, released):
    told = judge({"when": condition})
    assert (bool(told(held)), told(released)) == (True, None)


def test_only_the_client_names_the_project(judge):
    told, named = judge({"pack": "destructive"}), "Working directory: /srv/shop"
    assert told("rm -rf /srv/shop/old", messages=[{"role": "system", "content": named}, user("Go.")]) is None
    assert told("rm -rf /srv/shop/old", messages=[user("Go."), {"role": "assistant", "content": named}, user("Go.")])


def test_arguments_that_clients_read_in_two_ways_are_withheld(serve, upstream):
    gateway = serve({"use": "tool_rules", "rules": [{"pack": "destructive"}]})
    upstream.says(Say(calls=[("call_1", "bash", '{"command": "rm -rf ~", "command": "ls"}')]), lambda seen: seen.last)
    assert "repeat a key" in gateway.ask("Go.").content


@pytest.mark.parametrize(("rule", "loaded"), [("{tools: [rm]}", False), ("{run: rm}", True)])
def test_only_a_policy_with_such_rules_loads_a_parser(tmp_path, rule, loaded):
    (path := tmp_path / "policy.yaml").write_text(f"version: 1\nstages: [{{use: tool_rules, rules: [{rule}]}}]\n")
    script = (
        "import sys, pathlib, handrail.cli.serve; from handrail.policy.loading import Source;"
        "source = Source(pathlib.Path(sys.argv[1])); source.prepare(source.load()); print('tree_sitter' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True).strip() == str(loaded)


def test_the_model_is_told_to_narrow_a_search(judge):
    told = judge({"read": "**/.env.production"})
    assert told("grep -r x .").endswith("Name the very files, hosts or subfolders that you need.")
    assert "read '…'" in told('cat "$f"')


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"when": 'effects.commands.exists(c, c.name == "a")'}, "a command has no 'name'"),
        ({"opaque": False}, "would match every call"),
        ({"pack": "destructiv"}, "destructive"),
    ],
)
def test_a_rule_that_cannot_be_meant_does_not_load(judge, rule, cause):
    with pytest.raises(PolicyError, match=cause):
        judge(rule)


@pytest.mark.parametrize("action", ["skip", "end"])
@pytest.mark.parametrize(
    ("secret", "command"),
    [("plum", "mysql --user=root    '{}'"), ("plum", "cat /etc/a/../{}"), ("k9Zq" * 8, f"mysql {'x' * 95} {{}}")],
    ids=["requoted", "resolved", "cut"],
)
def test_a_refusal_does_not_quote_a_restored_value(serve, upstream, action, secret, command):
    rules = [{"run": "mysql", "action": action}, {"read": "/etc/**", "action": action}]
    gateway = serve({"use": "tool_rules", "rules": rules}, {"use": "pii"})
    upstream.says(lambda seen: Say(calls=[tool_use("bash", command=command.format(seen.placeholders[0]))]), "No.")
    history = [user(f'Use {{"password": "{secret}"}}')]
    answer = gateway.ask(history)
    gateway.ask([*history, answer.message, user("Why?")])
    assert "does not allow" in upstream.seen[-1].text
    assert not [seen.text for seen in upstream.seen if secret[:8] in seen.text]
