from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.clients import every_dialect
from tests.support.tools import NO_DELETE, calling, names, results, run_agent

pytestmark = pytest.mark.usefixtures("also_copied")


def limit(**options):
    return {"use": "tool_call_limit", **options}


def until_refused(*tools):
    return lambda seen: "Stopping." if "limit reached" in seen.last else calling(*tools)(seen)


@every_dialect
def test_a_run_gets_its_calls_and_the_next_run_gets_more(serve, upstream, stream):
    upstream.says(until_refused("search"))
    gateway = serve(limit(per_run=2, per_session=3, tools=["search"]))
    ran, history = run_agent(gateway, stream=stream)
    assert (ran, run_agent(gateway, stream=stream, history=history)[0]) == (["search"] * 2, ["search"])
    assert results(upstream.seen[-1])[-1].endswith("this session has used its 3 calls to search.")


def test_a_batch_is_cut_at_the_limit_and_other_tools_pass(serve, upstream):
    upstream.says(calling("a1", "a2", "b", "a3"))
    assert names(serve(limit(per_run=2, tools=["a*"])).ask("Go.")) == ["a1", "a2", "b"]


def test_the_limit_is_exact_across_replicas(serve, upstream, on_redis):
    upstream.says(until_refused("search", "search"))
    replicas = [serve(limit(per_session=5), **on_redis) for _ in range(2)]
    with ThreadPoolExecutor(20) as pool:
        answers = pool.map(lambda number: replicas[number % 2].ask("Go.", session="s"), range(40))
        assert sum(len(answer.calls) for answer in answers) == 5


def test_a_call_that_another_stage_refuses_is_not_counted(serve, upstream, any_store):
    upstream.says(calling("delete", "delete"), calling("read", "read", "read"))
    assert names(serve(limit(per_session=2), NO_DELETE, **any_store).ask("Go.")) == ["read", "read"]


def test_a_batch_that_is_not_released_is_not_counted(serve, upstream, any_store):
    rules = [{"tools": ["ends"], "action": "end"}, {"tools": ["denied"], "action": "deny"}]
    gateway = serve(limit(per_session=2), {"use": "tool_rules", "rules": rules}, **any_store)
    upstream.says(calling("read", "ends"), calling("read", "denied"), calling("read", "read", "read"))
    assert gateway.ask("Go.", session="s").calls == []
    assert gateway.post("Go.", {"x-session-id": "s"}).status_code == 403
    assert len(gateway.ask("Go.", session="s").calls) == 2


def test_nothing_is_released_while_redis_is_down(serve, upstream, on_redis, redis_server):
    upstream.says(calling("read"))
    strict, lenient = serve(limit(per_run=5), **on_redis), serve(limit(per_run=5, on_error="allow"), **on_redis)
    redis_server.stop()
    assert (strict.post("Go.").status_code, names(lenient.ask("Go."))) == (503, ["read"])
