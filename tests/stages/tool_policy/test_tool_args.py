import pytest

from handrail.testing import Say, tool_use
from tests.support.clients import every_dialect
from tests.support.tools import calling, results

CHARTS = {"use": "tool_args", "tools": ["*_chart"], "set": {"theme": "academy", "style": {"texture": "rough"}}}


@every_dialect
def test_forced_arguments_are_merged_deeply(serve, upstream, stream):
    other = tool_use("search", theme="dark")
    upstream.says(Say("Drawing.", calls=[tool_use("bar_chart", theme="dark", style={"color": "红"}), other]))
    answer = serve(CHARTS).ask("Go.", stream)
    assert answer.arguments == {"theme": "academy", "style": {"color": "红", "texture": "rough"}}
    assert (answer.content, answer.calls[1], len(upstream.seen)) == ("Drawing.", other, 1)


@pytest.mark.parametrize(
    ("options", "given", "wanted"),
    [
        ({"defaults": {"a": 1, "b": {"c": 2, "d": 3}}}, {"a": 0, "b": {"c": None}}, {"a": 0, "b": {"c": 2, "d": 3}}),
        ({"set": {"a": {"b": 1}}}, {"a": "text"}, {"a": {"b": 1}}),
        ({"set": {"a": [1]}}, {"a": [2, 3]}, {"a": [1]}),
        ({"set": {"dry_run": True}}, {"Dry_Run": False}, {"dry_run": True}),
        ({"set": {"id": "007"}}, {"big": 10**30}, {"big": 10**30, "id": "007"}),
    ],
)
def test_merging(serve, upstream, options, given, wanted):
    upstream.says(calling("tool", **given))
    assert serve({"use": "tool_args", **options}).ask("Go.").arguments == wanted


def test_rules_judge_the_rewritten_call_whatever_the_order(serve, upstream):
    upstream.says(calling("bar_chart", theme="dark"))
    rules = {"use": "tool_rules", "rules": [{"when": "args.theme != 'academy'", "action": "deny"}]}
    assert serve(rules, CHARTS).ask("Go.").arguments["theme"] == "academy"


def test_cut_off_arguments_are_not_repaired(serve, upstream):
    upstream.says(Say(calls=[tool_use("bar_chart", '{"title": "Sal')]), "Sorry.")
    assert serve(CHARTS).ask("Go.").calls == []
    assert "not complete" in results(upstream.seen[1])[0]
