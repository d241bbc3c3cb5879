import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail import after_tool
from handrail.testing import Gateway, Say, tool_use
from tests.support.clients import DIALECTS
from tests.support.gateway import eventually

MCP = {"use": "mcp", "servers": {"s": {"url": "http://tools.invalid"}}}
RETRY = {"use": "tool_retry", "backoff": 0}


def failing(gateway, times):
    tries = []

    def tool(arguments):
        tries.append(arguments)
        if len(tries) <= times:
            raise RuntimeError(f"failure {len(tries)}")
        return "it worked"

    gateway.tools["s__fetch"] = tool
    gateway.model.says(Say(calls=[tool_use("fetch")]), lambda seen: seen.last)
    return tries


@pytest.mark.parametrize("api", DIALECTS)
@pytest.mark.parametrize("stages", [[RETRY, MCP], [MCP, RETRY]], ids=["first", "last"])
@pytest.mark.parametrize(("failures", "said"), [(0, "it worked"), (2, "it worked"), (9, "failure 3")])
@pytest.mark.rotate("api", "stream")
def test_the_model_gets_the_first_success_or_the_last_error(api, stages, failures, said, stream):
    with Gateway(stages=stages) as gateway:
        tries = failing(gateway, failures)
        assert (gateway.ask("Go.", api=api, stream=stream).text, len(tries)) == (said, min(failures + 1, 3))


def test_waits_double_with_jitter(monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(
        asyncio, "sleep", lambda seconds: sleep(waits.append(seconds) or 0 if seconds > 40 else seconds)
    )
    with Gateway(stages=[MCP, {**RETRY, "attempts": 5, "backoff": 100, "max_backoff": 400}]) as gateway:
        failing(gateway, 9)
        gateway.ask("Go.")
    assert [most / 2 <= wait <= most for wait, most in zip(waits, (100, 200, 400, 400), strict=True)] == [True] * 4
    assert waits[2] != waits[3]


def test_retries_need_no_new_approval_use_no_limit_and_reach_after_tool_once():
    seen = []
    stages = [RETRY, {"use": "approval"}, {"use": "tool_call_limit", "per_run": 1}, MCP]
    with (
        Gateway(stages=[*stages, after_tool(lambda tool, text: seen.append(text))]) as gateway,
        ThreadPoolExecutor(1) as pool,
    ):
        failing(gateway, 2)
        asking = pool.submit(gateway.ask, "Go.")
        gateway.decide(eventually(gateway.approvals)[0]["id"], "approve")
        assert (asking.result(60).text, seen) == ("it worked", ["it worked"])


@pytest.mark.parametrize("options", [{"tools": ["other"]}, {"mode": "shadow"}])
def test_other_tools_and_shadow_mode_run_once(options):
    with Gateway(stages=[MCP, {**RETRY, **options}]) as gateway:
        tries = failing(gateway, 9)
        answer = gateway.ask("Go.")
        assert (len(tries), ("tool_retry", "retry") in answer.decisions) == (1, "mode" in options)


def test_a_clients_tool_is_simply_released():
    with Gateway(stages=[RETRY]) as gateway:
        gateway.model.says(Say(calls=[use := tool_use("fetch")]))
        assert gateway.ask("Go.").tool_calls == [use]
