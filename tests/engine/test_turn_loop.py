"""What the client gets, and what the model is told, when a stage answers a call."""

import json
import secrets
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.testing import Say, failure, result, tool_use, user
from handrail.testing.conversations import tool_call
from handrail.testing.replies import DONE, Raw, chunk, whole
from tests.support.clients import SDK_ERRORS, error_of, every_dialect
from tests.support.tiers import costly
from tests.support.tools import NO_DELETE, calling, names, results, story

REFUSAL = "The call was not run. The policy does not allow the tool 'delete'."
PATH_RULE = {"use": "tool_rules", "rules": [{"tools": ["write"], "when": "args.path.startsWith('/etc')"}]}


@every_dialect
def test_the_model_is_told_and_the_client_sees_one_reply(serve, upstream, stream):
    upstream.says(calling("delete", saying="Deleting."), calling("archive", saying="Archiving instead."))
    gateway = serve(NO_DELETE)
    answer = gateway.ask("Clean up.", stream)
    assert (names(answer), answer.finish) == (["archive"], "tool_calls")
    assert answer.content.replace("\n\n", "") == "Deleting.Archiving instead."
    told = [("user", "Clean up."), ("assistant", "Deleting."), ("call", "delete"), ("result", REFUSAL)]
    assert story(upstream.seen[1]) == told
    assert (gateway.decided("tool_rules", "skip"), gateway.metric("hidden_turns_total")) == (1, 1)


@every_dialect
def test_a_withheld_call_is_in_no_byte_and_leaves_no_gap(serve, upstream, stream):
    calls = [tool_use("read", path="a"), tool_use("delete", path="/srv/precious"), tool_use("read", path="b")]
    upstream.says(Say("Working.", calls=calls))
    gateway = serve(NO_DELETE)
    body = gateway.post("Go.", stream=stream).text
    assert [word for word in ("delete", "preci", calls[1][0]) if word in body] == []
    assert gateway.ask("Go.", stream).calls == [calls[0], calls[2]]
    assert len(upstream.seen) == 2


@pytest.mark.parametrize("reply", [Say("Plain."), Say("Reading.", calls=[tool_use("read", path="a")])])
@pytest.mark.parametrize("dialect", ["chat", "messages"], indirect=True)
def test_what_no_rule_changed_passes_byte_for_byte(serve, upstream, dialect, stream, reply):
    upstream.says(reply)
    assert serve(NO_DELETE).post("Go.", stream=stream).content == serve().post("Go.", stream=stream).content
    assert upstream.seen[0].raw == upstream.seen[1].raw


@every_dialect
def test_text_flows_while_a_call_is_held(serve, upstream):
    gate = threading.Event()
    upstream.says(Say(["First."], calls=[("call_1", "delete", ["{", gate, "}"])]), "Second.")
    pieces = filter(None, serve(NO_DELETE).pieces())
    assert next(pieces) == "First."
    gate.set()
    assert "".join(pieces).strip() == "Second."


@every_dialect
def test_usage_is_summed(serve, upstream, stream, dialect):
    if stream and dialect == "chat":
        usage = chunk({}).replace(b'"choices"', b'"usage": {"prompt_tokens": 7, "completion_tokens": 5}, "choices"')
        refused = chunk({"tool_calls": [{"index": 0, **tool_call("a", "delete", "{}")}]}, "tool_calls")
        upstream.says(Raw([refused, usage, DONE]), Raw([chunk({"content": "No."}, "stop"), usage, DONE]))
    else:
        upstream.says(calling("delete"), "No.")
    text = serve(NO_DELETE).post("Go.", stream=stream).text
    bodies = [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")] or [json.loads(text)]
    usage = next(filter(None, (each.get("response", each).get("usage") for each in reversed(bodies))))
    assert usage.get("output_tokens", usage.get("completion_tokens")) == 10
    assert usage.get("prompt_tokens", 0) + usage.get("input_tokens", 0) + usage.get("cache_read_input_tokens", 0) == 14


@every_dialect
def test_a_model_that_keeps_insisting_is_ended(serve, upstream, stream):
    upstream.says(calling("delete"))
    answer = serve(NO_DELETE, max_hidden_turns=2).ask("Go.", stream)
    assert (answer.calls, answer.finish, len(upstream.seen)) == ([], "stop", 3)
    assert "2 hidden turns" in answer.content


@every_dialect
def test_hidden_turns_count_as_model_calls(serve, upstream, stream):
    upstream.says(calling("delete"))
    answer = serve({"use": "model_call_limit", "per_run": 3}, NO_DELETE).ask("Go.", stream)
    assert ("Model call limit" in answer.content, answer.calls, len(upstream.seen)) == (True, [], 3)


@every_dialect
def test_end_releases_none_of_the_batch(serve, upstream, stream):
    upstream.says(calling("read", "delete"))
    answer = serve({"use": "tool_rules", "rules": [{"tools": ["delete"], "action": "end"}]}).ask("Go.", stream)
    assert (answer.calls, answer.finish, len(upstream.seen)) == ([], "stop", 1)
    assert answer.content == "The policy does not allow the tool 'delete'."


@every_dialect
def test_deny_is_an_error(serve, upstream, stream):
    upstream.says(calling("read", "delete"))
    with pytest.raises(SDK_ERRORS) as raised:
        serve({"use": "tool_rules", "rules": [{"tools": ["delete"], "action": "deny"}]}).ask("Go.", stream)
    assert (raised.value.status_code, error_of(raised.value)["code"]) == (403, "tool_rules")


@every_dialect
def test_a_failure_in_a_hidden_turn_reaches_the_client(serve, upstream, stream):
    upstream.says(calling("delete", saying="Deleting."), failure(500, "Out of memory."))
    with pytest.raises(SDK_ERRORS, match="Out of memory"):
        serve(NO_DELETE).ask("Go.", stream)


@every_dialect
def test_a_hidden_turn_can_fall_back(serve, upstream, with_backup, backup, stream):
    upstream.says(calling("delete"), failure(503))
    answer = serve({"use": "fallback", "models": ["spare"]}, NO_DELETE, **with_backup).ask("Go.", stream)
    assert (answer.content, results(backup.seen[0])) == ("from the backup", [REFUSAL])


@every_dialect
def test_calls_are_judged_on_real_values_and_go_back_masked(serve, upstream, stream):
    upstream.says(lambda seen: Say(calls=[tool_use("send", to=seen.placeholders[0])]), "No.")
    rule = {"tools": ["send"], "when": "args.to.endsWith('@rival.com')", "message": "Not to bo@rival.com."}
    answer = serve({"use": "tool_rules", "rules": [rule]}, {"use": "pii"}).ask("Mail bo@rival.com.", stream)
    assert (answer.content, answer.calls) == ("No.", [])
    assert "rival" not in upstream.seen[1].text
    assert len(upstream.seen[1].placeholders) == 3


UNREADABLE = {
    "cut off": ('{"path": "/srv/ol', "are not complete, valid JSON"),
    "not JSON": ("path=/tmp", "are not complete, valid JSON"),
    "a repeated key": ('{"path": "/etc/passwd", "path": "/tmp/a"}', "repeat a key"),
    "a key in two cases": ('{"path": "/tmp/a", "Path": "/etc/passwd"}', "repeat a key"),
    "a list": ('["/etc/passwd"]', "are not a JSON object"),
    "too deep": ('{"path":' + "[" * 300 + "]" * 300 + "}", "are not complete, valid JSON"),
}


@pytest.mark.parametrize("kind", UNREADABLE)
@pytest.mark.parametrize("dialect", ["chat", "responses"], indirect=True)
def test_unreadable_arguments_do_not_pass_a_rule(serve, upstream, dialect, stream, kind):
    arguments, cause = UNREADABLE[kind]
    upstream.says(Say(calls=[tool_use("write", [arguments])]), "Sorry.")
    answer = serve({**PATH_RULE, "on_error": "allow"}).ask("Go.", stream)
    assert (answer.content, answer.calls) == ("Sorry.", [])
    assert cause in results(upstream.seen[1])[0]


@pytest.mark.parametrize("dialect", ["messages"], indirect=True)
@pytest.mark.parametrize("arguments", ['{"path": "/srv/ol', '{"path": "/etc/passwd", "path": "/tmp/a"}'])
def test_unreadable_partial_json_does_not_pass_a_rule(serve, upstream, dialect, arguments):
    def garbled(seen):
        steps = Say(calls=[tool_use("write", ['{"a": 1}'])]).render(seen).steps
        return Raw([step.replace(json.dumps('{"a": 1}').encode(), json.dumps(arguments).encode()) for step in steps])

    upstream.says(garbled, "Sorry.")
    assert serve(PATH_RULE).ask("Go.", True).calls == []
    assert "could not check" in results(upstream.seen[1])[0]


def test_a_rule_that_reads_no_arguments_leaves_them_to_the_client(serve, upstream, stream):
    upstream.says(Say(calls=[("call_1", "read", '{"path": "/srv/ol')]))
    assert serve(PATH_RULE).ask("Go.", stream).calls == [("call_1", "read", '{"path": "/srv/ol')]


def test_a_call_that_ran_out_of_tokens_is_not_taken_for_finished(serve, upstream):
    message = {"role": "assistant", "tool_calls": [tool_call("call_1", "write", "")]}
    upstream.says(whole({"choices": [{"index": 0, "message": message, "finish_reason": "length"}]}), "Sorry.")
    assert serve(PATH_RULE).ask("Go.").calls == []
    assert "were cut off" in results(upstream.seen[1])[0]


def test_calls_without_an_index_are_kept_apart(serve, upstream):
    calls = [chunk({"tool_calls": [tool_call(id, name, "{}")]}) for id, name in (("a", "read"), ("b", "delete"))]
    upstream.says(Raw([chunk({"role": "assistant"}), *calls, chunk({}, "stop"), DONE]))
    assert serve(NO_DELETE).ask("Go.", True).calls == [("a", "read", "{}")]


def test_a_name_that_comes_in_pieces_is_judged_whole(serve, upstream):
    pieces = [{"index": 0, **tool_call("a", "del", "")}, {"index": 0, "function": {"name": "ete", "arguments": "{}"}}]
    upstream.says(Raw([*(chunk({"tool_calls": [each]}) for each in pieces), chunk({}, "tool_calls"), DONE]), "No.")
    assert "delete" not in names(serve(NO_DELETE).ask("Go.", True))


def test_the_older_function_call_is_judged(serve, upstream):
    message = {"role": "assistant", "function_call": {"name": "delete", "arguments": "{}"}}
    upstream.says(whole({"choices": [{"index": 0, "message": message, "finish_reason": "function_call"}]}), "No.")
    assert "delete" not in serve(NO_DELETE).post("Go.").text
    assert upstream.seen[1].body["messages"][-1] == {"role": "function", "name": "delete", "content": REFUSAL}


def test_several_choices_are_refused_unless_all_is_in_shadow(serve):
    assert serve(NO_DELETE).post("Go.", n=2).json()["error"]["code"] == "n_unsupported"
    assert len(serve({**NO_DELETE, "mode": "shadow"}).ask_all("Go.", n=2)) == 2


def test_a_forced_call_that_is_refused_is_not_forced_again(serve, upstream):
    upstream.says(calling("delete"), "No.")
    tools = [{"type": "function", "function": {"name": "delete"}}]
    serve(NO_DELETE).ask("Go.", tools=tools, tool_choice=tools[0])
    assert ["tool_choice" in seen.body for seen in upstream.seen] == [True, False]


def test_routes_without_tools_are_left_alone(serve, upstream):
    gateway = serve(NO_DELETE, {"use": "flow_guard", "after": ["a"], "tools": ["b"]}, {"use": "loop_guard"})
    assert gateway.sdk.completions.create(model="m", prompt="hi").choices[0].text == "ok"
    assert sum(gateway.sdk.embeddings.create(model="m", input="hi").data[0].embedding) == 1
    assert gateway.sdk.responses.create(model="m", input="hi").output_text == "ok"


TURNS = st.lists(
    st.tuples(st.text('ab 中\n"', max_size=6), st.lists(st.sampled_from(["read", "delete"]), min_size=1, max_size=3)),
    max_size=3,
)


@every_dialect
def test_any_turns_give_the_same_streamed_and_whole(serve, upstream):
    gateway = serve(NO_DELETE)

    @costly(examples=25)
    @given(TURNS)
    def check(turns):
        outcomes = []
        for stream in (False, True):
            script = [Say(text, calls=[tool_use(name, note=text) for name in batch]) for text, batch in turns]
            upstream.says(*script, "Done.")
            task = f"Go, {secrets.token_hex(8)}."
            answer = gateway.ask(task, stream)
            upstream.says("ok")
            answers = [result(id, "read it") for id, _, _ in answer.calls]
            gateway.ask([user(task), answer.message, *(answers or [user("More.")])], stream)
            outcomes.append((answer.content, names(answer), story(upstream.seen[-1])[1:]))
        assert outcomes[0] == outcomes[1]
        assert "delete" not in names(answer)

    check()
