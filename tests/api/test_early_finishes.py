"""Chat streams that go on after a `finish_reason`. Some servers put one on every chunk."""

import json
import threading

import pytest

from handrail.dialects import sse
from handrail.testing import user
from handrail.testing.conversations import tool_call
from handrail.testing.replies import DONE, Raw, chunk, event

ADDRESS = "ann@example.org"
TEXT = f"To {ADDRESS} now"
FILTER = {"use": "response_filter", "terms": [ADDRESS]}
PII = {"use": "pii", "apply_to": ["output"]}

guards = pytest.mark.parametrize("stages", [[FILTER], [PII], [FILTER, PII]], ids=["filter", "pii", "both"])


def joined(reply, field="content", index=0):
    """A text, as a client puts it together that reads on after a finish."""
    chunks = [json.loads(line[6:]) for line in reply.text.splitlines() if line.startswith("data: {")]
    assert not [each for each in chunks if "error" in each]
    deltas = [choice["delta"] for each in chunks for choice in each["choices"] if choice["index"] == index]
    return "".join(delta.get(field) or "" for delta in deltas)


def paced(frames):
    return Raw([step for each in frames for step in (each, 0.005)])


@guards
@pytest.mark.parametrize("field", ["content", "reasoning_content", "refusal"])
def test_a_match_is_found_wherever_a_finish_cuts_it(serve, upstream, stages, field):
    gateway = serve(*stages)
    upstream.says(Raw([chunk({field: TEXT}, "stop"), DONE]))
    expected = joined(gateway.post("hi", stream=True), field)
    assert ADDRESS not in expected and expected.endswith(" now")
    first, rest = {field: TEXT[:10]}, {field: TEXT[10:]}
    for frames in (
        [*(chunk({field: each}, "stop") for each in TEXT), DONE],
        [chunk(first, "stop"), chunk(rest, "stop")],
        [chunk(first), chunk({}, "stop"), chunk(rest), DONE],
        [chunk(first), chunk({}, "stop"), b": wait\n\n", chunk({}, "stop"), chunk(rest)],
    ):
        for reply in (paced(frames), Raw([b"".join(frames)])):
            upstream.says(reply)
            assert joined(gateway.post("hi", stream=True), field) == expected


@guards
def test_a_stream_with_no_match_keeps_its_bytes_and_flows(serve, upstream, stages):
    frames, gate = [chunk({"content": each}, "stop") for each in ("1, ", "2, ", "3!")], threading.Event()
    gateway = serve(*stages)
    upstream.says(paced([*frames, DONE]))
    assert gateway.post("hi", stream=True).content == b"".join([*frames, DONE])
    upstream.says(Raw([*frames[:2], gate, frames[2], DONE]))
    pieces = gateway.pieces()
    assert next(pieces) == "1, "
    gate.set()
    assert "".join(pieces) == "2, 3!"


def test_text_that_could_start_a_match_goes_out_before_the_last_finish(serve, upstream):
    upstream.says(paced([chunk({"content": "To an"}, "stop"), chunk({"content": "n@"}), chunk({}, "length"), DONE]))
    choices = [each.choices[0] for each in serve(FILTER).chunks()]
    assert "".join(each.delta.content or "" for each in choices) == "To ann@"
    assert choices[-1].finish_reason == "length"


def test_a_reply_is_ended_once(serve, upstream):
    upstream.says(paced([*(chunk({"content": each}, "stop") for each in TEXT), DONE]))
    assert joined(serve({**FILTER, "action": "end", "message": "No."}).post("hi", stream=True)) == "To \n\nNo."


def test_a_finish_that_comes_again_with_the_usage_does_not_repeat_the_message(serve, upstream):
    upstream.says(paced([chunk({"content": TEXT}), chunk({}, "stop"), chunk({"content": ""}, "stop"), DONE]))
    assert joined(serve({**FILTER, "action": "end", "message": "No."}).post("hi", stream=True)) == "To \n\nNo."


@pytest.mark.parametrize(
    "note",
    [{"annotations": [{"title": "A page"}]}, {"reasoning_details": [{"type": "reasoning.encrypted", "data": "abc"}]}],
    ids=["annotations", "signature"],
)
def test_a_note_after_the_finish_leaves_it_standing(serve, upstream, note):
    upstream.says(paced([chunk({"content": "To ann@"}), chunk({}, "length"), chunk(note), DONE]))
    choices = [each.choices[0] for each in serve(FILTER).chunks()]
    finish = [each.finish_reason for each in choices].index("length")
    assert "".join(each.delta.content or "" for each in choices[: finish + 1]) == "To ann@"

    call = {"tool_calls": [{"index": 0, **tool_call("1", "f", "{}")}]}
    upstream.says(paced([chunk({"content": TEXT}), chunk(call), chunk({}, "tool_calls"), chunk(note), DONE]))
    answer = serve({**FILTER, "action": "end"}).ask("hi", stream=True)
    assert (answer.calls, answer.finish) == ([], "stop")


def test_an_ended_reply_does_not_ask_for_calls_in_an_early_finish(serve, upstream):
    call = {"tool_calls": [{"index": 0, **tool_call("1", "f", "{}")}]}
    upstream.says(paced([chunk(call), chunk({}, "tool_calls"), chunk({"content": TEXT}), DONE]))
    answer = serve({**FILTER, "action": "end"}).ask("hi", stream=True)
    assert (answer.calls, answer.finish) == ([], "stop")


def test_placeholders_are_restored_in_text_and_calls(serve, upstream):
    def reply(seen):
        (placeholder,) = seen.placeholders
        deltas = [{"role": "assistant"}, *({"content": each} for each in placeholder)]
        deltas.append({"tool_calls": [{"index": 0, **tool_call("1", "f", "")}]})
        deltas += ({"tool_calls": [{"index": 0, "function": {"arguments": each}}]} for each in f'["{placeholder}"]')
        return paced([*(chunk(delta, "tool_calls") for delta in deltas), DONE])

    upstream.says(reply)
    answer = serve({"use": "pii"}).ask(ADDRESS, stream=True)
    assert (answer.content, answer.arguments) == (ADDRESS, [ADDRESS])


def test_second_copies_wait_for_the_last_finish(serve, upstream):
    frames = [
        chunk({"content": each}, "stop", logprobs={"content": [{"token": each}]}) for each in (TEXT[:9], TEXT[9:])
    ]
    upstream.says(paced([*frames, DONE]))
    reply = serve(FILTER).post("hi", stream=True)
    assert (joined(reply), "token" in reply.text) == ("To [REDACTED] now", False)


def test_every_chunk_of_several_choices_can_have_a_finish(serve, upstream):
    upstream.says(paced([*(chunk({"content": each}, "stop", index) for each in TEXT for index in (0, 1)), DONE]))
    reply = serve(FILTER).post("hi", stream=True, n=2)
    assert [joined(reply, index=index) for index in (0, 1)] == ["To [REDACTED] now"] * 2


@pytest.mark.parametrize("field", ["content", "refusal"])
def test_a_finish_does_not_hold_up_another_choice_and_then_stands(serve, upstream, field):
    gate = threading.Event()
    opening = [chunk({field: TEXT[:10]}, "stop"), chunk({"content": "1, "}, index=1)]
    upstream.says(Raw([*opening, gate, chunk({field: TEXT[10:]}, "stop"), DONE]))
    body = {"model": "m", "messages": [{"role": "user", "content": "hi"}], "stream": True, "n": 2}
    with serve(FILTER).http.stream("POST", "/v1/chat/completions", json=body) as reply:
        lines = reply.iter_lines()
        assert any("1, " in line for line in lines)
        gate.set()
        rest = "".join(lines)
    assert TEXT[10:] not in rest and "after it had finished" in rest


def test_a_messages_stream_that_goes_on_after_its_stop_reason_is_refused(serve, upstream):
    def block(index, text):
        start = event("content_block_start", index=index, content_block={"type": "text", "text": text})
        return start + event("content_block_stop", index=index)

    stop = event("message_delta", delta={"stop_reason": "end_turn"})
    upstream.says(paced([block(0, TEXT[:10]), stop, block(1, TEXT[10:]), event("message_stop")]))
    gateway = serve(FILTER)
    gateway.dialect = "messages"
    text = gateway.post("hi", stream=True).text
    assert TEXT[10:] not in text and "after it had finished" in text


def block_that_goes_on(api):
    first, rest = f'{{"to": "{ADDRESS[:4]}', f'{ADDRESS[4:]}"}}'
    if api == "messages":
        call = {"type": "tool_use", "id": "a", "name": "f", "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": each} for each in (first, rest)]
        return [
            {"type": "content_block_start", "index": 0, "content_block": call},
            {"type": "content_block_delta", "index": 0, "delta": deltas[0]},
            {"type": "content_block_stop", "index": 0},
            {"type": "content_block_delta", "index": 0, "delta": deltas[1]},
            {"type": "message_stop"},
        ]
    call, name = {"type": "function_call", "id": "a", "call_id": "c", "name": "f"}, "response.function_call_arguments"
    return [
        {"type": "response.output_item.added", "output_index": 0, "item": call},
        {"type": f"{name}.delta", "output_index": 0, "delta": first},
        {"type": f"{name}.done", "output_index": 0},
        {"type": f"{name}.delta", "output_index": 0, "delta": rest},
        {"type": "response.completed", "response": {"output": []}},
    ]


@pytest.mark.parametrize("api", ["messages", "responses"])
@pytest.mark.parametrize("stages", [[], [FILTER], [PII]], ids=["none", "filter", "pii"])
def test_more_of_a_closed_block_passes_no_guard(serve, upstream, api, stages):
    upstream.says(paced(map(sse.typed_frame, block_that_goes_on(api))))
    body = {"model": "m", "stream": True, "input" if api == "responses" else "messages": [user("hi")]}
    reply = serve(*stages).http.post(f"/v1/{api}", json=body)
    assert (ADDRESS[4:] in reply.text, "after it had finished" in reply.text) == (not stages, bool(stages))
