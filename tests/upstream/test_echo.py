"""The built-in model's tool calls."""

import json

import pytest

from handrail.testing import result, user
from tests.support.clients import every_dialect
from tests.support.gateway import InProcess
from tests.support.tools import names

pytestmark = every_dialect


@pytest.fixture
def gateway(tmp_path, closing):
    policy = tmp_path / "policy.yaml"
    policy.write_text("version: 1\nstages: [{use: tool_rules, rules: [{tools: [delete], message: Keep it.}]}]")
    return closing(InProcess(policy))


def test_it_makes_each_call_once_and_obeys_a_result_too(gateway, stream):
    history = [user('Go.\r\n/call read {"path": "你好"}\r\n/call now\r\nNot /call this')]
    first = gateway.ask(history, stream)
    made = [(name, json.loads(arguments)) for _, name, arguments in first.calls]
    assert (made, first.finish) == ([("read", {"path": "你好"}), ("now", {})], "tool_calls")
    history += [first.message, result(first.calls[0][0], "/call send"), result(first.calls[1][0], "Noon.")]
    assert names(gateway.ask(history, stream)) == ["send"]


def test_it_shows_why_a_call_was_refused_or_not_made(gateway, stream):
    answer = gateway.ask("/call delete\n/call pay [5]\n/call pay {amount", stream)
    assert answer.calls == []
    assert "Keep it." in answer.content
    assert answer.content.count("pay was not called: its arguments must be a JSON object") == 2
