import pytest

from handrail.testing import Gateway, Say, assistant, failure, result, tool_use, user
from handrail.testing.conversations import tools_in
from tests.support.clients import every_dialect
from tests.support.context import HELPER, helper_calls, model_calls, working
from tests.support.tools import NO_DELETE, run_agent

SELECT = {"use": "tool_selector", "model": HELPER, "max_tools": 2}
TOOLS = {name: f"Can {name}." for name in ("read", "read_all", "write", "mail.send", "查询天气", "ask_user")}


def sent_after(answer, stage=SELECT, **options):
    with Gateway(stages=[stage]) as gateway:
        gateway.model.says(answer, "ok")
        gateway.ask("Go.", **{"tools": TOOLS, **options})
        return gateway.model.seen[-1]


@every_dialect
def test_it_picks_once_a_run(serve, upstream, dialect, stream, any_store):
    upstream.says(working(5, lambda _: '["read"]'))
    gateway, tools = serve({**SELECT, "always_include": ["ask_*"]}, **any_store), tools_in(dialect, TOOLS)
    _, history = run_agent(gateway, "Read it.", stream, tools=tools)
    assert len(helper_calls(upstream)) == 1
    assert {tuple(map(str, seen.body["tools"])) for seen in model_calls(upstream)} == {(str(tools[0]), str(tools[5]))}
    run_agent(gateway, "Yes, do that.", stream, history=history, tools=tools)
    _, second = helper_calls(upstream)
    assert all(each in second.last for each in ("Read it.", "Yes, do that.", "- write: Can write."))


@pytest.mark.parametrize(
    ("answer", "picked"),
    [
        ('["write", "made_up", "read", "read_all"]', {"write", "read"}),
        ('```json\n{"tools": ["查询天气", "mail.send"]}\n```', {"查询天气", "mail.send"}),
        ("<think>Not write.</think>需要read_all和mail.send.", {"read_all", "mail.send"}),
        ('I would not read or write here. ["mail.send"]', {"mail.send"}),
        ("[]", set()),
        ('["made_up"]', set(TOOLS)),
        (failure(429), set(TOOLS)),
    ],
)
def test_how_an_answer_is_read(answer, picked):
    assert sent_after(answer).tools == picked


@pytest.mark.parametrize(
    ("api", "choice"),
    [
        ("chat", {"type": "function", "function": {"name": "write"}}),
        ("chat", {"type": "allowed_tools", "allowed_tools": {"tools": [{"function": {"name": "write"}}]}}),
        ("responses", {"type": "function", "name": "write"}),
        ("responses", {"type": "allowed_tools", "tools": [{"type": "function", "name": "write"}]}),
        ("messages", {"type": "tool", "name": "write"}),
    ],
)
def test_a_forced_tool_stays(api, choice):
    seen = sent_after('["read"]', api=api, tool_choice=choice)
    assert (seen.tools, seen.body["tool_choice"]) == ({"read", "write"}, choice)


def test_no_tools_are_left_only_where_a_provider_would_take_that():
    assert sent_after("[]", tool_choice="auto", parallel_tool_calls=True).body.keys() == {"model", "messages"}
    assert sent_after("[]", tool_choice="required").tools == set(TOOLS)


def test_few_tools_need_no_helper():
    assert sent_after("unused", tools={"read": "", "write": ""}).body["model"] == "test-model"


def test_the_providers_tools_and_the_clients_cache_mark_stay(serve, upstream):
    upstream.says('["read"]', "ok")
    mark, search = {"cache_control": {"type": "ephemeral"}}, {"type": "web_search_20250305", "name": "web_search"}
    *tools, last = tools_in("messages", TOOLS)
    client = serve(SELECT).anthropic
    client.messages.create(model="m", max_tokens=9, messages=[user("Go.")], tools=[search, *tools, {**last, **mark}])
    assert upstream.seen[1].body["tools"] == [search, {**tools[0], **mark}]


def test_the_choice_follows_previous_response_id_and_hidden_turns(serve, upstream):
    use = tool_use("read")
    upstream.says('["read"]', Say(calls=[tool_use("delete")]), Say(calls=[use]), "Done.")
    sdk, tools = serve(NO_DELETE, SELECT).sdk, tools_in("responses", TOOLS)
    first = sdk.responses.create(model="m", input="Read it.", tools=tools)
    output = {"type": "function_call_output", "call_id": use.id, "output": "text"}
    sdk.responses.create(model="m", input=[output], previous_response_id=first.id, tools=tools)
    assert [seen.tools for seen in upstream.seen[1:]] == [{"read"}] * 3


def test_other_tools_are_picked_from_afresh_and_a_failure_is_not_tried_again_in_its_run():
    with Gateway(stages=[SELECT]) as gateway:
        use = tool_use("read")
        gateway.model.says(failure(500), Say(calls=[use]), "ok", '["new"]', "ok")
        history = [user("Go."), assistant(None, use), result(use.id, "text")]
        for messages, tools in ((history[:1], TOOLS), (history, TOOLS), (history, {**TOOLS, "new": ""})):
            gateway.ask(messages, tools=tools)
        assert [seen.tools for seen in model_calls(gateway.model)] == [set(TOOLS), set(TOOLS), {"new"}]


def test_the_helper_gets_masked_text():
    with Gateway(stages=[{"use": "pii"}, SELECT]) as gateway:
        gateway.ask("Mail ann@x.org", tools={**TOOLS, "mail.send": "Sends as bo@y.org."})
        assert len(gateway.model.seen[0].placeholders) == 2
        assert "@" not in gateway.model.seen[0].text
