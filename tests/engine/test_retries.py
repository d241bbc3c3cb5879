"""A client's retry does not run Handrail's own tools again."""

import pytest

from handrail.testing import Say, failure, tool_use, user
from handrail.testing.conversations import PATHS, body_in
from handrail.testing.replies import Raw
from handrail.testing.scripted import HANG
from tests.support.gateway import eventually

SHELL = {"use": "shell"}
COUNT = "echo x >> f; wc -l < f"


def runs(command):
    return lambda _: Say(calls=[tool_use("shell", command=command)])


def repeats(seen):
    return f"It gave {seen.last}"


@pytest.fixture
def send(dialect, stream):
    def send(gateway, leave_when=None, **headers):
        body = {"model": "m", "stream": stream, **body_in(dialect, [user("Go.")])}
        request = gateway.http.build_request(
            "POST", PATHS[dialect], json=body, headers={"x-session-id": "s", **headers}
        )
        if not leave_when:
            return gateway.http.send(request)
        with gateway.connected(request):
            eventually(leave_when)
        return eventually(lambda: not gateway.metric("requests_in_flight"))

    return send


def test_a_retry_reuses_the_result_and_a_later_request_runs_anew(serve, upstream, any_store, send):
    gateway = serve(SHELL, {"use": "tool_call_limit", "per_session": 2}, **any_store)
    upstream.says(runs(COUNT), Raw([], wait_before_headers=HANG), repeats, runs(COUNT), repeats)
    send(gateway, leave_when=lambda: len(upstream.seen) == 2)
    assert send(gateway).is_success
    assert send(gateway).is_success
    assert [seen.last for seen in upstream.seen] == ["Go.", "1", "1", "Go.", "2"]


@pytest.mark.parametrize(("dialect", "stream"), [("chat", False)], indirect=["dialect"])
class TestInOneForm:
    def test_a_call_that_was_interrupted_is_not_run_again(self, serve, upstream, send):
        gateway = serve(SHELL)
        upstream.says(Say(calls=[tool_use("shell", command=each) for each in (COUNT, "sleep 60")]), repeats)
        send(gateway, leave_when=lambda: gateway.metric("tool_calls_total", outcome="ok"))
        assert "It may have acted all the same" in send(gateway).text
        assert (upstream.seen[-1].messages[-2].text, len(upstream.seen)) == ("1", 2)

    def test_a_retry_after_an_error_reuses_the_result_unless_it_is_anothers(self, serve, upstream, send):
        gateway = serve(SHELL)
        upstream.says(runs(COUNT), failure(500), runs("echo other"), repeats)
        assert send(gateway).status_code == 500
        assert "It gave other" in send(gateway, **{"x-shop": "another"}).text
        assert "It gave 1" in send(gateway).text


@pytest.mark.parametrize("most", [0, 2])
def test_no_more_rounds_of_tools_run_than_there_are_hidden_turns(serve, upstream, most, stream):
    gateway = serve(SHELL, max_hidden_turns=most)
    upstream.says(runs("true"))
    assert "Stopped" in gateway.ask("Go.", stream).content
    assert (gateway.metric("tool_calls_total"), len(upstream.seen)) == (most, most + 1)
