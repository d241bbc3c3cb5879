"""Every client on every server of another dialect, through the official SDKs."""

import json
import threading

import pytest

from handrail.testing import Say, assistant, failure, result, system, user
from handrail.testing.conversations import PATHS, body_in, tool_call, tools_in
from handrail.testing.replies import Raw, whole
from tests.support.clients import SDK_ERRORS, error_of
from tests.support.tools import NO_DELETE, calling, names, run_agent
from tests.support.translations import meaning

PICTURE = "data:image/png;base64,AAAA"
IMAGES = {
    "chat": lambda url: {"type": "image_url", "image_url": {"url": url}},
    "responses": lambda url: {"type": "input_image", "image_url": url, "detail": "auto"},
    "messages": lambda url: {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}
        if url == PICTURE
        else {"type": "url", "url": url},
    },
}
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
FORMAT = {"name": "response", "schema": SCHEMA, "strict": True}
# One wish in each dialect's words: Chat, Responses, Messages.
OPTIONS = {
    "required": ({"tool_choice": "required"}, {"tool_choice": "required"}, {"tool_choice": {"type": "any"}}),
    "none": ({"tool_choice": "none"}, {"tool_choice": "none"}, {"tool_choice": {"type": "none"}}),
    "forced": (
        {"tool_choice": {"type": "function", "function": {"name": "f"}}},
        {"tool_choice": {"type": "function", "name": "f"}},
        {"tool_choice": {"type": "tool", "name": "f"}},
    ),
    "one at a time": (
        {"parallel_tool_calls": False},
        {"parallel_tool_calls": False},
        {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
    ),
    "limit": ({"max_tokens": 70}, {"max_output_tokens": 70}, {"max_tokens": 70}),
    "temperature": ({"temperature": 0},) * 3,
    "effort": ({"reasoning_effort": "high"}, {"reasoning": {"effort": "high"}}, {"output_config": {"effort": "high"}}),
    "schema": (
        {"response_format": {"type": "json_schema", "json_schema": FORMAT}},
        {"text": {"format": {"type": "json_schema", **FORMAT}}},
        {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
    ),
}
ONLY_TUNES = {
    "chat": {"store": True, "metadata": {"a": "tuned"}, "prompt_cache_key": "tuned", "service_tier": "flex"},
    "responses": {"include": ["tuned"], "metadata": {"a": "tuned"}, "text": {"verbosity": "tuned"}, "store": True},
    "messages": {"cache_control": {"type": "tuned"}, "context_management": {"edits": [{"type": "tuned"}]}},
}
CHANGES_MEANING = {
    "chat": [
        ({"n": 2}, "'n'"),
        ({"web_search_options": {}}, "'web_search_options'"),
        ({"messages": [user([{"type": "input_audio"}])]}, "messages[0].content[0]"),
    ],
    "responses": [
        ({"conversation": "conv_1"}, "'conversation'"),
        ({"prompt": {"id": "p"}}, "'prompt'"),
        ({"tools": [{"type": "web_search"}]}, "tools[0], of 'web_search' type"),
        ({"input": [user([{"type": "input_image", "file_id": "f"}])]}, "'file_id' of input[0].content[0]"),
        ({"input": [{"type": "compaction", "encrypted_content": "x"}]}, "'compaction'"),
    ],
    "messages": [
        ({"mcp_servers": [{"type": "url"}]}, "'mcp_servers'"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "'web_search_20250305'"),
        ({"messages": [user([{"type": "image", "source": {"type": "file"}}])]}, "messages[0].content[0]"),
    ],
}
FILTERED = b'"incomplete_details": {"reason": "content_filter"}'
STOPS = {
    "length": {
        "chat": (b'"stop"', b'"length"'),
        "responses": (b'"completed", "output"', b'"incomplete", "output"'),
        "messages": (b'"end_turn"', b'"max_tokens"'),
    },
    "filter": {
        "chat": (b'"stop"', b'"content_filter"'),
        "responses": (
            b'"completed", "output"',
            b'"incomplete", "incomplete_details": {"reason": "content_filter"}, "output"',
        ),
        "messages": (b'"end_turn"', b'"refusal"'),
    },
}
SHOWN_STOPS = {
    "length": {"chat": '"length"', "responses": '"max_output_tokens"}', "messages": '"max_tokens"'},
    "filter": {"chat": '"content_filter"', "responses": '"content_filter"', "messages": '"refusal"'},
}


def edited(say, old, new):
    def reply(seen):
        raw = say.render(seen)
        assert any(old in step for step in raw.steps)
        return Raw([step.replace(old, new) for step in raw.steps], 200, raw.headers)

    return reply


def test_a_conversation_and_its_reply(bridge, upstream, pair, stream):
    client, server = pair
    calls = [tool_call("call_a", "f", '{"a": "é\\n"}'), tool_call("call_b", "g", "{}")]
    text = {"type": "input_text" if client == "responses" else "text", "text": "看这个"}
    history = [
        *(system("Be brief."), user([text, *map(IMAGES[client], (PICTURE, "https://h.example/a.png"))])),
        *(assistant("On it.", *calls), result("call_a", "one"), result("call_b", "two"), user("And?")),
    ]
    upstream.says(Say("好的 ok.", [("call_c", "f", '{"a": 1.50}'), ("call_d", "g", "")], "Hm, well.", "signed"))
    answer = bridge().ask(history, stream, tools=tools_in(client, {"f": "Does f.", "g": "Does g."}))
    (seen,) = upstream.seen
    assert (seen.path, seen.tools, "Does g." in seen.text) == (PATHS[server], {"f", "g"}, True)
    assert meaning(seen.body) == meaning(body_in(client, history))
    assert (answer.content, answer.reasoning, answer.finish) == ("好的 ok.", "Hm, well.", "tool_calls")
    assert [(id, name, json.loads(arguments)) for id, name, arguments in answer.calls] == [
        ("call_c", "f", {"a": 1.5}),
        ("call_d", "g", {}),
    ]


def test_options(bridge, upstream, pair):
    gateway = bridge()
    for forms in OPTIONS.values():
        given, expected = (forms[list(PATHS).index(each)] for each in pair)
        gateway.ask("hi", tools=tools_in(pair[0], {"f": "d"}), **given)
        assert upstream.seen[-1].body.items() >= expected.items()


def test_a_field_that_only_tunes_is_dropped_and_any_other_is_named(bridge, upstream, pair):
    gateway = bridge()
    for fields, cause in CHANGES_MEANING[pair[0]]:
        response = gateway.post(**{"messages": "hi", **fields})
        assert (response.status_code, cause in response.json()["error"]["message"]) == (400, True), response.text
    gateway.ask("hi", **ONLY_TUNES[pair[0]])
    assert ["tuned" in seen.text or seen.body.get("store") for seen in upstream.seen] in ([False], [None])


def test_usage_with_cached_tokens(bridge, upstream, pair, stream):
    client, server = pair
    cached = {
        "chat": (b'"prompt_tokens": 7', b'"prompt_tokens_details": {"cached_tokens": 3}, "prompt_tokens": 7'),
        "responses": (b'"input_tokens": 7', b'"input_tokens_details": {"cached_tokens": 3}, "input_tokens": 7'),
        "messages": (b"usage", b"usage"),
    }
    upstream.says(edited(Say("ok"), *cached[server]))
    gateway = bridge()
    asking = {"stream_options": {"include_usage": True}} if client == "chat" and stream else {}
    text = gateway.post("hi", stream=stream, **asking).text
    data = json.loads([line for line in text.splitlines() if '"usage"' in line][-1].removeprefix("data: "))
    expected = {
        "chat": {"prompt_tokens": 7, "completion_tokens": 5, "total_tokens": 12},
        "responses": {"input_tokens": 7, "output_tokens": 5, "total_tokens": 12},
        "messages": {"input_tokens": 4, "output_tokens": 5, "cache_read_input_tokens": 3},
    }
    usage = data.get("response", data)["usage"]
    assert usage.items() >= expected[client].items()
    assert client == "messages" or "'cached_tokens': 3" in str(usage)
    assert gateway.metric("tokens_total", type="input") == 7


@pytest.mark.parametrize("reason", STOPS)
@pytest.mark.rotate("stream", "reason")
def test_stop_reasons(bridge, upstream, pair, stream, reason):
    upstream.says(edited(Say("a"), *STOPS[reason][pair[1]]))
    assert SHOWN_STOPS[reason][pair[0]] in bridge().post("hi", stream=stream).text


@pytest.mark.rotate("stream")
def test_errors_keep_their_status_wait_and_words(bridge, upstream, pair, stream):
    gateway, is_messages = bridge(), pair[0] == "messages"
    overflow = whole({"error": {"message": "This model's maximum context length is 8 tokens."}}, 400)
    upstream.says(failure(429, "Slow down.", {"retry-after": "7"}), overflow, whole(b"<h1>Bad gateway</h1>", 502))
    raised = []
    for _ in range(3):
        with pytest.raises(SDK_ERRORS) as error:
            gateway.ask("hi", stream)
        raised.append(error.value)
    limited, overflowed, down = map(error_of, raised)
    assert [each.status_code for each in raised] == [429, 400, 502]
    assert (limited["message"], raised[0].response.headers["retry-after"]) == ("Slow down.", "7")
    assert "maximum context length is 8" in overflowed["message"]
    assert "Bad gateway" in down["message"]
    if is_messages:
        assert (raised[0].body["type"], limited["type"]) == ("error", "rate_limit_error")
        assert overflowed["message"].startswith("prompt is too long")
    else:
        assert (limited["code"], overflowed["code"]) == ("rate_limit_exceeded", "context_length_exceeded")


@pytest.mark.parametrize("ending", [[], [b'event: error\ndata: {"type": "error", "error": {"message": "busy"}}\n\n']])
@pytest.mark.rotate("ending")
def test_a_stream_that_stops_short_is_an_error(bridge, upstream, ending):
    def reply(seen):
        steps = Say(["one", "two"]).render(seen).steps
        return Raw([*steps[: next(at for at, step in enumerate(steps) if b"two" in step)], *ending])

    upstream.says(reply)
    with pytest.raises(SDK_ERRORS, match="busy" if ending else "before the reply was complete"):
        bridge().ask("hi", stream=True)


def test_a_stream_flows_chunk_by_chunk(bridge, upstream):
    gates = [threading.Event(), threading.Event()]
    upstream.says(["one ", gates[0], "two ", gates[1], "three"])
    pieces = filter(None, bridge({"use": "pii"}).pieces())
    for gate, word in zip(gates, ("one ", "two "), strict=True):
        assert next(pieces) == word
        gate.set()
    assert list(pieces) == ["three"]


def test_stages_and_hidden_turns_work_across(bridge, upstream, pair, stream):
    def sending(seen):
        return calling("send", saying="A falcon.", to=seen.placeholders[0])(seen)

    upstream.says(calling("delete"), sending, "Done.")
    stages = [{"use": "response_filter", "terms": ["falcon"]}, {"use": "budget", "tokens": 10**6}, {"use": "pii"}]
    gateway = bridge(NO_DELETE, {"use": "prompt", "system": "Be kind."}, *stages)
    ran, history = run_agent(gateway, "Write to ann@x.org", stream, lambda _, arguments: arguments["to"])
    assert (ran, history[1]["content"], history[2]["content"]) == (["send"], "A [REDACTED].", "ann@x.org")
    last = upstream.seen[-1]
    assert [line[2] for line in meaning(last.body) if line[0] == "call"] == ["delete", "send"]
    assert (last.system, "ann@" in last.text) == ("Be kind.", False)


def test_a_helper_and_the_cache_work_across(bridge, upstream, pair, stream):
    upstream.says(lambda seen: calling("read")(seen) if seen.tools else "read")
    gateway, tools = bridge({"use": "tool_selector"}, {"use": "cache"}), tools_in(pair[0], {"read": "a", "write": "b"})
    assert [names(gateway.ask("Go.", stream, tools=tools)) for _ in range(2)] == [["read"], ["read"]]
    asked = [set(), {"read"}, set()]
    assert [(seen.path, seen.tools) for seen in upstream.seen] == [(PATHS[pair[1]], each) for each in asked]


def test_an_alias_sets_and_drops_by_either_dialects_names(bridge, upstream):
    alias = {"set": {"chat_template_kwargs": {"a": 1}, "temperature": 0.5}, "drop": ["stream_options", "store"]}
    bridge({"use": "budget", "tokens": 10**6}, models={"m": alias}).ask("hi", stream=True)
    body = upstream.seen[0].body
    assert (body.items() >= alias["set"].items(), body.keys() & alias["drop"]) == (True, set())


def test_a_dialect_that_is_spoken_passes_byte_for_byte(serve, upstream, dialect):
    raw = json.dumps({"model": "m", "novel": 1.0, **body_in(dialect, [user("hi")])}, indent=3).encode()
    other = "chat" if dialect == "messages" else "messages"
    assert serve(main={"speaks": [other, dialect]}).http.post(PATHS[dialect], content=raw).status_code == 200
    assert upstream.seen[0].raw == raw
