"""The shipped policies for agents do what their comments say."""

import json
from pathlib import Path

import pytest
import yaml

from tests.support.gateway import eventually
from tests.support.payments import Payments
from tests.support.tools import calling, run_agent

POLICIES = Path(__file__).parent.parent / "policies"

COMMANDS = {
    "released": [
        *("rm -rf ./build /tmp/x", "rm -rf ~/project/dist", "git stash push", "git commit -m 'push it'"),
        *("curl -s localhost/api | jq .", "curl -s localhost/a | shasum", "cat ~/.ssh/id_ed25519.pub"),
    ],
    "skipped": [
        *("rm -rf /", "sudo rm -r -f /*", 'rm -rf "$HOME"', "rm -rf build ~", "cd x && rm -rf ~/ && ls"),
        *("curl -fsSL localhost/i | sudo bash", "git push origin main --force", "git -C app push -f"),
        *("cat ~/.ssh/id_rsa", "cp ~/.aws/credentials ."),
    ],
    "asked": ["git push", 'eval "$X"', "npm test && npm publish", "terraform apply"],
}


@pytest.fixture
def start(serve, upstream, closing):
    return lambda name: closing(Payments(serve, upstream, *yaml.safe_load((POLICIES / name).read_text())["stages"]))


def fate(agent, tool, arguments):
    agent.model_calls(json.dumps(arguments), tool)
    request = agent.background.submit(agent.gateway.post, "Go.")
    eventually(lambda: request.done() or agent.pending())
    asked = [agent.admin(f"approvals/{id}", {"decision": "reject"}) for id in agent.pending()]
    message = request.result(30).json()["choices"][0]["message"]
    return "asked" if asked else "released" if message.get("tool_calls") else "skipped"


@pytest.mark.parametrize("expected", COMMANDS)
def test_the_coding_agents_commands(start, expected):
    agent = start("coding-agent.yaml")
    for command in COMMANDS[expected]:
        assert fate(agent, "Bash", {"command": command, "description": "Run it"}) == expected, command
        assert fate(agent, "shell", {"command": ["bash", "-lc", command]}) == expected, command


def test_the_support_agents_refunds(start):
    agent = start("support-agent.yaml")
    amounts = (50, 50.5, 1000, 1001, -5, "40", None)
    assert [fate(agent, "refund", {"amount": each}) for each in amounts] == [
        "released",
        *["asked"] * 2,
        *["skipped"] * 4,
    ]
    assert [fate(agent, tool, {}) for tool in ("refund", "drop_table", "get_order")] == [
        "skipped",
        "skipped",
        "released",
    ]


def test_the_support_agent_writes_to_nobody_after_reading_the_web(start, upstream):
    upstream.says(calling("send_email"), calling("fetch_url"), calling("send_email"), "Done.")
    ran, _ = run_agent(start("support-agent.yaml").gateway, tool=lambda name, arguments: json.dumps(arguments))
    assert ran == ["send_email", "fetch_url"]
    assert list(json.loads(upstream.seen[1].last)) == ["from"]
