import threading

import pytest

from handrail.testing import Say, tool_use, user
from tests.support.endings import pausing
from tests.support.gateway import eventually

STAGE = {"use": "resume_turn"}
SEARCH = [{"type": "web_search_20250305", "name": "web_search"}]
pytestmark = pytest.mark.parametrize("dialect", ["messages"], indirect=True)


def final_message(gateway, stream, text="News?"):
    options = {"model": "m", "max_tokens": 100, "messages": [user(text)], "tools": SEARCH}
    if not stream:
        return gateway.anthropic.messages.create(**options)
    with gateway.anthropic.messages.stream(**options) as events:
        return events.get_final_message()


def test_the_client_gets_the_whole_turn_as_one_reply(serve, upstream, dialect, stream):
    upstream.says(pausing("One. ", "a"), pausing("Two. ", "b"), Say("Three.", calls=[tool_use("save", n=1)]))
    message = final_message(serve(STAGE), stream)
    said = [getattr(block, "text", None) or block.input for block in message.content]
    assert said == ["One. ", {"query": "a"}, "Two. ", {"query": "b"}, "Three.", {"n": 1}]
    assert (message.stop_reason, message.usage.output_tokens) == ("tool_use", 15)
    _, resent = upstream.seen[-1].body["messages"]
    assert [block.get("text") or block["input"] for block in resent["content"]] == said[:4]


def test_what_is_sent_back_is_masked_again(serve, upstream, dialect, stream):
    upstream.says(lambda seen: pausing(f"Looking up {seen.placeholders[0]}")(seen), "Done.")
    message = final_message(serve(STAGE, {"use": "pii"}), stream, "Who is ann@example.org?")
    assert message.content[0].text == "Looking up ann@example.org"
    assert len(upstream.seen[1].placeholders) == 2 and "ann@" not in upstream.seen[1].text


def test_a_turn_that_never_ends_is_refused(serve, upstream, dialect, stream):
    upstream.says(pausing("More."))
    response = serve({**STAGE, "max_resumes": 2}).post("News?", stream=stream, tools=SEARCH)
    assert (response.status_code, len(upstream.seen)) == (403, 3) and "max_resumes (2)" in response.text


def test_shadow_only_counts(serve, upstream, dialect, stream):
    upstream.says(pausing("One."))
    gateway = serve({**STAGE, "mode": "shadow"})
    assert (final_message(gateway, stream).stop_reason, len(upstream.seen)) == ("pause_turn", 1)
    assert eventually(lambda: gateway.decided("resume_turn", "resume", "shadow")) == 1


def test_a_stream_that_cannot_pause_is_not_held(serve, upstream, dialect):
    upstream.says(Say(["First", gate := threading.Event(), " second"]))
    pieces = serve(STAGE).pieces()
    assert next(pieces) == "First"
    gate.set()
