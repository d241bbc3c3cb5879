import json

from handrail.testing import assistant, result, tool_use, user
from tests.support.clients import every_dialect
from tests.support.context import TASK, agent_history, cuts_among, steps, working
from tests.support.tools import results, run_agent

EDIT = {"use": "context_edit", "trigger": {"tokens": 300}, "keep_results": 2}


@every_dialect
def test_old_results_become_a_placeholder(serve, upstream, stream):
    gateway = serve({**EDIT, "placeholder": "（已清除）"})
    gateway.ask(agent_history(6, size=300), stream)
    assert [text[:8] for text in results(upstream.seen[0])] == [*["（已清除）"] * 4, "<page 4>", "<page 5>"]
    assert gateway.decided("context_edit", "clear") == 1


def test_a_huge_result_is_cleared_as_soon_as_it_is_old(serve, upstream):
    serve({**EDIT, "keep_results": 1}).ask([*agent_history(1), *steps(1, 1, size=900), *steps(1, 2)])
    assert results(upstream.seen[0])[:2] == ["[cleared]"] * 2


def test_below_the_trigger_the_body_passes_as_it_came(serve, upstream):
    body = json.dumps({"model": "m", "messages": agent_history(5)}, indent=1).encode()
    serve(EDIT).http.post("/v1/chat/completions", content=body)
    assert upstream.seen[0].raw == body


@every_dialect
def test_it_cuts_in_steps(serve, upstream):
    upstream.says(working(60))
    run_agent(serve({**EDIT, "trigger": {"tokens": 4000}}), TASK, tool=lambda *_: "word " * 200)
    assert 2 <= cuts_among(upstream.seen) <= 5
    assert max(seen.text.count("word") for seen in upstream.seen) < 4000
    assert all("[cleared]" not in results(seen)[-2:] for seen in upstream.seen)


@every_dialect
def test_excluded_tools_and_unread_results_stay(serve, upstream):
    plan, batch = tool_use("Write_Todos"), [tool_use("read") for _ in range(3)]
    history = [user(TASK), assistant(None, plan), result(plan.id, "the plan"), *steps(1, size=400)]
    history += [assistant(None, *batch), *(result(use.id, "unread") for use in batch)]
    serve({**EDIT, "keep_results": 0, "exclude_tools": ["write_*"]}).ask(history)
    assert results(upstream.seen[0]) == ["the plan", "[cleared]", *["unread"] * 3]


def test_one_anthropic_message_keeps_its_other_results_and_its_users_words(serve, upstream):
    uses = [{"type": "tool_use", "id": f"t{number}", "name": "read", "input": {}} for number in range(3)]
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    given = [
        {"type": "tool_result", "tool_use_id": "t0", "content": [{"type": "text", "text": "x " * 900}, image]},
        {"type": "tool_result", "tool_use_id": "t1", "content": "failed", "is_error": True},
        {"type": "tool_result", "tool_use_id": "t2", "content": "kept"},
        {"type": "text", "text": "Hurry up."},
    ]
    messages = [user(TASK), assistant(uses), user(given), assistant("Read."), user("Thanks.")]
    serve({**EDIT, "keep_results": 1}).anthropic.messages.create(model="m", max_tokens=9, messages=messages)
    cleared = [{**each, "content": "[cleared]"} for each in given[:2]]
    assert upstream.seen[0].body["messages"] == [*messages[:2], user([*cleared, *given[2:]]), *messages[3:]]


def test_each_kind_of_responses_output_keeps_its_shape(serve, upstream):
    outcome = {"outcome": {"type": "exit", "exit_code": 1}}
    items = [
        user(TASK),
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "a", "output": [{"stdout": "x", "stderr": "y", **outcome}]},
        {"type": "computer_call", "call_id": "b", "action": {"type": "screenshot"}},
        {"type": "computer_call_output", "call_id": "b", "output": {"type": "computer_screenshot", "image_url": "u"}},
        assistant("Seen."),
        user("Thanks."),
    ]
    serve({**EDIT, "trigger": {"messages": 1}, "keep_results": 0}).sdk.responses.create(model="m", input=items)
    sent = upstream.seen[0].body["input"]
    assert sent[2]["output"] == [{"stdout": "[cleared]", "stderr": "", **outcome}]
    assert sent[4]["output"]["image_url"].startswith("data:image/gif")
