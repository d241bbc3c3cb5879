"""Replies that are JSON, in a shape that no provider documents."""

import openai
import pytest

from handrail import jsonio
from handrail.api.filters.rewrite import Rewrite
from handrail.detect import terms
from handrail.detect.scanner import Scanner
from handrail.dialects import sse
from handrail.dialects.events import BrokenReply, Usage, is_last
from handrail.dialects.logprobs import tokens_of
from handrail.dialects.registry import BY_PATH, CHAT, MESSAGES
from handrail.testing.replies import ENVELOPE, Raw, frame, whole
from tests.support.clients import SDK_ERRORS, every_dialect

RESPONSES = BY_PATH["/v1/responses"]
SCANNER = Scanner(terms.rules_for(["falcon"], []))


def chat(message, **more):
    return {"choices": [{"message": message, **more}]}


def events_of(dialect, reply):
    """A list is a stream."""
    reader, batch = dialect.reader(), []
    if not isinstance(reply, list):
        return reader.whole(jsonio.dumps(reply))
    for data in reply:
        reader.frame(data if isinstance(data, bytes) else sse.frame(data), batch)
    return batch


def guarded(dialect, reply):
    batch = Rewrite(SCANNER, lambda *_: "X", forbids=bool)(events_of(dialect, reply))
    writer = dialect.writer("m")
    return [frame.data for frame in writer.frames(batch)] if type(reply) is list else jsonio.loads(writer.whole(batch))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"tool_calls": "rm"}, "'tool_calls' that is not a list of objects"),
        ({"tool_calls": [{"id": "1"}, None]}, "'tool_calls' that is not a list of objects"),
        ({"tool_calls": [{"function": [{"arguments": "falcon"}]}]}, "'function' is not an object"),
        ({"function_call": "rm"}, "'function_call' is not an object"),
    ],
)
def test_calls_that_cannot_be_read_break_the_reply(message, cause):
    for reply in (chat(message), [{"choices": [{"delta": message}]}]):
        with pytest.raises(BrokenReply, match=cause):
            events_of(CHAT, reply)


@pytest.mark.parametrize(("given", "counted"), [(7, 7), (-7, 0), (True, 0), (10**400, 10**13)], ids=range(4))
def test_usage_is_never_a_refund_and_never_too_large_to_price(given, counted):
    for dialect, name in ((CHAT, "completion_tokens"), (MESSAGES, "output_tokens"), (RESPONSES, "output_tokens")):
        events = events_of(dialect, {"usage": {name: given}})
        assert [event.tokens.output for event in events if type(event) is Usage] == [counted]


@pytest.mark.parametrize(
    ("dialect", "reply", "expected"),
    [
        (CHAT, chat({}, logprobs=[{"token": "falcon"}]), chat({}, logprobs=None)),
        (CHAT, chat({"thinking_blocks": [{"title": "falcon"}]}), chat({"thinking_blocks": None})),
        (RESPONSES, {"output": [{"logprobs": {"token": "falcon"}}]}, {"output": [{"logprobs": []}]}),
        (
            MESSAGES,
            {"content": [{"type": "thinking", "thinking": ["falcon"], "title": "falcon"}]},
            {"content": [{"type": "thinking", "thinking": ["X"], "title": "X"}]},
        ),
        (
            MESSAGES,
            [{"type": "message_delta", "delta": {"content": "falcon"}}],
            [{"type": "message_delta", "delta": {"content": "X"}}],
        ),
    ],
)
def test_text_in_an_unknown_place_of_a_known_structure_is_guarded(dialect, reply, expected):
    assert guarded(dialect, reply) == expected


def test_a_chosen_token_is_read_only_as_part_of_its_word():
    entries = [{"token": "cat", "top_logprobs": [{"token": "dog"}]}, {"token": "egory"}]
    assert tokens_of({"content": entries}) == ("category", "dog")


def test_a_reply_is_the_assistants_whatever_role_it_gives():
    assert CHAT.tools.said(chat({"role": ["user"], "content": "a"}), {}) == [{"role": "assistant", "content": "a"}]


def test_an_event_with_no_type_can_be_spliced():
    assert RESPONSES.tools.frame({"a": 1}) == MESSAGES.tools.frame({"a": 1}) == b'data: {"a":1}\n\n'


def test_a_turn_with_no_usage_can_be_spliced():
    delta, _ = MESSAGES.tools.splice().ending({"content": [], "usage": None})
    assert delta["usage"] == {"output_tokens": 0}


def test_a_response_with_no_output_can_be_stored_and_streamed():
    assert RESPONSES.repeats.with_new_ids({"status": "completed"})["output"] == []
    assert is_last(events_of(RESPONSES, RESPONSES.as_stream({}, {})))


def test_only_the_start_of_a_block_waits_for_its_text():
    stream = [{"type": "message_stop", "content_block": {"type": "text", "text": ""}}]
    assert guarded(MESSAGES, stream) == stream


def test_a_number_too_large_for_a_float_is_judged_as_one():
    whole = jsonio.loads(b'{"content": [{"type": "tool_use", "input": {"amount": -1e999, "to": "Infinity"}}]}')
    assert [call.arguments for call in MESSAGES.tools.calls_of(whole)] == ['{"amount":-1e999,"to":"Infinity"}']
    assert jsonio.dumps(["\ud83d", float("inf")]) == b'["\\ud83d",1e999]'


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ([{}, {}], [0, 1]),
        ([{"index": None}] * 2, [0, 1]),
        ([{"index": 0}] * 2, [0, 1]),
        ([{"index": 1}, {"index": 0}], [1, 0]),
    ],
    ids=["none", "null", "the same", "out of order"],
)
def test_the_choices_of_a_whole_reply_stay_apart_in_a_stream(serve, upstream, given, sent):
    choices = [
        {**index, "message": {"role": "assistant", "content": text}, "text": text, "finish_reason": "stop"}
        for index, text in zip(given, "ab", strict=True)
    ]
    upstream.says(whole({**ENVELOPE, "choices": choices}))
    gateway = serve()
    pieces = [(each.index, each.delta.content) for piece in gateway.chunks() for each in piece.choices]
    assert pieces == [(sent[0], "a"), (sent[0], None), (sent[1], "b"), (sent[1], None)]
    completion = gateway.sdk.completions.create(model="m", prompt="hi", stream=True)
    assert [(each.index, each.text) for piece in completion for each in piece.choices] == [
        (sent[0], "a"),
        (sent[1], "b"),
    ]


@every_dialect
def test_a_whole_error_with_status_200_is_raised_by_a_client_that_streams(serve, upstream):
    upstream.says(whole({"error": {"message": "Busy."}}))
    with pytest.raises(SDK_ERRORS, match="Busy"):
        list(serve().pieces())


def test_a_flat_error_that_opens_a_chat_stream_is_raised(serve, upstream):
    upstream.says(Raw([frame({"object": "error", "message": "Too hot.", "code": 400}), sse.DONE]))
    with pytest.raises(openai.BadRequestError, match="Too hot"):
        list(serve().chunks())


@every_dialect
def test_a_whole_reply_with_no_answer_is_a_failure(serve, upstream, stream):
    upstream.says(whole({"id": "1"}))
    reply = serve().post("hi", stream=stream)
    assert (reply.status_code, "no answer in it" in reply.text) == (502, True)
