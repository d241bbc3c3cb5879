"""Chat streams with a `message` beside each `delta`. Perplexity's holds all of the text so far."""

import re

import pytest

from handrail.api import Stage
from handrail.testing import Gateway
from handrail.testing.replies import DONE, Raw, chunk

FILTER = {"use": "response_filter", "terms": ["Project Falcon"]}


def repeating(text):
    pieces = [*re.findall(r".{1,4}", text), ""]
    frames = [
        chunk({"content": piece}, None if piece else "stop", message={"content": "".join(pieces[: at + 1])})
        for at, piece in enumerate(pieces)
    ]
    return Raw([*(step for each in frames for step in (each, 0.005)), DONE])


def text_of(chunks):
    return "".join(each.choices[0].delta.content or "" for each in chunks)


@pytest.mark.parametrize("text", ["It is Project Falcon now", "Project X is a Pro"])
def test_a_filter_reads_the_deltas_alone(serve, upstream, text):
    upstream.says(repeating(text))
    chunks = list(serve(FILTER).chunks())
    assert text_of(chunks) == text.replace("Project Falcon", "[REDACTED]")
    assert not any("Fal" in each.to_json() for each in chunks)


def test_placeholders_are_restored(serve, upstream):
    upstream.says(lambda seen: repeating(f"To {seen.placeholders[0]} now"))
    assert text_of(serve({"use": "pii"}).chunks("ann@example.org")) == "To ann@example.org now"


def test_a_message_with_no_deltas_is_still_the_text(serve, upstream):
    upstream.says(Raw([chunk({}, "stop", message={"content": "It is Project Falcon"}), DONE]))
    assert "It is [REDACTED]" in serve(FILTER).post("hi", stream=True).text


def test_a_text_that_a_stage_replaces_is_not_in_the_message():
    class Replacing(Stage):
        async def wrap_model_call(self, call, handler):
            return (await handler(call)).with_text("No.")

    with Gateway(stages=[Replacing]) as gateway:
        gateway.model.says(repeating("It is secret"))
        answer = gateway.ask("hi", stream=True)
    assert answer.text == "No." and "secret" not in answer.raw
