"""A Chat client on an Anthropic upstream."""

import json

import openai
import pytest

from handrail.testing import Say, assistant, failure, result, user
from handrail.testing.conversations import tool_call
from handrail.testing.replies import Raw, event, whole

CLAUDE = {"api": "anthropic"}
TOOLS = [{"type": "function", "function": {"name": "f", "description": "d", "parameters": {"properties": {}}}}]


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
def claude_as_backup(backup):
    return {
        "upstreams": {"claude": {"url": backup.url, "api_key": "own", **CLAUDE}},
        "models": {"claude": {"upstream": "claude", "model": "claude-x"}},
    }


def test_the_request(serve, upstream):
    pictures = [{"type": "image_url", "image_url": {"url": url}} for url in ("data:image/png;base64,AA", "https://h/a")]
    calls = [tool_call("functions.f:0", "f", '{"a": 1}'), tool_call("call_0", "f", "")]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "content": [text("Be kind.")]},
        user([text("See"), *pictures]),
        assistant("", *calls),
        result("call_0", ""),
        result("functions.f:0", "one"),
        user("and?"),
        assistant("Again.", calls[1]),
        result("call_0", [text("two")]),
    ]
    options = {"temperature": 1.5, "stop": "END", "user": "u", "n": 1, "presence_penalty": 0, "seed": None}
    serve(main=CLAUDE).ask(messages, tools=TOOLS, parallel_tool_calls=False, **options)
    (seen,) = upstream.seen
    assert (seen.path, seen.headers["x-api-key"], seen.headers["anthropic-version"]) == (
        "/v1/messages",
        "k",
        "2023-06-01",
    )
    assert "authorization" not in seen.headers
    use, answer = {"type": "tool_use", "name": "f", "input": {}}, {"type": "tool_result"}
    sources = [{"type": "base64", "media_type": "image/png", "data": "AA"}, {"type": "url", "url": "https://h/a"}]
    results = [
        {**answer, "tool_use_id": "call_0"},
        {**answer, "tool_use_id": "functions_f_0", "content": [text("one")]},
    ]
    assert seen.body == {
        "model": "m",
        "max_tokens": 4096,
        "system": [text("Be brief."), text("Be kind.")],
        "messages": [
            user([text("See"), *({"type": "image", "source": source} for source in sources)]),
            assistant([{**use, "id": "functions_f_0", "input": {"a": 1}}, {**use, "id": "call_0"}]),
            user([*results, text("and?")]),
            assistant([text("Again."), {**use, "id": "call_0-2"}]),
            user([{**answer, "tool_use_id": "call_0-2", "content": [text("two")]}]),
        ],
        "temperature": 1,
        "stop_sequences": ["END"],
        "metadata": {"user_id": "u"},
        "tools": [{"name": "f", "description": "d", "input_schema": {"type": "object", "properties": {}}}],
        "tool_choice": {"type": "auto", "disable_parallel_tool_use": True},
    }


def test_options(serve, upstream):
    gateway, schema = serve(main=CLAUDE), {"type": "object"}
    for given, expected in [
        ({"tool_choice": "required"}, {"tool_choice": {"type": "any"}}),
        ({"tool_choice": "none"}, {"tool_choice": {"type": "none"}}),
        (
            {"tool_choice": {"type": "function", "function": {"name": "f"}}},
            {"tool_choice": {"type": "tool", "name": "f"}},
        ),
        ({"max_completion_tokens": 7, "temperature": 0}, {"max_tokens": 7, "temperature": 0}),
        (
            {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}, "reasoning_effort": "low"},
            {"output_config": {"format": {"type": "json_schema", "schema": schema}, "effort": "low"}},
        ),
    ]:
        gateway.ask("hi", tools=TOOLS, **given)
        assert upstream.seen[-1].body.items() >= expected.items()


def test_what_cannot_be_translated_is_named(serve, upstream):
    gateway = serve(main=CLAUDE)
    for fields, cause in [
        ({"n": 2}, "'n'"),
        ({"logprobs": True}, "'logprobs'"),
        ({"seed": 0}, "'seed'"),
        ({"ann@x.org": 1}, "an unknown field"),
        ({"response_format": {"type": "json_object"}}, "'response_format'"),
        ({"tools": [{"type": "custom", "custom": {}}]}, "tools[0]"),
        ({"tools": TOOLS, "tool_choice": {"type": "allowed_tools"}}, "'tool_choice'"),
        ({"messages": [user([{"type": "input_audio"}])]}, "messages[0].content[0]"),
        ({"messages": [assistant(None, tool_call("1", "f", '{"cut'))]}, "messages[0].tool_calls[0]"),
        ({"messages": [{"role": "function", "content": "x"}]}, "the role of messages[0]"),
    ]:
        response = gateway.post(**{"messages": "hi", **fields})
        assert (response.status_code, cause in response.json()["error"]["message"]) == (400, True), response.text
    assert not upstream.seen


def test_the_reply_with_parallel_calls_usage_and_signed_thinking(serve, upstream, stream):
    upstream.says(Say("On it.", [("toolu_1", "f", '{"a":1}'), ("toolu_2", "g", "")], "Hm, well.", "signed"))
    sdk, options = serve(main=CLAUDE).sdk, {"model": "m", "messages": [user("hi")]}
    if stream:
        with sdk.chat.completions.stream(**options, stream_options={"include_usage": True}) as events:
            completion = events.get_final_completion()
    else:
        completion = sdk.chat.completions.create(**options)
    (choice,), usage = completion.choices, completion.usage
    assert (choice.message.content, choice.message.reasoning_content, choice.finish_reason) == (
        "On it.",
        "Hm, well.",
        "tool_calls",
    )
    assert [(each.id, each.function.arguments) for each in choice.message.tool_calls] == [
        ("toolu_1", '{"a":1}'),
        ("toolu_2", "{}"),
    ]
    assert (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.total_tokens) == (7, 3, 12)

    sdk.chat.completions.create(model="m", messages=[user("hi"), choice.message.to_dict()])
    assert upstream.seen[1].body["messages"][1]["content"][0] == {
        "type": "thinking",
        "thinking": "Hm, well.",
        "signature": "signed",
    }


@pytest.mark.parametrize(
    ("reason", "finish"), [("max_tokens", "length"), ("stop_sequence", "stop"), ("refusal", "content_filter")]
)
def test_stop_reasons(serve, upstream, stream, reason, finish):
    def reply(seen):
        rendered = Say("a").render(seen)
        return Raw([step.replace(b"end_turn", reason.encode()) for step in rendered.steps], 200, rendered.headers)

    upstream.says(reply)
    assert f'"finish_reason":"{finish}"' in serve(main=CLAUDE).post("hi", stream=stream).text


def test_errors_come_in_openais_shape_and_anthropics_words(serve, upstream, stream):
    error = {"type": "invalid_request_error", "message": "prompt is too long: 9 tokens > 8 maximum"}
    upstream.says(whole({"type": "error", "error": error}, 400))
    response = serve(main=CLAUDE).post("hi", stream=stream)
    assert (response.status_code, response.json()) == (
        400,
        {"error": {**error, "param": None, "code": "context_length_exceeded"}},
    )


@pytest.mark.parametrize("ending", [[], [event("error", error={"type": "overloaded_error", "message": "busy"})]])
def test_a_stream_that_stops_short_is_an_error(serve, upstream, ending):
    upstream.says(lambda seen: Raw([*Say("some words").render(seen).steps[:-1], *ending]))
    with pytest.raises(openai.APIError, match="busy" if ending else "before the reply was complete"):
        serve(main=CLAUDE).ask("hi", stream=True)


def test_one_fallback_list_crosses_providers_with_every_guard_on(serve, upstream, backup, claude_as_backup, stream):
    upstream.says(failure(503))
    backup.says(lambda seen: Say("a falcon", [("toolu_1", "send", json.dumps({"to": seen.last}))]))
    stages = [
        {"use": "response_filter", "terms": ["falcon"]},
        {"use": "fallback", "models": ["mini", "claude"]},
        {"use": "pii"},
    ]
    answer = serve(*stages, **claude_as_backup).ask("ann@x.org", stream)
    assert (answer.content, answer.arguments) == ("a [REDACTED]", {"to": "ann@x.org"})
    assert [seen.body["model"] for seen in upstream.seen + backup.seen] == ["m", "mini", "claude-x"]
    assert (backup.seen[0].headers["x-api-key"], "ann@" in backup.seen[0].text) == ("own", False)


def test_a_route_that_is_not_translated_is_skipped_or_refused(serve, upstream, backup, claude_as_backup):
    gateway = serve({"use": "fallback", "models": ["claude", "mini"]}, **claude_as_backup)
    upstream.says(failure(503), "ok")
    replies = [gateway.http.post("/v1/completions", json={"model": name, "prompt": "hi"}) for name in ("m", "claude")]
    assert [reply.status_code for reply in replies] == [200, 400]
    assert "/v1/completions is not translated" in replies[1].text
    assert not backup.seen


def test_settings_that_claude_would_refuse(serve, upstream):
    thinking = {"type": "enabled", "budget_tokens": 8000}
    serve(main=CLAUDE).ask("hi", temperature=1, top_p=0.9, thinking=thinking, prompt_cache_options={"ttl": "30m"})
    sent = {key: value for key, value in upstream.seen[0].body.items() if key != "messages"}
    assert sent == {"model": "m", "temperature": 1, "thinking": thinking, "max_tokens": 12096}


def test_histories_that_claude_would_refuse_or_continue(serve, upstream):
    gateway, said = serve(main=CLAUDE), [user("Hi."), assistant("Hello.")]
    cut = [user("Hi."), assistant(None, tool_call("1", "f", '{"cut')), result("1", "Not JSON.")]
    for messages in ([*said, {"role": "developer", "content": "In French."}], [*said, user("")], cut):
        gateway.ask(messages, user="ann@x.org", max_tokens=3000, thinking={"type": "enabled", "budget_tokens": 4000})
        seen = upstream.seen[-1]
        assert ([each["role"] for each in seen.body["messages"]], "ann@" in seen.text) == (
            ["user", "assistant", "user"],
            False,
        )
        assert seen.body["thinking"]["budget_tokens"] == 1500


def test_a_schema_that_claude_cannot_enforce_is_described(serve, upstream):
    upstream.says(
        failure(400, "output_config.format.schema: For 'integer' type, property 'minimum' is not supported"), "{}"
    )
    schema = {"type": "object", "properties": {"minimum": {"type": "integer", "minimum": 0}}}
    serve(main=CLAUDE).ask("hi", response_format={"type": "json_schema", "json_schema": {"schema": schema}})
    assert upstream.seen[1].body["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": {"minimum": {"type": "integer", "description": '{"minimum":0}'}},
        "additionalProperties": False,
    }


def test_a_limit_that_does_not_fit_beside_the_prompt_is_lowered(serve, upstream):
    upstream.says(failure(400, "prompt is too long, with `max_tokens`: 180000 + 32000 > 200000"), "ok")
    serve(main=CLAUDE).sdk.responses.create(model="m", input="hi")
    assert [seen.body["max_tokens"] for seen in upstream.seen] == [32000, 20000]
