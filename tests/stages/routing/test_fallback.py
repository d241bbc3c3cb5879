import json

import openai
import pytest

from handrail.testing import Say, assistant, failure, result, user
from handrail.testing.conversations import tool_call
from handrail.testing.replies import DONE, Raw, chunk, event, frame, whole
from handrail.testing.scripted import DROP, HANG
from tests.support.clients import SDK_ERRORS, every_dialect

pytestmark = pytest.mark.usefixtures("also_copied")

FALLBACK = {"use": "fallback", "models": ["spare"]}
ROLE = chunk({"role": "assistant", "content": ""})
OVERFLOW = b'{"error": {"message": "This model\'s maximum context length is 8 tokens."}}'
FAILURES = {
    **{str(status): failure(status) for status in (408, 429, 500, 503, 529)},
    "vLLM overflow": whole(OVERFLOW, 400),
    "OpenAI overflow": whole({"error": {"code": "context_length_exceeded"}}, 400),
    "llama.cpp overflow": whole({"error": {"type": "exceed_context_size_error"}}, 400),
    "no headers": Raw([], wait_before_headers=HANG),
    "silence": Raw([ROLE, HANG]),
    "only comments": Raw([b": ping\n\n", 0.05] * 200),
    "error event": Raw([ROLE, frame({"error": {"message": "overloaded"}})]),
    "error with status 200": whole({"error": {"message": "overloaded"}}),
    "dropped": Raw([ROLE, DROP]),
    "clean early end": Raw([ROLE]),
    "nothing but DONE": Raw([DONE]),
    "not JSON": Raw([b"data: <html>\n\n"]),
    "redirect": Raw([], 307, {"location": "/elsewhere"}),
}


@pytest.mark.parametrize("kind", FAILURES)
@pytest.mark.rotate("stream")
def test_the_backup_answers(serve, upstream, backup, with_backup, stream, kind):
    upstream.says(FAILURES[kind])
    gateway = serve(FALLBACK, main={"first_token_timeout" if stream else "timeout": "300ms"}, **with_backup)
    response = gateway.post("hi", stream=stream)
    assert (response.status_code, response.headers["x-handrail-upstream"]) == (200, "spare")
    assert response.text.count('"assistant"') == 1
    assert "error" not in response.text
    assert (len(upstream.seen), backup.seen[0].body["model"]) == (1, "m2")
    assert gateway.decided("fallback", "fallback") == 1


@every_dialect
def test_an_unreachable_upstream_falls_back(serve, with_backup, dead_url, stream):
    gateway = serve(FALLBACK, main={"url": dead_url}, **with_backup)
    assert gateway.ask("hi", stream).content == "from the backup"
    assert gateway.metric("upstream_attempts_total", upstream="main", outcome="connection") == 1


@every_dialect
def test_the_clients_own_mistake_does_not_fall_back_unless_listed(serve, upstream, backup, with_backup):
    upstream.says(failure(400), failure(401), failure(404), failure(500))
    assert serve(FALLBACK, **with_backup).post("hi").status_code == 400
    listing = serve({**FALLBACK, "errors": ["auth", 404]}, **with_backup)
    assert [listing.post("hi").status_code for _ in range(3)] == [200, 200, 500]


@pytest.mark.parametrize(
    "ending", [[DROP], [], [HANG], [frame({"error": {"message": "oops"}})], [b'data: {"choi']], ids=range(5)
)
def test_there_is_never_a_second_answer(serve, upstream, backup, with_backup, ending):
    upstream.says(Raw([ROLE, chunk({"content": "The total is"}), *ending]))
    gateway = serve(FALLBACK, {"use": "retry"}, main={"idle_timeout": "200ms"}, **with_backup)
    frames = [json.loads(each[6:]) for each in gateway.post("hi", stream=True).text.split("\n\n") if each]
    assert frames[1]["choices"][0]["delta"]["content"] == "The total is"
    assert [list(each) for each in frames[2:]] == [["error"]]
    assert (len(upstream.seen), len(backup.seen)) == (1, 0)
    with pytest.raises(openai.APIError):
        gateway.ask("hi", stream=True)


@pytest.mark.parametrize("backup_is_down", [True, False])
@every_dialect
def test_an_overflow_passes_word_for_word(serve, upstream, backup, with_backup, stream, backup_is_down):
    upstream.says(whole(OVERFLOW, 400))
    backup.stop() if backup_is_down else backup.says(failure(503))
    response = serve(FALLBACK, **with_backup).post("hi", stream=stream)
    assert (response.status_code, response.content) == (400, OVERFLOW)


def test_the_last_error_is_passed_on(serve, upstream, backup, with_backup):
    upstream.says(failure(402))
    backup.says(failure(500, "The backup's."))
    response = serve(FALLBACK, **with_backup).post("hi")
    assert (response.status_code, "The backup's." in response.text) == (500, True)


@every_dialect
def test_models_are_tried_in_order_until_one_answers(serve, upstream):
    upstream.says(failure(500), failure(404), "third")
    assert serve({"use": "fallback", "models": ["m", "b", "c", "d"]}).ask("hi").content == "third"
    assert [seen.body["model"] for seen in upstream.seen] == ["m", "b", "c"]


def test_the_backup_gets_nothing_that_was_meant_for_the_first(serve, upstream, backup, with_backup):
    with_backup["models"]["m"] = {"set": {"only_first": 1}, "drop": ["top_k"]}
    call = tool_call("1", "f", "{}")
    sealed = {
        **assistant(None, {**call, "extra_content": {"google": {"thought_signature": "SEALED"}}}),
        "reasoning_details": [{"type": "reasoning.encrypted", "data": "SEALED"}],
    }
    upstream.says(failure(503))
    serve(FALLBACK, **with_backup).ask([user("hi"), sealed, result("1", "x")], top_k=3)
    first, second = upstream.seen[0], backup.seen[0]
    assert (first.text.count("SEALED"), first.body["only_first"], first.headers["authorization"]) == (2, 1, "Bearer k")
    assert second.body["messages"][1]["tool_calls"] == [call]
    assert second.body["top_k"] == 3
    assert not [leak for leak in ("SEALED", "only_first") if leak in second.text]
    assert "authorization" not in second.headers


@pytest.mark.parametrize(("model", "asked", "status"), [("m", False, 503), ("m", True, 200), ("m2", False, 200)])
def test_embeddings_keep_their_model_unless_asked(serve, upstream, with_backup, model, asked, status):
    upstream.says(failure(503))
    gateway = serve({**FALLBACK, "embeddings": asked}, **with_backup)
    assert gateway.http.post("/v1/embeddings", json={"model": model, "input": "hi"}).status_code == status


def test_keep_alives_flow_during_a_silent_wait_and_fallback_is_still_possible(serve, upstream, with_backup):
    upstream.says(Raw([ROLE, HANG]))
    gateway = serve(FALLBACK, main={"first_token_timeout": "600ms"}, keep_alive="50ms", **with_backup)
    deltas = [each.choices[0].delta for each in gateway.chunks()]
    assert len({each.id for each in gateway.chunks()}) == 1
    assert deltas[0].model_dump(exclude_none=True) == {}
    assert [delta.role for delta in deltas if delta.role] == ["assistant"]
    assert gateway.ask("hi", stream=True).content == "from the backup"


@every_dialect
def test_an_error_after_keep_alives_is_still_an_error(serve, upstream):
    upstream.says(Raw([OVERFLOW], 400, {"content-type": "application/json"}, wait_before_headers=0.4))
    with pytest.raises(SDK_ERRORS, match="maximum context length is 8 tokens"):
        serve(keep_alive="20ms").ask("hi", stream=True)


def broken_off(ending, before_content):
    """A real stream of the request's dialect, cut just before or after its first text."""

    def reply(seen):
        steps = Say(["The total is", " 5"]).render(seen).steps
        first = next(index for index, step in enumerate(steps) if b"total" in step)
        error = event("error", error={"type": "overloaded_error", "message": "busy"})
        return Raw(
            [*steps[: first if before_content else first + 1], *(error if each == "error" else each for each in ending)]
        )

    return reply


ENDINGS = {"dropped": [DROP], "cut short": [], "silent": [HANG], "error event": ["error"]}


@every_dialect
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("keep_alive", ["20ms", "1m"])
def test_a_stream_that_fails_before_its_content_falls_back(serve, upstream, with_backup, ending, keep_alive):
    upstream.says(broken_off(ENDINGS[ending], before_content=True))
    gateway = serve(FALLBACK, main={"first_token_timeout": "200ms"}, keep_alive=keep_alive, **with_backup)
    assert gateway.ask("hi", stream=True).content == "from the backup"


@every_dialect
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_stream_that_fails_after_its_content_is_an_error(serve, upstream, backup, with_backup, ending):
    upstream.says(broken_off(ENDINGS[ending], before_content=False))
    with pytest.raises(SDK_ERRORS):
        serve(FALLBACK, main={"idle_timeout": "200ms"}, **with_backup).ask("hi", stream=True)
    assert not backup.seen
