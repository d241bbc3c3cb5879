import json
import threading

import pytest

from handrail.testing import Say
from handrail.testing.conversations import tool_call
from handrail.testing.replies import DONE, ENVELOPE, Raw, chunk, frame, whole
from tests.support.clients import SDK_ERRORS, error_of, every_dialect

pytestmark = pytest.mark.usefixtures("also_copied")

FILTER = {"use": "response_filter", "terms": ["Project Falcon", "falcon", "猎鹰计划"], "patterns": [r"\bID-\d+\b"]}
EVERY_GUARD = [{"use": "model_call_limit", "per_run": 9}, FILTER, {"use": "pii", "apply_to": ["input", "output"]}]


def logprobs(*tokens, others=()):
    entries = [{"token": token, "logprob": -1, "bytes": list(token.encode())} for token in tokens]
    return {"content": [{**entry, "top_logprobs": [{"token": other} for other in others]} for entry in entries]}


def with_logprobs(tokens, others=()):
    def reply(seen):
        if seen.body.get("stream"):
            steps = [chunk({"content": each}, logprobs=logprobs(each, others=others), token_ids=[7]) for each in tokens]
            return Raw([*(step for each in steps for step in (each, 0.01)), chunk({}, "stop"), DONE])
        said = {"message": {"content": "".join(tokens)}, "logprobs": logprobs(*tokens, others=others), "token_ids": [7]}
        return whole({**ENVELOPE, "choices": [{"index": 0, **said, "finish_reason": "stop"}]})

    return reply


def choices_in(response):
    lines = [line.removeprefix("data: ") for line in response.text.split("\n") if "{" in line]
    return [choice for line in lines for choice in json.loads(line)["choices"]]


@every_dialect
def test_the_verdict_is_the_same_at_every_cut(serve, upstream):
    gateway = serve(FILTER)
    text = "PROJECT\nfalcon，即猎鹰\n计划 is ID-42, not ID-4x; ｆａｌ\u200bcon"
    expected = "[REDACTED]，即[REDACTED] is [REDACTED], not ID-4x; [REDACTED]"
    upstream.says(text)
    assert gateway.ask("hi").content == expected
    for cut in range(len(text)):
        upstream.says([text[:cut], 0.002, text[cut:]])
        assert gateway.ask("hi", stream=True).content == expected


def test_every_choice_text_and_route_is_filtered(serve, upstream, stream):
    gateway = serve({**FILTER, "replacement": 'a "bird"'})
    upstream.says(Say(["fal", "con"], [("c", "f", ['{"a": "fal', '\\u0063on"}'])], ["fal", "con"]))
    answers = gateway.ask_all("hi", stream, n=2)
    assert [(each.content, each.reasoning, each.arguments) for each in answers] == [
        ('a "bird"', 'a "bird"', {"a": 'a "bird"'})
    ] * 2
    completion = gateway.sdk.completions.create(model="m", prompt="hi", stream=stream)
    assert "".join(each.choices[0].text for each in (completion if stream else [completion])) == 'a "bird"'


def test_no_field_keeps_a_second_copy(serve, upstream, stream):
    message = {
        "content": [{"type": "text", "text": "falcon"}],
        "refusal": "falcon",
        "novel": {"deep": ["falcon"]},
        "annotations": [{"url_citation": {"title": "Falcon"}}],
        "audio": {"id": "a", "transcript": "falcon", "data": "U0VDUkVU"},
        "reasoning_details": [{"text": "fal"}, {"text": "con"}],
        "function_call": {"name": "f", "arguments": '"falcon"'},
        "tool_calls": [{"id": "1", "custom": {"name": "f", "input": "falcon"}}, tool_call("2", "f", {"id": "falcon"})],
    }
    choice = {"message": message, "stop_reason": "falcon", "prompt_logprobs": [424242], "finish_reason": "stop"}
    upstream.says(whole({**ENVELOPE, "prompt_text": "falcon", "prompt_token_ids": [424242], "choices": [choice]}))
    text = serve(FILTER).post("hi", stream=stream).text.lower()
    assert "[redacted]" in text
    assert not [copy for copy in ("falcon", '"fal"', "u0vdukvu", "424242") if copy in text]


@pytest.mark.parametrize(("tokens", "others"), [(["a ", "fal", "con", " b"], []), (["a ", "bird"], ["falcon"])])
def test_logprobs_that_give_a_match_away_are_dropped(serve, upstream, stream, tokens, others):
    upstream.says(with_logprobs(tokens, others))
    choices = choices_in(serve(FILTER).post("hi", stream=stream))
    assert choices
    assert not [choice for choice in choices if choice.get("logprobs") or choice.get("token_ids")]


def test_clean_logprobs_are_kept(serve, upstream, stream):
    upstream.says(with_logprobs(["a ", "fal", "l"]))
    choices = choices_in(serve(FILTER).post("hi", stream=stream))
    entries = [entry for choice in choices for entry in (choice.get("logprobs") or {}).get("content", ())]
    assert [entry["token"] for entry in entries] == ["a ", "fal", "l"]


@every_dialect
def test_deny(serve, upstream, stream):
    upstream.says(["It is fal", 0.05, "con."])
    gateway = serve({**FILTER, "action": "deny", "message": "Not that."})
    response = gateway.post("hi", stream=stream)
    assert "fal" not in response.text.replace("false", "")
    assert stream or response.status_code == 403
    with pytest.raises(SDK_ERRORS) as refusal:
        gateway.ask("hi", stream)
    expected = {"type": "policy_violation", "code": "response_filter", "message": "Not that."}
    assert error_of(refusal.value).items() >= expected.items()


@every_dialect
def test_buffer_sends_nothing_of_a_refused_reply(serve, upstream):
    upstream.says(["Clean words. ", 0.05, "falcon"])
    assert serve({**FILTER, "action": "deny", "buffer": True}).post("hi", stream=True).status_code == 403


@pytest.mark.parametrize(
    ("reply", "buffer", "expected"),
    [
        (Say("It is falcon, really."), False, "It is \n\nStopped."),
        (Say("It is falcon, really."), True, "Stopped."),
        (Say("falcon"), False, "Stopped."),
        (Say("Calling.", [("1", "f", "{}"), ("2", "g", '{"a": "falcon"}')]), False, "Calling.\n\nStopped."),
    ],
)
@every_dialect
def test_end_stops_the_agent_cleanly(serve, upstream, stream, reply, buffer, expected):
    upstream.says(reply)
    answer = serve({**FILTER, "action": "end", "message": "Stopped.", "buffer": buffer}).ask("hi", stream)
    assert (answer.content, answer.calls, answer.finish) == (expected, [], "stop")


@every_dialect
def test_end_is_named_in_a_header_and_leaves_clean_calls_alone(serve, upstream, stream):
    gateway = serve({**FILTER, "action": "end"})
    upstream.says("falcon", Say(None, [("1", "f", "{}")]))
    assert gateway.post("hi").headers["x-handrail-action"] == "end"
    assert gateway.ask("hi", stream).calls == [("1", "f", "{}")]


@pytest.mark.parametrize("action", ["redact", "deny", "end"])
@pytest.mark.parametrize("piece", ["Clean words, ", "没有空格的中文"])
@every_dialect
@pytest.mark.rotate("dialect")
def test_clean_text_keeps_flowing(serve, upstream, piece, action):
    """The upstream sends each chunk only once the client has the one before."""
    gates = [threading.Event() for _ in range(40)]
    upstream.says([step for gate in gates for step in (piece, gate)])
    received = ""
    stages = [{**stage, "action": action} if stage is FILTER else stage for stage in EVERY_GUARD]
    for each in serve(*stages).pieces():
        received += each
        for gate in gates[: len(received) // len(piece)]:
            gate.set()
    assert received == piece * 40


@every_dialect
def test_only_what_could_still_match_is_held(serve, upstream):
    gate = threading.Event()
    upstream.says(["About Project Fal", gate, "l."])
    pieces = filter(None, serve(FILTER).pieces())
    assert next(pieces) == "About "
    gate.set()
    assert next(pieces) == "Project Fall."


def test_calls_without_an_index_are_kept_apart(serve, upstream):
    calls = [tool_call("a", "f", '{"x": "fal'), tool_call("b", "g", '{"y": "con falcon"}')]
    upstream.says(Raw([*(chunk({"tool_calls": [call]}) for call in calls), chunk({}, "stop"), DONE]))
    choices = choices_in(serve(FILTER).post("hi", stream=True))
    sent = {call.get("id"): call for choice in choices for call in choice["delta"].get("tool_calls", ())}
    assert sent["b"]["function"]["arguments"] == '{"y": "con [REDACTED]"}'


def test_a_clean_reply_keeps_its_bytes(serve, upstream):
    steps = [
        b": hello\r\n\r\n",
        chunk({"content": "Hi, ", "new": 1}),
        frame({"choices": [], "x": 1}),
        chunk({}, "stop"),
    ]
    upstream.says(Raw([*steps, DONE]))
    assert serve(*EVERY_GUARD).post("hi", stream=True).content == b"".join([*steps, DONE])


def test_a_chunk_with_none_of_its_text_left_is_not_sent(serve, upstream):
    upstream.says(Say(["So ", "fal", "c", "on", "."]))
    reply = serve({"use": "response_filter", "terms": ["falcon"]}).post("hi", stream=True)
    assert reply.text.count("[REDACTED]") == 1
    assert '"delta":{"content":""}' not in reply.text


def test_nor_is_it_sent_once_a_keep_alive_has_named_the_stream(serve, upstream):
    upstream.says(Raw([0.3, *(chunk({"content": each}) for each in ["So ", "fal", "c", "on", "."]), DONE]))
    reply = serve({"use": "response_filter", "terms": ["falcon"]}, keep_alive="20ms").post("hi", stream=True)
    chunks = [json.loads(line[6:]) for line in reply.text.splitlines() if line.startswith("data: {")]
    deltas = [each["choices"][0]["delta"] for each in chunks]
    assert len({each["id"] for each in chunks} - {ENVELOPE["id"]}) == 1
    assert "".join(each.get("content", "") for each in deltas) == "So [REDACTED]."
    assert {"content": ""} not in deltas
