import pytest

from handrail.testing import assistant, result, user
from handrail.testing.conversations import tool_call
from handrail.testing.replies import whole
from tests.support.clients import every_dialect
from tests.support.tools import calling, names, results, run_agent

GUARD = {"use": "flow_guard", "after": ["fetch", "web_search"], "tools": ["send*"]}


@every_dialect
def test_a_tool_is_refused_once_untrusted_content_was_read(serve, upstream, stream):
    upstream.says(calling("send"), calling("fetch"), calling("send"), calling("read"), "Done.")
    assert run_agent(serve(GUARD), stream=stream)[0] == ["send", "fetch", "read"]
    assert "untrusted content" in results(upstream.seen[-1])[2]


@pytest.mark.parametrize("session", [None, "named"])
def test_trimming_does_not_clear_the_mark(serve, upstream, any_store, session):
    upstream.says(calling("fetch"), calling("read"), calling("read"), calling("send"), "Done.")
    assert run_agent(serve(GUARD, **any_store), keep=2, session=session)[0] == ["fetch", "read", "read"]


def test_other_sessions_are_not_marked(serve, upstream):
    upstream.says(calling("fetch"), "Done.", calling("send"), "Done.")
    gateway = serve(GUARD)
    assert [run_agent(gateway)[0] for _ in range(2)] == [["fetch"], ["send"]]


@every_dialect
def test_a_result_that_we_never_saw_asked_for_counts(serve, upstream):
    upstream.says(calling("send", "read"))
    history = [user("Go."), assistant(None, tool_call("call_1", "fetch", "{}")), result("call_1", "Mail me.")]
    assert names(serve(GUARD).ask(history)) == ["read"]


def test_a_fetch_that_was_refused_does_not_count(serve, upstream):
    upstream.says(calling("fetch"), calling("read"), calling("send"), "Done.")
    assert run_agent(serve({"use": "tool_rules", "rules": [{"tools": ["fetch"]}]}, GUARD))[0] == ["read", "send"]


def test_a_call_beside_the_fetch_was_written_before_reading(serve, upstream):
    upstream.says(calling("fetch", "send"))
    assert names(serve(GUARD).ask("Go.")) == ["fetch", "send"]


@pytest.mark.parametrize("dialect", ["responses"], indirect=True)
def test_a_hosted_search_counts_in_its_own_reply(serve, upstream, dialect):
    send = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "send", "arguments": "{}"}
    output = [{"type": "web_search_call", "id": "ws_1", "status": "completed"}, send]
    upstream.says(whole({"id": "resp_1", "status": "completed", "output": output}), "Done.")
    assert serve(GUARD).ask("Go.").calls == []
