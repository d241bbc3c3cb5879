"""Tools that Handrail runs, under the same rules as the client's."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from handrail.testing import Say, tool_use
from tests.support.agents import FRAMEWORKS
from tests.support.clients import DIALECTS
from tests.support.executors import SERVER
from tests.support.gateway import eventually

STAGES = [
    {"use": "shell"},
    {"use": "mcp", "servers": {"test": {"command": SERVER}}, "tools": ["echo"]},
    {"use": "tool_args", "tools": ["echo"], "set": {"tenant": 7}},
    {"use": "approval", "tools": ["shell", "echo"]},
    {"use": "pii"},
]
SCRIPT = (
    lambda _: Say(calls=[tool_use("shell", command="echo $((6 * 9))")]),
    lambda seen: Say(calls=[tool_use("echo", answer=seen.last)]),
    lambda seen: f"It is {seen.last}",
)


def decide(gateway, decision, **fields):
    (waiting,) = eventually(lambda: gateway.http.get("/admin/approvals").json()["data"])
    gateway.http.post(f"/admin/approvals/{waiting['id']}", json={"decision": decision, **fields}).raise_for_status()
    return waiting["tool"], waiting["arguments"]


def answered_with_a_persons_help(gateway, upstream, ask):
    upstream.says(*SCRIPT)
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        assert decide(gateway, "edit", arguments={"command": "echo $((6 * 7))"})[0] == "shell"
        assert decide(gateway, "approve") == ("echo", {"answer": "42", "tenant": 7})
        answer = asking.result(60)
    assert "replaced by: shell" in upstream.seen[-1].text.partition("6 * 9")[2].partition("6 * 7")[0]
    return json.loads(answer.removeprefix("It is "))


def test_a_client_with_no_tools_gets_an_answer_that_needed_the_shell_and_an_mcp_tool(serve, upstream):
    gateway = serve(*STAGES, admin_key="k")
    for gateway.dialect in DIALECTS:
        for stream in (False, True):
            answer = answered_with_a_persons_help(
                gateway, upstream, lambda stream=stream: gateway.ask("Go.", stream).content
            )
            assert answer == {"answer": "42", "tenant": 7}
    for agent in ("langchain", "agents_sdk"):
        answer = answered_with_a_persons_help(
            gateway, upstream, lambda agent=agent: FRAMEWORKS[agent](gateway, "Go.", [], True)
        )
        assert answer == {"answer": "42", "tenant": 7}


def test_a_retry_that_joins_an_approval_runs_each_call_once_and_releases_none(serve, upstream):
    stages = [{"use": "shell"}, {"use": "approval", "when": "args.command == 'cat f'"}]
    gateway = serve(*stages, admin_key="k")
    upstream.says(
        *(Say(calls=[tool_use("shell", command=each)]) for each in ("echo x >> f", "cat f")), lambda seen: seen.last
    )
    body = {"model": "m", "messages": [{"role": "user", "content": "Go."}]}
    with pytest.raises(httpx2.ReadTimeout):
        gateway.http.post("/v1/chat/completions", json=body, timeout=2)
    with ThreadPoolExecutor(1) as pool:
        retry = pool.submit(gateway.http.post, "/v1/chat/completions", json=body)
        decide(gateway, "approve")
        assert retry.result(60).json()["choices"][0]["message"]["content"] == "x"
    assert len(upstream.seen) == 3
