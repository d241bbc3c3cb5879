"""Replies that look like a success, and fields that a provider needs or must not get."""

import json

import pytest

from handrail.testing import Say, assistant, failure, tool_use, user
from handrail.testing.replies import ENVELOPE, Raw, chunk, event, frame, whole
from tests.support.clients import every_dialect
from tests.support.tools import NO_DELETE

FALLBACK = {"use": "fallback", "models": ["spare"]}
FILTER = {"use": "response_filter", "terms": ["falcon"]}
ERROR = frame({"error": {"message": "overloaded"}})
OPENINGS = {
    "Azure": ("chat", frame({"choices": [], "prompt_filter_results": [{"hate": {"severity": "falcon"}}]})),
    "OpenRouter": ("chat", frame({**ENVELOPE, "provider": "falcon", "choices": [{"delta": {"role": "assistant"}}]})),
    "Responses": ("responses", event("response.created", response={"id": "r", "output": [], "novel": "falcon"})),
    "Messages": ("messages", event("message_start", message={"content": [], "novel": "falcon"})),
}


def with_fields(say, old, new):
    def reply(seen):
        raw = say.render(seen)
        return Raw([step.replace(old, new) for step in raw.steps], 200, raw.headers)

    return reply


@pytest.mark.parametrize(("dialect", "opening"), OPENINGS.values(), ids=OPENINGS, indirect=["dialect"])
def test_metadata_is_no_content_and_is_filtered(serve, upstream, with_backup, dialect, opening):
    upstream.says(
        Raw([opening, ERROR]), lambda seen: Raw([opening, *Say("ok").render(seen).steps[1:]]), Raw([opening, ERROR])
    )
    gateway = serve(FILTER, FALLBACK, **with_backup)
    assert gateway.ask("hi", stream=True).content == "from the backup"
    assert "[REDACTED]" in gateway.post("hi", stream=True).text
    assert "falcon" not in serve(FILTER).post("hi", stream=True).text


@pytest.mark.parametrize("delta", [{"reasoning_content": "Hm."}, {"refusal": "No."}])
def test_reasoning_and_refusals_are_content(serve, upstream, backup, with_backup, delta):
    upstream.says(Raw([chunk(delta), ERROR]))
    assert "overloaded" in serve(FALLBACK, **with_backup).post("hi", stream=True).text
    assert not backup.seen


@pytest.mark.parametrize(
    ("choices", "falls_back"),
    [
        ([{"error": {"message": "busy", "code": 502}, "message": {"content": "A falcon"}}], True),
        ([{"message": {"content": ""}, "finish_reason": "error"}], True),
        ([], True),
        (None, True),
        ([{"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}], False),
        ([{"message": {"content": None}, "finish_reason": "content_filter"}], False),
        ([{"message": {"content": ""}, "finish_reason": "length"}], False),
    ],
)
@pytest.mark.rotate("stream")
def test_a_200_with_no_answer_is_a_failure(serve, upstream, backup, with_backup, stream, choices, falls_back):
    upstream.says(whole({**ENVELOPE, "choices": choices}))
    assert serve(FALLBACK, **with_backup).post("hi", stream=stream).status_code == 200
    assert bool(backup.seen) == falls_back
    alone = serve().post("hi", stream=stream)
    assert (alone.status_code, "falcon" in alone.text) == (502 if falls_back else 200, False)


@every_dialect
def test_a_200_with_other_json_falls_back(serve, upstream, backup, with_backup, stream):
    upstream.says(whole({"status": "ok"}))
    backup.says("From the backup.")
    assert serve(FALLBACK, **with_backup).ask("hi", stream).content == "From the backup."


@every_dialect
def test_an_empty_reply_is_not_cached(serve, upstream, stream):
    upstream.says(Say(reasoning="Hm."), "ok", "again")
    gateway = serve({"use": "cache"})
    assert [gateway.ask("hi", stream).content for _ in range(3)] == ["", "ok", "ok"]


@every_dialect
@pytest.mark.parametrize("is_stream", [True, False])
def test_a_mislabelled_reply_is_read_and_guarded(serve, upstream, is_stream):
    def reply(seen):
        seen.raw = json.dumps({**seen.body, "stream": is_stream}).encode()
        label = "application/json" if is_stream else "text/event-stream"
        return Raw([b"\n", 0.01, *Say("A falcon.").render(seen).steps], 200, {"content-type": label})

    upstream.says(reply)
    assert serve(FILTER).ask("hi", stream=True).content == "A [REDACTED]."


CONTAINER = b'"container": {"id": "box_1"}, "stop_reason": "tool_use"'
CALLER = b'"caller": {"type": "program", "caller_id": "p"}, "call_id"'


@pytest.mark.parametrize(
    ("dialect", "old", "new", "sent"),
    [
        ("chat", b'"role"', b'"reasoning_content": "", "role"', ['"reasoning_content": ""']),
        ("messages", b'"stop_reason": "tool_use"', CONTAINER, ['"container": "box_1"']),
        ("responses", b'"call_id"', CALLER, ['"caller_id": "p"'] * 2),
    ],
    indirect=["dialect"],
    ids=["reasoning_content", "container", "caller"],
)
def test_a_hidden_turn_sends_back_what_the_provider_needs(serve, upstream, dialect, stream, old, new, sent):
    say, gateway = Say(calls=[tool_use("delete")]), serve(NO_DELETE)
    for reply, count in ((with_fields(say, old, new), len(sent)), (say, 0)):
        upstream.says(reply, "ok")
        gateway.ask(f"Go, {count}.", stream)
        assert upstream.seen[-1].text.count(sent[0]) == count


@pytest.mark.parametrize(
    "stage",
    [
        {"use": "trim", "keep_messages": 2, "step": 1},
        {"use": "summarize", "keep_messages": 2, "trigger": {"messages": 3}, "model": "spare"},
    ],
)
def test_system_messages_stay_between_a_user_and_an_assistant(serve, upstream, with_backup, stage):
    sdk, history = serve(stage, **with_backup).anthropic, []
    for turn in range(7):
        history += [user(f"Ask {turn}."), *[{"role": "system", "content": f"Rule {turn}."}] * (turn % 3 != 2)]
        sdk.messages.create(model="m", max_tokens=9, messages=history)
        roles = "".join(each["role"][0] for each in upstream.seen[-1].body["messages"])
        assert roles.count("s") == (roles + "a").count("usa") == sum(each["role"] == "system" for each in history)
        history.append(assistant(f"Answer {turn}."))
    assert "Answer 1." not in upstream.seen[-1].text


@pytest.mark.parametrize(("wait", "calls"), [("0", 2), ("3600", 1)])
def test_a_helper_is_retried_unless_it_asks_for_a_long_wait(serve, backup, with_backup, wait, calls):
    backup.says(failure(429, headers={"retry-after": wait}), "A summary.")
    stages = [{"use": "summarize", "keep_messages": 1, "trigger": {"messages": 2}, "model": "spare"}]
    serve(*stages, {"use": "retry", "backoff": 0}, **with_backup).ask([user("a"), assistant("b")] * 3 + [user("c")])
    assert len(backup.seen) == calls


ADVISOR = {"type": "advisor_20260301", "name": "advisor"}


@pytest.mark.parametrize(
    ("dialect", "naming"),
    [
        ("chat", lambda model: {"models": [model]}),
        ("chat", lambda model: {"fallbacks": [{"m": [model]}]}),
        ("messages", lambda model: {"fallbacks": [{"model": model}]}),
        ("messages", lambda model: {"fallbacks": model}),
        ("messages", lambda model: {"tools": [{**ADVISOR, "model": model}]}),
        ("responses", lambda model: {"tools": [{"type": "image_generation", "model": model}]}),
    ],
    indirect=["dialect"],
)
def test_no_other_field_reaches_a_model_that_the_policy_denies(serve, upstream, dialect, naming):
    gateway = serve(unknown_models="deny", models={"m": {}, "small": {"model": "real-small"}})
    assert [gateway.post("hi", **naming(model)).status_code for model in ("dear", "small")] == [404, 200]
    (seen,) = upstream.seen
    assert seen.body.items() >= naming("real-small").items()


@every_dialect
def test_the_word_model_in_data_is_no_model(serve):
    tool = {"type": "custom", "name": "car", "input_schema": {"model": "T", "properties": {"models": {}}}}
    gateway = serve(unknown_models="deny", models={"m": {}})
    assert gateway.post("hi", tools=[tool], metadata={"model": "T"}).status_code == 200


def test_dropped_stream_options_stay_dropped_under_a_budget(serve, upstream):
    gateway = serve({"use": "budget", "tokens": 10**6}, models={"m": {"drop": ["stream_options"]}})
    gateway.ask("hi", stream=True, stream_options={"include_usage": True})
    assert "stream_options" not in upstream.seen[0].body
