"""What a backup is sent of the first model's cache marks, and what an agent gets when no attempt is left."""

import pytest

from handrail.testing import failure, user
from handrail.testing.conversations import tools_in
from tests.support.context import HELPER, chat_history, model_calls

MARK = {"cache_control": {"type": "ephemeral"}}
RETRY = {"use": "retry", "attempts": 2, "backoff": 0, "end_with": "Try again later."}


@pytest.mark.parametrize("dialect", ["chat", "responses"], indirect=True)
@pytest.mark.parametrize(("backup_model", "marks"), [("gpt-4o", 0), ("anthropic/claude-haiku", 3)])
def test_cache_marks_go_only_to_a_backup_that_is_claude(serve, upstream, dialect, stream, backup_model, marks):
    upstream.says(failure(500), "ok")
    (tool,) = tools_in(dialect, {"tune": "Tunes."})
    tool.get("function", tool)["parameters"]["properties"] = {"cache_control": {"type": "string"}}
    gateway = serve({"use": "fallback", "models": [backup_model]})
    gateway.ask([user([{"type": "text", "text": "Hi.", **MARK}])], stream, tools=[tool | MARK], **MARK)
    first, second = (seen.text for seen in upstream.seen)
    assert (first.count("ephemeral"), second.count("ephemeral")) == (3, marks)
    assert '"cache_control": {"type": "string"}' in second


def test_end_with_stands_in_for_the_last_error(serve, upstream, dialect, stream):
    upstream.says(failure(503), failure(503), failure(400))
    gateway = serve(RETRY)
    assert (gateway.ask("Hi.", stream).content, len(upstream.seen)) == ("Try again later.", 2)
    assert gateway.post("Hi.", stream=stream).status_code == 400


def test_end_with_is_no_summary_and_no_embedding(serve, upstream):
    upstream.says(lambda seen: "ok" if seen.body["model"] == "m" else failure(503))
    gateway = serve(RETRY, {"use": "summarize", "model": HELPER, "trigger": {"messages": 3}, "keep_messages": 1})
    gateway.ask([*chat_history(4), user("And?")])
    assert "Try again later." not in model_calls(upstream)[0].text
    assert gateway.http.post("/v1/embeddings", json={"model": "e", "input": "a"}).status_code == 503
