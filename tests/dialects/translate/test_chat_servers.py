"""What coding agents send, and what servers that have only Chat answer."""

import json

import anthropic
import openai
import pytest

from handrail.testing import Say, assistant, failure, result, user
from handrail.testing.conversations import tool_call
from handrail.testing.replies import DONE, Raw, chunk, whole
from tests.support.gateway import Client

CHAT_ONLY = {"speaks": ["chat"]}
PATCH = {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: x"}}
SLEEP = {"type": "function", "name": "sleep", "parameters": {"type": "object"}}


@pytest.fixture(params=["responses", "messages"])
def client(request, monkeypatch):
    monkeypatch.setattr(Client, "dialect", request.param)
    return request.param


def respond(gateway, stream=False, **fields):
    if not stream:
        return gateway.sdk.responses.create(model="m", **fields)
    return list(gateway.sdk.responses.create(model="m", stream=True, **fields))[-1].response


def piece(index, arguments="", **fields):
    function = {"arguments": arguments} | ({"name": fields.pop("name")} if "name" in fields else {})
    return chunk({"tool_calls": [{"index": index, "function": function, **fields}]})


def test_codex_tools_become_functions_and_come_back(serve, upstream, stream):
    spaces = [
        {"type": "namespace", "name": name, "tools": [tool]} for name, tool in (("functions", PATCH), ("clock", SLEEP))
    ]
    search = {"type": "tool_search", "execution": "client", "parameters": {"type": "object"}}
    opening = [{"type": "additional_tools", "role": "developer", "tools": spaces}, user("Go.")]
    calls = [
        ("a", "patch", json.dumps({"input": '*** "x"\n'})),
        ("b", "clock__sleep", "{}"),
        ("c", "tool_search", '{"q": 1}'),
    ]
    upstream.says(Say(calls=calls), "Done.")
    gateway, tools = serve(main=CHAT_ONLY), [search, {"type": "web_search", "external_web_access": True}]
    output = [item.to_dict() for item in respond(gateway, stream, input=opening, tools=tools).output]
    assert [(each["type"], each.get("name"), each.get("namespace")) for each in output] == [
        ("custom_tool_call", "patch", "functions"),
        ("function_call", "sleep", "clock"),
        ("tool_search_call", None, None),
    ]
    assert (output[0]["input"], output[2]["arguments"]) == ('*** "x"\n', {"q": 1})
    declared = upstream.seen[0].body["tools"][1]["function"]
    assert ("start: x" in declared["description"], declared["parameters"]["required"]) == (True, ["input"])

    results = [
        {"type": "custom_tool_call_output", "call_id": "a", "output": [{"type": "input_text", "text": "patched"}]},
        {"role": "developer", "content": "Mind the time."},
        {"type": "function_call_output", "call_id": "b", "output": "slept"},
        {"type": "tool_search_output", "call_id": "c", "execution": "client", "tools": [{**SLEEP, "name": "found"}]},
    ]
    respond(gateway, stream, input=[*opening, *output, *results], tools=tools)
    seen = upstream.seen[1]
    assert [each["role"] for each in seen.body["messages"]] == ["user", "assistant", "tool", "tool", "tool", "system"]
    assert [(id, name, json.loads(text)) for id, name, text in seen.messages[1].tool_calls] == [
        (id, name, json.loads(text)) for id, name, text in calls
    ]
    assert seen.tools == {"patch", "clock__sleep", "tool_search", "found"}


@pytest.mark.parametrize("arguments", ["rm -rf ~", '{"code": "rm -rf ~"}', '"rm -rf ~"'])
def test_a_custom_call_is_read_however_the_model_wrote_it(serve, upstream, arguments):
    upstream.says(Say(calls=[("a", "patch", arguments)]))
    assert respond(serve(main=CHAT_ONLY), input="Go.", tools=[PATCH]).output[0].input == "rm -rf ~"


def test_words_between_codex_agents_are_text_and_are_masked(serve, upstream):
    task = {"type": "agent_message", "content": [{"type": "encrypted_content", "encrypted_content": "Tell ann@x.org"}]}
    for main in (CHAT_ONLY, {}):
        respond(serve({"use": "pii"}, main=main), input=[task])
    assert [("Tell [EMAIL" in seen.text, "ann@" in seen.text) for seen in upstream.seen] == [(True, False)] * 2


def test_a_compaction_is_a_summary_that_only_this_upstream_can_read(serve, upstream, stream):
    upstream.says("We fixed the falcon.")
    gateway = serve(main=CHAT_ONLY)
    (item,) = respond(gateway, stream, input=[user("Fix it."), {"type": "compaction_trigger"}], tools=[SLEEP]).output
    asked, compacted = gateway.sdk.responses.compact(model="m", input="Fix it.").output
    assert (item.type, asked.role, upstream.seen[0].body["tool_choice"]) == ("compaction", "user", "none")
    for each in (item, compacted):
        respond(gateway, input=[each.to_dict(), user("Go on.")])
        assert ("We fixed the falcon." in upstream.seen[-1].last, "falcon" in each.to_json()) == (True, False)


def test_claude_codes_request(serve, upstream):
    long_name = "mcp__" + "a" * 80
    tools = [
        {"name": name, "input_schema": {}, "defer_loading": name != "Read"} for name in ("Read", long_name, "Unfound")
    ]
    picture = {"type": "image", "source": {"type": "url", "url": "https://h.example/a.png"}}
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": [picture]},
        {"type": "tool_result", "tool_use_id": "b", "content": "No such file.", "is_error": True},
        {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "tool_reference", "tool_name": long_name}]},
    ]
    messages = [
        user("Go."),
        {"role": "system", "content": "Only for now.", "clear_at": "next_user_message"},
        assistant([{"type": "tool_use", "id": id, "name": "Read", "input": {}} for id in "abc"]),
        user(results),
    ]
    prompt = [{"type": "text", "text": text} for text in ("x-anthropic-billing-header: cc_version=1;", "Be brief.")]
    upstream.says(lambda seen: Say(calls=[("d", max(seen.tools, key=len), "{}")]))
    sdk = serve(main=CHAT_ONLY).anthropic
    reply = sdk.messages.create(model="m", max_tokens=9, system=prompt, messages=messages, tools=tools)
    (seen,) = upstream.seen
    assert (reply.content[0].name, sorted(map(len, seen.tools)), seen.system) == (long_name, [4, 64], "Be brief.")
    assert [each.role for each in seen.messages] == ["user", "assistant", "tool", "tool", "tool", "user"]
    assert (seen.messages[3].text, "a.png" in str(seen.body["messages"][-1])) == ("Error: No such file.", True)


def test_tokens_are_counted_here(serve, upstream):
    gateway = serve(main=CHAT_ONLY)
    counts = [
        gateway.anthropic.messages.count_tokens(model="m", messages=[user("word " * 100)]),
        gateway.sdk.responses.input_tokens.count(model="m", input="word " * 100),
    ]
    assert ([90 < each.input_tokens < 150 for each in counts], upstream.seen) == ([True, True], [])


ODD_STREAMS = {
    "interleaved": [
        *(piece(0, '{"a"', id="x", name="f"), piece(1, '{"b"', id="y", name="g"), chunk({"content": "\n"})),
        *(piece(0, ": 1}"), piece(1, ": 2}"), chunk({}, "tool_calls"), DONE),
    ],
    "announced first": [
        *(piece(0, id="x", name="f"), piece(1, id="y", name="g"), piece(1, '{"b": 2}'), piece(0, '{"a": 1}')),
        chunk({}, "tool_calls"),
    ],
    "one index, no ids and stop": [
        chunk({"tool_calls": [{"function": {"name": name, "arguments": text}}]})
        for name, text in (("f", '{"a": 1}'), ("g", '{"b": 2}'))
    ]
    + [chunk({}, "stop"), DONE],
}


@pytest.mark.parametrize("kind", ODD_STREAMS)
def test_parallel_calls_however_they_are_streamed(serve, upstream, client, kind):
    upstream.says(Raw(ODD_STREAMS[kind]))
    answer = serve(main=CHAT_ONLY).ask("Go.", stream=True)
    assert [(name, json.loads(text)) for _, name, text in answer.calls] == [("f", {"a": 1}), ("g", {"b": 2})]
    assert (len({id for id, _, _ in answer.calls if id}), answer.finish) == (2, "tool_calls")


@pytest.mark.parametrize("dialect", ["messages"], indirect=True)
@pytest.mark.parametrize("arguments", ['{"path": ', "null", '{"a": 1}{"a": 2}'])
def test_arguments_that_are_no_object_never_become_a_call(serve, upstream, dialect, stream, arguments):
    upstream.says(Say(calls=[("a", "f", [arguments])]))
    with pytest.raises(anthropic.APIError, match="not a JSON object"):
        serve(main=CHAT_ONLY).ask("Go.", stream)


@pytest.mark.parametrize("dialect", ["messages"], indirect=True)
def test_a_messages_client_gets_ids_that_anthropic_would_take(serve, upstream, dialect, stream):
    upstream.says(Say(calls=[("call_0", "f", "{}"), ("functions.f:1", "f", "{}")]))
    gateway, history = (
        serve(main=CHAT_ONLY),
        [user("Go."), assistant(None, tool_call("call_0", "f", "{}")), result("call_0", "x")],
    )
    answer = gateway.ask(history, stream)
    ids = [id for id, _, _ in answer.calls]
    assert all(id != "call_0" and id.replace("-", "_").isidentifier() for id in ids)
    gateway.ask([*history, answer.message, *(result(id, "y") for id in ids)])
    assert [id for each in upstream.seen[1].messages for id in each.answers] == ["call_0", "call_0", "functions.f:1"]


REFUSALS = {
    "reasoning_effort": "Unrecognized request argument supplied: reasoning_effort",
    "stream_options": "Extra inputs are not permitted: stream_options",
    "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    "max_completion_tokens": "max_tokens is too large: 128000. This model supports at most 16,384 completion tokens.",
}


def test_a_server_that_refuses_a_tuning_field_is_asked_without_it(serve, upstream):
    def reply(seen):
        if any(each["role"] == "system" for each in seen.body["messages"][1:]):
            return failure(500, "Jinja Exception: System message must be at the beginning.")
        return next((failure(400, words) for name, words in REFUSALS.items() if name in seen.body), "ok")

    upstream.says(reply)
    messages = [user("Go."), {"role": "system", "content": "Be kind."}]
    fields = {"max_tokens": 128000, "system": "Be brief.", "output_config": {"effort": "low"}}
    with serve(main=CHAT_ONLY).anthropic.messages.stream(model="m", messages=messages, **fields) as events:
        assert events.get_final_text() == "ok"
    assert (len(upstream.seen), upstream.seen[-1].system) == (6, "Be brief.\n\nBe kind.")


def test_any_other_refusal_is_passed_on_at_once(serve, upstream, client):
    upstream.says(whole({"detail": "Unsupported image."}, 400))
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match="Unsupported image"):
        serve(main=CHAT_ONLY).ask("Go.", temperature=0)
    assert len(upstream.seen) == 1


@pytest.mark.parametrize(
    "error",
    [
        {"message": "This model's maximum context length is 32768 tokens (900 in messages, 32000 in the completion)."},
        {"message": "Unsupported value: 'max' is not supported with this model.", "param": "reasoning_effort"},
    ],
)
def test_a_limit_past_the_window_or_an_unknown_effort_is_left_out(serve, upstream, error):
    upstream.says(whole({"error": error}, 400), "ok")
    fields = {"max_tokens": 32000, "output_config": {"effort": "max"}}
    response = serve(main=CHAT_ONLY).http.post("/v1/messages", json={"model": "m", "messages": [user("Hi.")], **fields})
    assert (response.status_code, len(upstream.seen[0].body.keys() - upstream.seen[1].body.keys())) == (200, 1)


def test_a_call_that_is_cut_off_says_so(serve, upstream):
    upstream.says(Raw([piece(0, '{"input": "ec', id="x", name="patch"), chunk({}, "length"), DONE]))
    response = respond(serve(main=CHAT_ONLY), True, input="Go.", tools=[PATCH])
    assert (response.status, response.output[0].status) == ("incomplete", "incomplete")


def test_a_reply_that_is_given_whole_has_begun_all_the_same(serve, upstream):
    upstream.says(["A ", 0.7, "summary."])
    gateway = serve(main={**CHAT_ONLY, "first_token_timeout": "500ms"})
    assert respond(gateway, True, input=[user("Go."), {"type": "compaction_trigger"}]).output[0].type == "compaction"


@pytest.mark.parametrize("dialect", ["messages"], indirect=True)
def test_thinking_that_is_switched_off_is_left_out(serve, upstream, dialect, stream):
    upstream.says(Say("ok", reasoning="Hm."))
    text = serve(main=CHAT_ONLY).post("Go.", stream=stream, thinking={"type": "disabled"}).text
    assert ("thinking" in text, '"ok"' in text) == (False, True)
