import pytest

from handrail.testing import assistant, result, tool_use, user
from tests.support.tools import results, story

STAGE = {"use": "repair_history", "result": "Lost."}
A, B = tool_use("a"), tool_use("b")
BROKEN = {
    "no result": ([assistant(None, A), user("Stop.")], ["Lost."]),
    "the first of two": ([assistant("Both.", A, B), result(B.id, "2"), user("Stop.")], ["Lost.", "2"]),
    "at the end": ([assistant(None, A, B), result(A.id, "1")], ["1", "Lost."]),
    "a late result": ([assistant(None, A), user("Hurry."), result(A.id, "1")], ["1"]),
    "a repeated id": ([assistant(None, A), user("Again."), assistant(None, A), result(A.id, "1")], ["Lost.", "1"]),
    "no call": ([assistant("Hello."), result(A.id, "orphan")], []),
    "two results": ([assistant(None, A), result(A.id, "1"), result(A.id, "orphan")], ["1"]),
}


@pytest.mark.parametrize("case", BROKEN)
@pytest.mark.rotate("stream")
def test_each_call_is_followed_by_one_result(serve, upstream, dialect, stream, case):
    history, expected = BROKEN[case]
    gateway = serve(STAGE)
    assert gateway.ask([user("Go."), *history], stream).content == "ok"
    (seen,) = upstream.seen
    assert results(seen) == expected and "orphan" not in seen.text
    assert {("user", each["content"]) for each in history if each["role"] == "user"} <= set(story(seen))
    assert gateway.decided("repair_history", "repair") == 1


def test_a_sound_history_passes_byte_for_byte(serve, upstream, dialect):
    history = [user("Go."), assistant("Both.", A, B), result(B.id, "2"), result(A.id, "1"), user("Thanks.")]
    assert serve(STAGE).post(history).request.content == upstream.seen[0].raw


@pytest.mark.parametrize("dialect", ["chat", "responses"], indirect=True)
def test_arguments_that_were_cut_off_are_emptied(serve, upstream, dialect):
    cut, whole = tool_use("a", '{"path": "/et'), tool_use("b", n=1)
    serve(STAGE).ask([user("Go."), assistant(None, cut, whole), result(cut.id, "1"), result(whole.id, "2")])
    assert [use.arguments for use in upstream.seen[0].messages[1].tool_calls] == ["{}", '{"n": 1}']


@pytest.mark.parametrize("dialect", ["messages"], indirect=True)
def test_claude_gets_a_replys_results_in_one_message(serve, upstream, dialect):
    serve(STAGE).ask([user("Go."), assistant(None, A, B), result(B.id, "2")])
    blocks = upstream.seen[0].body["messages"][2]["content"]
    assert [(block["content"], block.get("is_error")) for block in blocks] == [("Lost.", True), ("2", None)]


@pytest.mark.parametrize("dialect", ["responses"], indirect=True)
def test_a_result_whose_call_is_at_the_provider_stays(serve, upstream, dialect):
    sent = serve(STAGE).post([result(A.id, "1")], previous_response_id="resp_1")
    assert upstream.seen[0].raw == sent.request.content


def test_chats_older_form_of_call_is_repaired_too(serve, upstream):
    serve(STAGE).ask([user("Go."), {"role": "assistant", "function_call": {"name": "a", "arguments": "{"}}])
    _, called, answered = upstream.seen[0].body["messages"]
    assert called["function_call"] == {"name": "a", "arguments": "{}"}
    assert answered == {"role": "function", "name": "a", "content": "Lost."}
