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


def told(fault):
    return f"The call was not run. Its arguments {fault}, so the policy could not check them."


def must_be(name, wanted):
    return f"have the wrong type for '{name}' (it must be {wanted})"


@pytest.mark.parametrize(
    "stage",
    [{"rules": [{"when": "args.amount > 100"}]}, {"when": "args.amount > 100", "default": "deny", "on_error": "allow"}],
    ids=["a rule's", "the stage's"],
)
def test_the_model_is_told_which_argument_a_condition_cannot_judge(serve, upstream, dialect, stream, stage):
    calls = [tool_use("pay"), *(tool_use("pay", amount=each) for each in ("a lot", None, [500]))]
    upstream.says(Say(calls=calls), calling("pay", amount=5))
    gateway = serve({"use": "tool_rules", **stage})
    assert names(gateway.ask("Go.", stream)) == ["pay"]
    assert results(upstream.seen[1]) == [told("lack 'amount'"), *[told(must_be("amount", "a number"))] * 3]
    assert gateway.decided("tool_rules", "error") == 0


MATCHES, PASSES = "matches", "passes"
FORM = "have the wrong type or form"
JUDGED = [
    ("args.force == true", {"force": "true"}, must_be("force", "true or false")),
    ("args.force == true", {"force": 1}, must_be("force", "true or false")),
    ("args.force", {"force": "true"}, must_be("force", "true or false")),
    ("100 == args['amount']", {"amount": "100"}, must_be("amount", "a number")),
    ("args.amount == 100", {"amount": 100.0}, MATCHES),
    ("args.env in ['prod']", {"env": ["prod"]}, must_be("env", "a string")),
    ("args.env != 'dev'", {"env": None}, must_be("env", "a string")),
    ("'prod' in args.envs", {"envs": "prod"}, must_be("envs", "a list")),
    ("7 in args.ids", {"ids": ["7"]}, f"{FORM} for 'ids'"),
    ("7 in args.ids", {"ids": ["8", 7]}, MATCHES),
    ("'x' in args", {"y": 1}, PASSES),
    ("args.to.city == 'x'", {"to": {}}, "lack 'to.city'"),
    ("args.to.city == 'x'", {"to": "x"}, must_be("to", "an object")),
    ("args.path.startsWith('/')", {"path": 1}, f"{FORM} for 'path'"),
    ("int(args.n) > 1", {"n": "many"}, f"{FORM} for 'n'"),
    ("args.items.exists(i, i.price > 9)", {"items": [{"price": 1}, {}]}, "lack 'items.price'"),
    ("args.items.exists(i, i.price > 9)", {"items": [{}, {"price": 10}]}, MATCHES),
    ("args.items.all(i, i.ok == true)", {"items": [{"ok": "true"}]}, must_be("items.ok", "true or false")),
    ("size(args.items.filter(i, i == 1)) > 0", {"items": ["1"]}, must_be("items", "a number")),
    ("args.items.map(i, i * 2).exists(i, i == 4)", {"items": [1, 2]}, MATCHES),
    ("['a', 'b'].exists(e, e == args.env)", {"env": ["a"]}, must_be("env", "a string")),
    ("args.a.exists(x, x in args.b)", {"a": [1] * 2000, "b": [2] * 2000}, "hold too many items"),
    ("args.a.exists(x, x > 1)", {"a": [1] * 20_000}, "hold too many items"),
    ("args.exists(name, args[name] == 'x')", {"a": 1}, PASSES),
    ("args_text.split(' ')[3] == 'x'", {"a": "b"}, FORM),
    ("args.amount > key.metadata.limit", {"amount": "5"}, must_be("amount", "a number")),
    ("args.tenant != metadata.tenant", {"tenant": 7}, must_be("tenant", "a string")),
    # The rest of the condition settles these, or says that the type is expected.
    ("tool == 'other' && args.amount == 100", {"amount": "100"}, PASSES),
    ("args.amount == 100 || tool == 't'", {"amount": "100"}, MATCHES),
    ("has(args.amount) && args.amount > 100", {}, PASSES),
    ("type(args.a) == list ? size(args.a) > 1 : args.a == 'x'", {"a": ["x"]}, PASSES),
    ("type(args.a) in [int, double] && args.a == 1", {"a": "1"}, PASSES),
    ("args.force == true || args.force == 'true'", {"force": False}, PASSES),
    ("args.force in [true, 'true']", {"force": "false"}, PASSES),
    ("args.a == null", {"a": "x"}, PASSES),
    ("args.price * args.count > 100", {"price": 9.5, "count": 2}, PASSES),
    ("args.price * args.count > 100", {"price": 9.5, "count": 20}, MATCHES),
    ("args.price * 2 > 100", {"price": 9.5}, PASSES),
    ("args.price * 1.2 > 100.0", {"price": 90}, MATCHES),
    ("args.a != null && args.a > 1", {"a": None}, PASSES),
    ("has(args.force) && args.force == true", {"force": None}, PASSES),
    ("!has(args.env) || args.env == 'prod'", {"env": None}, must_be("env", "a string")),
]


def test_a_call_is_withheld_only_if_an_arguments_type_keeps_the_rule_from_judging_it(serve, upstream):
    rules = [
        {"when": f"headers['x-case'] == '{n}' && ({when})", "message": MATCHES} for n, (when, _, _) in enumerate(JUDGED)
    ]
    keys = [{"name": "a", "key": "k", "metadata": {"limit": 9}}]
    gateway = serve({"use": "tool_rules", "rules": rules}, keys=keys)
    for n, (when, arguments, expected) in enumerate(JUDGED):
        upstream.says(calling("t", **arguments), "No.")
        passed = gateway.ask("Go.", headers={"x-case": str(n)}, metadata={"tenant": "7"}).calls
        outcomes = {PASSES: PASSES, MATCHES: f"The call was not run. {MATCHES}"}
        assert (PASSES if passed else results(upstream.seen[-1])[0]) == outcomes.get(expected, told(expected)), when


@pytest.mark.parametrize(
    "when", ["args.amount > 1 && metadata.plan == 'a'", "args.amount > metadata.plan", "args.amount > metadata.limit"]
)
def test_a_failure_that_is_not_the_models_is_the_stages(serve, upstream, when):
    upstream.says(calling("pay", amount=5))
    response = serve({"use": "tool_rules", "rules": [{"when": when}]}).post("Go.", metadata={"limit": "1"})
    assert (response.status_code, response.json()["error"]["code"]) == (503, "tool_rules")


def test_in_shadow_such_a_call_is_counted_and_released(serve, upstream, stream):
    upstream.says(calling("pay"))
    gateway = serve({"use": "tool_rules", "default": "skip", "mode": "shadow", "when": "args.amount > 100"})
    assert names(gateway.ask("Go.", stream)) == ["pay"]
    assert gateway.decided("tool_rules", "skip", "shadow") == 1


def test_nor_does_a_shadow_stage_that_sees_outcomes_withhold_it(serve, upstream):
    upstream.says(calling("write_todos", todos=[]), "Done.")
    gateway = serve({"use": "tool_retry", "mode": "shadow", "when": "args.amount > 100"}, {"use": "todo_list"})
    gateway.ask("Go.")
    assert (gateway.decided("tool_retry", "skip", "shadow"), gateway.decided("todo_list", "run")) == (1, 1)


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
