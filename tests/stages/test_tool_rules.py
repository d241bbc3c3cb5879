import pytest

from handrail.testing import Say, tool_use
from handrail.testing.replies import whole
from tests.support.tools import calling, names, results


def released(serve, upstream, calls, **options):
    upstream.says(Say(calls=calls), "None passed.")
    return [calls.index(each) for each in serve({"use": "tool_rules", **options}).ask("Go.").calls]


def test_the_first_rule_that_matches_decides(serve, upstream):
    rules = [
        {"tools": ["fs_write"], "when": "args.path.startsWith('/tmp/')", "action": "allow"},
        {"tools": ["fs_*"]},
    ]
    calls = [
        tool_use("fs_write", path="/etc/a"),
        tool_use("fs_write", path="/tmp/a"),
        tool_use("fs_read"),
        tool_use("search"),
    ]
    assert released(serve, upstream, calls, rules=rules) == [1, 3]


def test_a_default_makes_an_allow_list(serve, upstream):
    rules = [{"tools": ["read", "list_*"], "action": "allow"}]
    calls = [tool_use("read"), tool_use("readme"), tool_use("list_files"), tool_use("写入")]
    assert released(serve, upstream, calls, rules=rules, default="skip") == [0, 2]


def test_letter_case_and_spaces_do_not_get_round_a_rule(serve, upstream):
    calls = [tool_use("Delete"), tool_use(" delete\n"), tool_use("read")]
    assert released(serve, upstream, calls, rules=[{"tools": ["delete"]}]) == [2]


def test_escapes_do_not_get_round_a_condition(serve, upstream):
    calls = [tool_use("sh", r'{"comm\u0061nd": "r\u006d -rf /"}'), tool_use("sh", command="ls")]
    assert released(serve, upstream, calls, rules=[{"when": "args.command.contains('rm ')"}]) == [1]


def test_args_text_reads_a_command_however_it_is_given(serve, upstream):
    given = [{"cmd": "git push"}, {"run": {"argv": ["git", 1, "push"]}}, {"a": "git", "b": "push"}, {"git push": True}]
    calls = [*(tool_use("sh", **each) for each in given), tool_use("sh", '{"cmd": "git pu')]
    assert released(serve, upstream, calls, rules=[{"when": "args_text.contains('git push')"}]) == [2, 3]


def test_numbers_compare_whatever_their_type(serve, upstream):
    calls = [tool_use("pay", amount=each) for each in (100, 100.5, 10**30, 99.5)]
    assert released(serve, upstream, calls, rules=[{"when": "args.amount > 100"}]) == [0, 3]


@pytest.mark.parametrize("arguments", [{}, {"amount": "a lot"}], ids=["missing", "of another type"])
def test_a_condition_that_cannot_be_evaluated_releases_nothing(serve, upstream, arguments):
    upstream.says(calling("pay", **arguments))
    response = serve({"use": "tool_rules", "rules": [{"when": "args.amount > 100"}]}).post("Go.")
    assert (response.status_code, response.json()["error"]["code"]) == (503, "tool_rules")


def test_the_model_gets_the_rules_message_or_the_stages(serve, upstream):
    upstream.says(calling("a", "b"), "ok")
    rules = [{"tools": ["a"], "message": "Use c."}]
    response = serve({"use": "tool_rules", "rules": rules, "default": "skip", "message": "Ask first."}).post("Go.")
    assert results(upstream.seen[1]) == ["The call was not run. Use c.", "The call was not run. Ask first."]
    assert response.headers["x-handrail-action"] == "skip"


FUNCTION = {"type": "function", "name": "read"}
HOSTED = {
    "responses": [{"type": "web_search_preview"}, {"type": "mcp", "server_label": "crm"}, FUNCTION],
    "messages": [{"type": "web_search_20250305", "name": "web_search"}, {"name": "read", "input_schema": {}}],
}


@pytest.mark.parametrize("dialect", HOSTED, indirect=True)
def test_a_refused_hosted_tool_is_removed_from_the_request(serve, upstream, dialect):
    gateway = serve({"use": "tool_rules", "rules": [{"tools": ["web_search", "crm", "read"], "action": "deny"}]})
    gateway.ask("Go.", tools=HOSTED[dialect])
    gateway.ask("Go.", tools=HOSTED[dialect][:1], tool_choice={"type": "auto"})
    assert upstream.seen[0].body["tools"] == HOSTED[dialect][-1:]
    assert upstream.seen[1].body.keys().isdisjoint({"tools", "tool_choice"})
    assert gateway.decided("tool_rules", "remove") == 2


def test_chats_web_search_is_a_hosted_tool(serve, upstream):
    serve({"use": "tool_rules", "rules": [{"tools": ["web_search"]}]}).ask("Go.", web_search_options={})
    assert "web_search_options" not in upstream.seen[0].body


@pytest.mark.parametrize("dialect", ["responses"], indirect=True)
def test_a_hosted_tool_whose_arguments_a_rule_would_need_is_removed(serve, upstream, dialect):
    rule = {"tools": ["web_search"], "when": "args.query.contains('x')"}
    serve({"use": "tool_rules", "rules": [rule]}).ask("Go.", tools=HOSTED[dialect])
    assert upstream.seen[0].body["tools"] == HOSTED[dialect][1:]


OTHER_CALLS = {
    "shell": {"type": "shell_call", "action": {"commands": ["rm -rf /"]}},
    "local_shell": {"type": "local_shell_call", "action": {"type": "exec", "command": ["rm -rf /"]}},
    "apply_patch": {"type": "apply_patch_call", "operation": {"type": "delete_file", "path": "rm -rf /"}},
    "script": {"type": "custom_tool_call", "name": "script", "input": "rm -rf /"},
    "computer": {"type": "computer_call", "action": {"type": "type", "text": "rm -rf /"}},
}


@pytest.mark.parametrize("tool", OTHER_CALLS)
@pytest.mark.parametrize("dialect", ["responses"], indirect=True)
def test_every_kind_of_call_that_a_client_runs_is_judged(serve, upstream, dialect, stream, tool):
    item = {"id": "item_1", "call_id": "call_1", **OTHER_CALLS[tool]}
    upstream.says(whole({"id": "resp_1", "object": "response", "status": "completed", "output": [item]}), "No.")
    gateway = serve({"use": "tool_rules", "rules": [{"tools": [tool], "when": "size(args) > 0"}]})
    assert "rm -rf" not in gateway.post("Go.", stream=stream).text
    _, replayed, answer, *_ = upstream.seen[1].body["input"]
    assert (replayed, answer["type"], answer["call_id"]) == (item, f"{item['type']}_output", "call_1")
    assert "does not allow" in upstream.seen[1].text


def test_when_on_the_stage_can_read_the_call(serve, upstream):
    upstream.says(calling("read", "delete"))
    assert names(serve({"use": "tool_rules", "default": "skip", "when": "tool == 'delete'"}).ask("Go.")) == ["read"]
