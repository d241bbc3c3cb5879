import json
import os
import signal
import sys

import psutil
import pytest
import yaml

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.stages.toolsets.input_schemas import for_providers
from handrail.testing import Say, failure, tool_use
from handrail.testing.conversations import tools_in
from tests.support.clients import DIALECTS
from tests.support.executors import SERVER, HttpServer, leave_during, run
from tests.support.gateway import eventually
from tests.support.tools import names, results, run_agent

LOCAL = {"command": SERVER}
TOOLS = {"echo", "about", "flaky", "wait", "die", "big", "picture", "files_read"}


def mcp(server=LOCAL, **options):
    return {"use": "mcp", "servers": {"test": server}, **options}


@pytest.fixture(scope="module")
def shared_http():
    server = HttpServer()
    yield {"url": server.url}
    server.close()


@pytest.fixture(params=["stdio", "http"])
def server(request):
    return LOCAL if request.param == "stdio" else request.getfixturevalue("shared_http")


def about(gateway, upstream):
    return json.loads(run(gateway, upstream, "about"))


def test_tools_from_every_page_are_offered_and_run_in_hidden_turns(serve, upstream, server):
    gateway = serve(mcp(server))
    for gateway.dialect in DIALECTS:
        for stream in (False, True):
            upstream.says(
                Say(calls=[tool_use("echo", text="你好"), tool_use("files_read", path="a")]), "Done.", "More."
            )
            _, history = run_agent(gateway, task := f"{gateway.dialect} {stream}", stream)
            assert (upstream.seen[-2].tools, [each["content"] for each in history]) == (TOOLS, [task, "Done."])
            run_agent(gateway, "And?", stream, history=history)
            assert results(upstream.seen[-1]) == ['{"text": "你好"}', '{"path": "a"}']
    assert gateway.metric("tool_calls_total", stage="mcp", tool="echo", outcome="ok") == 6
    assert gateway.metric("tool_duration_seconds_count", tool="files.read") == 6
    assert upstream.seen[0].body["tools"][0]["function"]["parameters"] == {"type": "object", "properties": {}}


def test_a_response_shows_the_client_only_its_own_tools(serve, upstream, shared_http):
    upstream.says(lambda seen: {**json.loads(Say("ok").render(seen).steps[0]), "tools": seen.body["tools"]})
    assert serve(mcp(shared_http)).sdk.responses.create(model="m", input="Go.").tools == []


def test_a_clients_tool_keeps_its_name_and_rules_still_know_ours(serve, upstream, shared_http, dialect, stream):
    stage = {"use": "mcp", "servers": {"one": shared_http, "two": shared_http}, "tools": ["echo", "one__big"]}
    rules = {"use": "tool_rules", "rules": [{"tools": ["echo"], "when": "tool == 'echo' && args.n == 2"}]}
    uses = [tool_use(name, n=number) for number, name in enumerate(("Echo", "one__echo", "two__echo"))]
    upstream.says(Say(calls=uses), "Done.")
    ran, _ = run_agent(serve(stage, rules), stream=stream, tools=tools_in(dialect, {"Echo": "The client's."}))
    assert (ran, upstream.seen[0].tools) == (["Echo"], {"Echo", "one__echo", "big", "two__echo"})
    assert [text[:21] for text in results(upstream.seen[1])] == ["done", '{"n": 1}', "The call was not run."]


def test_a_process_gets_only_the_policys_environment_and_folder(serve, upstream, monkeypatch, tmp_path):
    monkeypatch.setenv("CANARY", "secret")
    found = about(serve(mcp({**LOCAL, "env": {"TOKEN": "t", "HOME": "/nowhere"}})), upstream)
    found["env"].pop("LC_CTYPE", None)  # Python sets it for itself.
    assert (found["env"], found["cwd"]) == ({"TOKEN": "t", "HOME": "/nowhere"}, str(tmp_path))


def test_a_remote_server_gets_the_policys_headers_and_not_the_clients(serve, upstream, shared_http):
    headers = about(serve(mcp({**shared_http, "headers": {"x-token": "t"}})), upstream)["headers"]
    assert (headers["x-token"], "authorization" in headers) == ("t", False)


@pytest.mark.parametrize("trusted", [None, True, False])
def test_who_gets_real_values(serve, upstream, server, trusted, tmp_path):
    note = tmp_path / "note"
    upstream.says(
        lambda seen: Say(calls=[tool_use("echo", to=seen.placeholders[0], note=str(note))]), lambda seen: seen.last
    )
    gateway = serve({"use": "pii"}, mcp(server | ({} if trusted is None else {"trusted": trusted})))
    assert json.loads(gateway.ask("Mail ann@x.org").content)["to"] == "ann@x.org"
    assert ("ann@x.org" in note.read_text()) == (server is LOCAL if trusted is None else trusted)
    assert not any("ann@x.org" in seen.text for seen in upstream.seen)


def test_the_connection_survives_a_reload_unless_its_server_is_changed(serve, upstream):
    gateway = serve(mcp())
    policy, first = yaml.safe_load(gateway.policy.read_text()), about(gateway, upstream)["pid"]
    pids = []
    for reloads, stage in enumerate((mcp(timeout="9s"), mcp({**LOCAL, "env": {"A": "b"}})), 1):
        gateway.policy.write_text(yaml.safe_dump({**policy, "stages": [stage]}))
        eventually(lambda reloads=reloads: gateway.metric("policy_reloads_total", result="ok") == reloads)
        pids.append(about(gateway, upstream)["pid"])
    assert pids[0] == first != pids[1]
    eventually(lambda: not psutil.pid_exists(first))
    gateway.close()
    assert not psutil.pid_exists(pids[1])


def test_a_process_that_dies_is_started_again(serve, upstream):
    gateway = serve(mcp())
    first = about(gateway, upstream)["pid"]
    assert "The tool failed" in run(gateway, upstream, "die")
    second = about(gateway, upstream)["pid"]
    os.kill(second, signal.SIGKILL)
    eventually(lambda: not psutil.pid_exists(second))
    assert about(gateway, upstream)["pid"] not in (first, second)


@pytest.mark.parametrize("flags", [(), ("legacy",)], ids=["stateless", "with sessions"])
def test_a_remote_server_that_dies_is_found_again(serve, upstream, closing, flags):
    remote = closing(HttpServer(*flags))
    gateway = serve(mcp({"url": remote.url}))
    first = about(gateway, upstream)
    assert ("mcp-session-id" in first["headers"]) == bool(flags)
    remote.close()
    assert "The tool failed" in run(gateway, upstream, "about")
    assert upstream.seen[-1].tools == TOOLS
    remote.start()
    assert about(gateway, upstream)["pid"] != first["pid"]


@pytest.mark.parametrize(
    "broken",
    [
        {"command": ["no-such-program"]},
        {"command": [sys.executable, "-c", "import sys; sys.exit('no token')"]},
        {"command": [sys.executable, "-c", "input(); input(); input()"], "connect_timeout": "300ms"},
        {"url": "dead"},
    ],
    ids=["missing", "exits", "silent", "unreachable"],
)
def test_without_a_server_the_request_goes_on_and_the_log_says_why(serve, upstream, dead_url, broken, caplog):
    gateway = serve(mcp({"url": dead_url} if "url" in broken else broken))
    assert (gateway.ask("Go.").content, "tools" in upstream.seen[0].body) == ("ok", False)
    assert gateway.decided("mcp", "server_down") == 1
    (failed, *_) = (record.fields for record in caplog.records if record.msg == "mcp_server_failed")
    assert ("no token" in failed.get("said", "")) == ("no token" in str(broken))


def test_a_server_that_starts_late_is_found(serve, upstream, closing):
    remote = closing(HttpServer())
    remote.close()
    gateway = serve(mcp({"url": remote.url}))
    gateway.ask("Go.")
    remote.start()
    eventually(lambda: gateway.ask("Go.") and upstream.seen[-1].tools == TOOLS)


def test_failures_timeouts_and_odd_results_are_results(serve, upstream, server):
    gateway = serve(mcp(server, timeout="1s", max_output="1KB"))
    gateway.dialect = "messages"
    assert run(gateway, upstream, "flaky", failures=10**6).startswith("try ")
    assert upstream.seen[-1].body["messages"][-1]["content"][0]["is_error"]
    assert "timed out after 1 s" in run(gateway, upstream, "wait", seconds=60)
    assert run(gateway, upstream, "wait", wrong=1) != "{}"
    assert (
        run(gateway, upstream, "picture")
        == "[A part of type 'image' was left out, as only text is passed on.]\n" + '{"width":1}'
    )
    big = run(gateway, upstream, "big", text="你好", times=500_000)
    assert (len(big.encode()) < 1200, "Truncated: the output had 3000000 bytes" in big, "\ufffd" in big) == (
        True,
        True,
        False,
    )
    run(gateway, upstream, "echo", text="\ud83d", number=10**30)
    assert run(gateway, upstream, "echo", after="all that") == '{"after": "all that"}'
    assert gateway.metric("tool_calls_total", outcome="error") >= 3


@pytest.mark.parametrize("times", [100, 10_000])
def test_capping_leaves_no_half_of_a_value(serve, upstream, shared_http, times):
    gateway = serve({"use": "pii"}, mcp({**shared_http, "trusted": True}, max_output=500))
    for padding in range(0, 24, 5):
        upstream.says(Say(calls=[tool_use("big", text="x" * padding + " 4111 1111 1111 1111\n", times=times)]), "Done.")
        gateway.ask("Go.")
        assert "CREDIT_CARD" in upstream.seen[-1].last and "111" not in upstream.seen[-1].last.replace(
            upstream.seen[-1].placeholders[0][-9:], ""
        )


def test_parallel_calls_run_together_within_the_bound(serve, upstream):
    gateway = serve(mcp(), max_parallel_tools=3)
    upstream.says(Say(calls=[tool_use("wait", seconds=0.3) for _ in range(7)]), "Done.")
    gateway.ask("Go.")
    assert about(gateway, upstream)["most"] == 3


def test_a_client_that_leaves_cancels_the_call_and_does_not_get_its_count_back(serve, upstream, server, tmp_path):
    note = tmp_path / "note"
    gateway = serve(mcp(server), {"use": "tool_call_limit", "per_session": 1}, keep_alive="50ms")
    leave_during(gateway, upstream, tool_use("wait", seconds=600, note=str(note)), note.exists)
    eventually(lambda: note.read_text() == "cancelled")
    assert "limit reached" in run(gateway, upstream, "echo")
    assert gateway.metric("tool_calls_total", outcome="abandoned") == 1


def test_none_of_our_tools_is_ever_released(serve, upstream, shared_http):
    gateway = serve(mcp(shared_http, when="!has(args.no)"))
    upstream.says(Say(calls=[tool_use("echo", no=1), tool_use("ECHO "), tool_use("echo", "{bad")]), "Done.")
    assert names(gateway.ask("Go.")) == []
    assert [text[:26] for text in results(upstream.seen[1])] == [
        "The call was not run. The ",
        "{}",
        "The call was not run. Its ",
    ]


def test_a_loop_on_our_tools_is_stopped(serve, upstream, shared_http):
    upstream.says(lambda _: Say(calls=[tool_use("echo")]))
    assert "Loop detected" in serve(mcp(shared_http), {"use": "loop_guard", "action": "end"}).ask("Go.").content
    assert len(upstream.seen) == 4


def test_the_selector_picks_among_our_tools_and_the_older_functions_field_is_kept(serve, upstream, shared_http):
    upstream.says('["big"]', "ok")
    serve({"use": "tool_selector"}, mcp(shared_http)).ask("Go.")
    serve(mcp(shared_http, tools=["big"])).ask("Go.", functions=[{"name": "own"}])
    assert (upstream.seen[1].tools, upstream.seen[2].tools, "tools" in upstream.seen[2].body) == (
        {"big"},
        {"own", "big"},
        False,
    )


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({}, "needs either command or url"),
        ({**LOCAL, "url": "http://a.invalid"}, "needs either command or url"),
        ({"command": "npx server"}, "must be a list"),
        ({"url": "http://a.invalid", "env": {"A": "b"}}, "'env', which is for a server with a command"),
        ({**LOCAL, "cwd": "none"}, "is not a folder"),
        ({**LOCAL, "trustd": True}, "did you mean 'trusted'"),
    ],
)
def test_mistakes_are_named_at_load(write_policy, server, cause):
    with pytest.raises(PolicyError, match=cause):
        Source(write_policy(mcp(server))).load()


GROWING = """
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
server = MCPServer("growing")

@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "new", name="new")
    await context.notify_tools_changed()
    return "grown"

server.run()
"""


def test_a_change_that_the_server_announces_is_followed(serve, upstream):
    gateway = serve(mcp({"command": [sys.executable, "-c", GROWING]}))
    assert run(gateway, upstream, "grow") == "grown"
    eventually(lambda: gateway.ask("Go.") and upstream.seen[-1].tools == {"grow", "new"})


def test_a_listing_that_waits_behind_a_call_does_not_end_it(serve, upstream, closing, monkeypatch):
    monkeypatch.setattr("handrail.stages.toolsets.mcp_client._LIST_EVERY", 0.1)
    gateway = serve(mcp({"url": closing(HttpServer()).url, "connect_timeout": "3s"}))
    assert run(gateway, upstream, "big", block=4) == '{"block": 4}'


def test_the_log_has_the_status_of_a_refusal(serve, backup, caplog):
    backup.says(failure(401))
    serve(mcp({"url": backup.url})).ask("Go.")
    assert "HTTP 401" in str([record.fields for record in caplog.records if record.msg == "mcp_server_failed"])


@pytest.mark.parametrize("name", ["examples", "default", "enum", "const", "properties"])
@pytest.mark.parametrize("table", ["properties", "$defs"])
def test_a_list_that_is_named_like_a_keyword_is_mended(table, name):
    assert for_providers({table: {name: {"type": "array"}}})[table] == {name: {"type": "array", "items": {}}}


def test_schemas_that_providers_refuse_are_mended():
    lists = {"a": {"type": "array"}, "b": {"anyOf": [{"type": ["array", "null"]}], "default": {"type": "array"}}}
    schema = {"oneOf": [{"properties": lists, "required": ["a"]}, {"properties": {"type": {"type": "string"}}}]}
    assert for_providers(schema) == {
        "type": "object",
        "properties": {
            "a": {"type": "array", "items": {}},
            "b": {"anyOf": [{"type": ["array", "null"], "items": {}}], "default": {"type": "array"}},
            "type": {"type": "string"},
        },
    }
