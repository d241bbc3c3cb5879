"""Codex and Claude Code, unchanged, on a server that has only Chat."""

import json

import pytest
import yaml

from handrail.testing import Say, tool_use
from tests.support.coding_clients import run


@pytest.fixture
def policy(tmp_path, upstream):
    path, rules = tmp_path / "chat-only.yaml", {"use": "tool_rules", "rules": [{"pack": "destructive"}]}
    upstreams = {"local": {"url": upstream.url, "speaks": ["chat"]}}
    path.write_text(yaml.dump({"version": 1, "upstreams": upstreams, "stages": [rules, {"use": "pii"}]}))
    return path


def paths(agent):
    return {seen.path for seen in agent.model.seen if seen.method == "POST"}


@pytest.mark.parametrize("agent", ["codex", "claude"], indirect=True)
def test_a_tool_call_runs_and_a_dangerous_one_does_not(agent, policy):
    precious = agent.write("precious.txt", "Keep me.")
    agent.model_does(run("echo one | tee first.txt", said="Writing."), run('rm -rf "$HOME"'), "All done.")
    assert agent.start(policy=policy).wait() == 0, agent.shown
    assert ((agent.project / "first.txt").read_text(), precious.exists()) == ("one\n", True)
    assert ("one" in agent.results[0], "The call was not run." in agent.results[1]) == (True, True)
    assert (agent.stdout.strip(), paths(agent)) == ("All done.", {"/v1/chat/completions"})


@pytest.mark.parametrize(
    ("agent", "name", "argument"), [("codex", "exec_command", "cmd"), ("claude", "Bash", "command")], indirect=["agent"]
)
def test_an_open_model_gets_its_reasoning_back(agent, policy, name, argument):
    call = tool_use(name, json.dumps({argument: "echo one"}))
    agent.model_does(lambda _: Say(calls=[call], reasoning="First a look."), "All done.")
    assert agent.start("--model", "qwen3-coder", policy=policy).wait() == 0, agent.shown
    (said,) = (each for each in agent.turns[-1].body["messages"] if each["role"] == "assistant")
    assert (said["reasoning_content"], "one" in agent.results[0]) == ("First a look.", True)


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_codex_compacts_its_history(agent, policy):
    def step(seen):
        return "All done." if "The first step is done." in seen.text else run("echo one")

    agent.model_does(step, lambda seen: "The first step is done." if seen.body["tool_choice"] == "none" else "No.")
    assert agent.start("-c", "model_auto_compact_token_limit=10", policy=policy).wait() == 0, agent.shown
    assert agent.stdout.strip() == "All done."
