import json

import anthropic
import pytest

from handrail.testing import Say, failure, user
from handrail.testing.replies import Raw, event, whole

ANN = "ann@x.org"
PII = {"use": "pii"}
FILTER = {"use": "response_filter", "terms": ["falcon"]}
BLOB = "AAAA/4111111111111111+AAAA"
MARK = {"cache_control": {"type": "ephemeral"}}


def post(gateway, headers=None, **body):
    return gateway.http.post("/v1/messages", json={"model": "m", "messages": [user("hi")], **body}, headers=headers)


def create(gateway, messages, stream):
    options = {"model": "m", "max_tokens": 9, "messages": messages}
    if not stream:
        return gateway.anthropic.messages.create(**options)
    with gateway.anthropic.messages.stream(**options) as events:
        return events.get_final_message()


def test_a_value_is_masked_wherever_text_sits(serve, upstream):
    gateway, text = serve(PII), {"type": "text", "text": ANN, **MARK}
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BLOB}}
    blocks = [
        text,
        {"type": "tool_use", "id": "1", "name": "f", "input": {"id": ANN, ANN: [ANN]}},
        {"type": "tool_result", "tool_use_id": "4111111111111111", "content": [text, picture]},
        {"type": "tool_result", "content": [{"type": "search_result", "title": ANN, "content": [text]}]},
        {"type": "document", "source": {"type": "text", "data": ANN}, "context": ANN},
        {"type": "document", "source": {"type": "content", "content": [text]}},
        {"type": "text", "text": "see", "citations": [{"cited_text": ANN, "encrypted_index": BLOB}]},
        {"type": "thinking", "thinking": ANN, "signature": ""},
        {"type": "not_invented_yet", "novel": [ANN], "encrypted_content": BLOB},
    ]
    server = {"type": "url", "name": ANN, "authorization_token": "sk-" + "aB3" * 9}
    fields = [{"system": ANN}, {"system": [text]}, {"metadata": {"user_id": ANN}}, {"mcp_servers": [server]}]
    for each in [*fields, *({"messages": [user([block])]} for block in blocks)]:
        assert post(gateway, **each).status_code == 200
        (placeholder,) = set(upstream.seen[-1].placeholders)
        expected = json.dumps({"model": "m", "messages": [user("hi")], **each}).replace(ANN, placeholder)
        assert upstream.seen[-1].body == json.loads(expected)


@pytest.mark.parametrize(("place", "masked"), [("user", "b@x.org"), ("tool_results", "a@x.org")])
def test_results_and_words_in_one_message_are_told_apart(serve, upstream, place, masked):
    blocks = [{"type": "tool_result", "content": "a@x.org"}, {"type": "text", "text": "b@x.org"}]
    post(serve({**PII, "apply_to": [place]}), messages=[user(blocks)])
    assert (len(upstream.seen[0].placeholders), masked in upstream.seen[0].text) == (1, False)


@pytest.mark.parametrize(
    "stages", [[PII], [FILTER, {**PII, "apply_to": ["input", "output"]}]], ids=["restoring", "guarding"]
)
def test_a_turn_with_signed_thinking_goes_back_as_the_model_wrote_it(serve, upstream, stream, stages):
    def reply(seen):
        who = seen.placeholders[0]
        return Say(f"Mailing {who}", [("toolu_1", "send", json.dumps({"to": who}))], f"I will mail {who}", BLOB)

    upstream.says(reply)
    gateway = serve(*stages)
    content = [block.to_dict(exclude_none=True) for block in create(gateway, [user(ANN)], stream).content]
    assert (content[1]["text"], content[2]["input"]) == (f"Mailing {ANN}", {"to": ANN})
    redacted = {"type": "redacted_thinking", "data": BLOB}
    create(gateway, [user(ANN), {"role": "assistant", "content": [redacted, *content]}, user("next")], stream=False)
    written = json.loads(reply(upstream.seen[0]).render(upstream.seen[1]).steps[0])["content"]
    assert upstream.seen[1].body["messages"][1]["content"] == [redacted, *written]


@pytest.mark.parametrize(("signature", "kept"), [("signed", []), ("", ["a [REDACTED]"])])
def test_thinking_with_a_match_is_dropped_if_signed_and_redacted_if_not(serve, upstream, stream, signature, kept):
    upstream.says(Say("ok", [("1", "f", "{}")], ["a fal", 0.02, "con"], signature))
    content = create(serve(FILTER), [user("hi")], stream).content
    assert [block.thinking for block in content[:-2]] == kept
    assert (content[-2].text, content[-1].name) == ("ok", "f")
    with pytest.raises(anthropic.APIError, match="withheld"):
        create(serve({**FILTER, "action": "deny"}), [user("hi")], stream)


def test_signed_thinking_with_a_raw_value_is_dropped_on_its_way_out(serve, upstream):
    said = [{"type": "thinking", "thinking": ANN, "signature": "s"}, {"type": "text", "text": "ok"}]
    post(serve(PII), messages=[{"role": "assistant", "content": said}, user("hi")])
    assert upstream.seen[0].body["messages"][0]["content"] == said[1:]


def test_a_backup_is_sent_no_signed_thinking(serve, upstream, backup, with_backup):
    upstream.says(failure(529))
    thought, text = {"type": "thinking", "thinking": "hm", "signature": "s"}, {"type": "text", "text": "ok"}
    replies = [{"role": "assistant", "content": content} for content in ([thought], [thought, text])]
    post(serve({"use": "fallback", "models": ["spare"]}, **with_backup), messages=[*replies, user("hi")])
    assert backup.seen[0].body["messages"] == [{"role": "assistant", "content": [text]}, user("hi")]


def test_unknown_blocks_and_events_pass_and_are_guarded(serve, upstream):
    def delta(index, **fields):
        return event("content_block_delta", index=index, delta=fields)

    result = {"type": "web_search_tool_result", "content": [{"title": "falcon", "encrypted_content": "falcon+"}]}
    steps = [
        event("message_start", message={"id": "m", "content": []}),
        event("content_block_start", index=0, content_block={"type": "novel", "kept": 1, "note": {"deep": "falcon"}}),
        *(delta(0, type="novel_delta", words=piece) for piece in ("fal", "con fal")),
        0.02,
        event("content_block_stop", index=0),
        event("content_block_start", index=1, content_block=result),
        event("content_block_start", index=2, content_block={"type": "text", "text": "fal"}),
        delta(2, type="citations_delta", citation={"cited_text": "falcon"}),
        delta(2, type="text_delta", text="con"),
        event("novel_event", words="falcon"),
        event("message_delta", delta={"stop_reason": "stop_sequence", "stop_sequence": "falcon"}),
        event("message_stop"),
    ]
    upstream.says(Raw(steps))
    text = post(serve(FILTER), stream=True).text
    events = [json.loads(line[6:]) for line in text.split("\n") if line.startswith("data: ")]
    assert (text.count("falcon"), text.count("[REDACTED]"), text.count("event: ")) == (1, 7, len(events))
    assert "".join(each["delta"].get("words", "") for each in events if "delta" in each) == "[REDACTED] fal"
    assert events[1]["content_block"]["kept"] == 1


def test_counting_tokens_is_masked_and_is_no_model_call(serve, upstream):
    upstream.says(whole({"input_tokens": 9}))
    client = serve({"use": "model_call_limit", "per_session": 0}, PII).anthropic
    assert client.beta.messages.count_tokens(model="m", messages=[user(ANN)]).input_tokens == 9
    assert (upstream.seen[0].path, len(upstream.seen[0].placeholders)) == ("/v1/messages/count_tokens", 1)


@pytest.mark.parametrize("credential", [{"x-api-key": "k"}, {"authorization": "Bearer k"}])
def test_keys_and_headers(serve, upstream, credential):
    sent = {"anthropic-version": "2099-01-01", "anthropic-beta": "a,b", **credential}
    upstream.says(whole({"content": []}, headers={"request-id": "r", "anthropic-ratelimit-requests-limit": "5"}))
    for gateway in (
        serve(main={"api": "anthropic"}),
        serve(main={"api": "anthropic", "api_key": "own"}, keys=[{"name": "a", "key": "k"}]),
    ):
        del gateway.http.headers["authorization"]
        assert post(gateway, sent).headers["anthropic-ratelimit-requests-limit"] == "5"
    assert upstream.seen[0].headers.items() >= sent.items()
    assert (upstream.seen[1].headers["x-api-key"], "authorization" in upstream.seen[1].headers) == ("own", False)


def test_errors_have_anthropics_shape(serve, dead_url):
    gateway = serve({**PII, "action": "deny"}, main={"url": dead_url}, keys=[{"name": "a", "key": "k"}], max_body="1KB")
    replies = [
        post(gateway, messages=[]),
        post(gateway, {"authorization": "Bearer wrong"}),
        post(gateway, messages=[user(ANN)]),
        gateway.http.get("/v1/messages/batches"),
        post(gateway, system="x" * 2000),
        post(gateway),
    ]
    assert {reply.json()["type"] for reply in replies} == {"error"}
    assert [(reply.status_code, reply.json()["error"]["type"]) for reply in replies] == [
        (400, "invalid_request_error"),
        (401, "authentication_error"),
        (403, "policy_violation"),
        (404, "not_found_error"),
        (413, "request_too_large"),
        (502, "api_error"),
    ]


def test_media_inside_a_tool_result(serve, upstream):
    picture = {"type": "image", "source": {"type": "base64", "data": BLOB}, **MARK}
    readable = {"type": "document", "source": {"type": "text", "data": "words"}}
    post(serve({**PII, "media": "drop"}), messages=[user([{"type": "tool_result", "content": [picture, readable]}])])
    replaced, kept = upstream.seen[0].body["messages"][0]["content"][0]["content"]
    assert (replaced["type"], replaced["cache_control"], kept) == ("text", MARK["cache_control"], readable)


def test_a_thread_of_the_sdk_goes_on_with_its_whole_history(serve, upstream):
    upstream.says(lambda seen: f"Noted: {seen.placeholders[0]}")
    thread = serve({"use": "pii"}).anthropic.beta.messages.thread(model="m", max_tokens=10)
    replies = [thread.send(user(text)).content[0].text for text in ("I am ann@x.org", "Who am I?", "And now?")]
    assert replies == ["Noted: ann@x.org"] * 3
    assert [len(seen.body["messages"]) for seen in upstream.seen] == [1, 3, 5]
