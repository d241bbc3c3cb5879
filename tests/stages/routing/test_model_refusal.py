import pytest

from handrail.testing import Say, tool_use
from tests.support.endings import DECLINED, declining, filtered

STAGE = {"use": "model_refusal"}


@pytest.mark.parametrize("reply", [declining, filtered])
def test_a_refusal_is_an_error(serve, upstream, dialect, stream, reply):
    upstream.says(reply)
    response = serve(STAGE).post("Go.", stream=stream)
    assert (response.status_code, response.json()["error"]["code"]) == (403, "model_refusal")


def test_other_models_are_asked_in_turn(serve, upstream, dialect, stream):
    upstream.says(declining, filtered, "Here it is.")
    gateway = serve({**STAGE, "models": ["m", "second", "third", "fourth"]})
    assert gateway.ask("Go.", stream).content == "Here it is."
    assert [seen.body["model"] for seen in upstream.seen] == ["m", "second", "third"]
    assert gateway.decided("model_refusal", "refused") == 1


def test_end_gives_a_last_message(serve, upstream, dialect, stream):
    upstream.says(declining)
    gateway = serve({**STAGE, "action": "end", "message": "Ask a person."}, {"use": "pii", "apply_to": ["output"]})
    assert gateway.ask("Go.", stream).content == "Ask a person."


def test_words_and_arguments_are_no_refusal(serve, upstream, dialect, stream):
    upstream.says(Say(DECLINED, calls=[tool_use("note", refusal="content_filter")]))
    answer = serve(STAGE).ask("Go.", stream, metadata={"refusal": "yes"})
    assert (answer.content, len(answer.calls)) == (DECLINED, 1)


@pytest.mark.parametrize("speaks", ["chat", "responses", "messages"])
@pytest.mark.rotate("stream")
def test_a_translated_refusal_counts(serve, upstream, dialect, stream, speaks):
    upstream.says(declining)
    assert serve(STAGE, main={"speaks": [speaks]}).post("Go.", stream=stream).status_code == 403


def test_a_refusal_is_not_cached(serve, upstream):
    upstream.says(declining, "Here it is.")
    gateway = serve(STAGE, {"use": "cache"})
    assert gateway.post("Go.").status_code == 403
    assert gateway.ask("Go.").content == "Here it is."
