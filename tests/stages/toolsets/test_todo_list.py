import pytest

from handrail.testing import Gateway, Say, system, tool_use, user
from tests.support.clients import every_dialect
from tests.support.context import HELPER, model_calls
from tests.support.executors import run
from tests.support.tools import run_agent

TODOS = {"use": "todo_list"}
PLAN = [{"content": "读代码", "status": "completed"}, {"content": "Fix the bug", "status": "in_progress"}]


def writing(todos):
    return Say(calls=[tool_use("write_todos", todos=todos)])


@every_dialect
def test_the_tool_and_its_guidance_are_given_whatever_replaces_the_prompt(serve, upstream, stream):
    upstream.says(writing(PLAN), "Done.")
    answer = serve(TODOS, {"use": "prompt", "system": "Ours.", "position": "replace"}).ask(
        [system("Own."), user("Go.")], stream
    )
    first, second = upstream.seen
    assert (answer.content, answer.calls, first.tools) == ("Done.", [], {"write_todos"})
    assert first.system == second.system and first.system.startswith("Ours.\n\nFor work of three or more steps")
    assert second.last == "The to-do list is saved: 1 of 2 completed."


@every_dialect
def test_the_list_survives_summaries_and_the_prompt_changes_only_at_a_cut(serve, upstream, any_store):
    newer = [{**each, "status": "completed"} for each in PLAN]
    script = [writing(PLAN), *[None] * 15, writing(newer), *[None] * 15, "Done."]
    upstream.says(
        lambda seen: "A summary." if seen.body["model"] == HELPER else script.pop(0) or Say(calls=[tool_use("read")])
    )
    summarize = {"use": "summarize", "model": HELPER, "trigger": {"messages": 16}, "keep_messages": 4}
    run_agent(serve(TODOS, summarize, **any_store))
    calls = model_calls(upstream)
    assert all("Fix the bug" in seen.text for seen in calls[1:])
    reminders = list(dict.fromkeys(seen.system.partition("conversation:\n")[2] for seen in calls))
    assert reminders == [
        "",
        "- [completed] 读代码\n- [in_progress] Fix the bug",
        "- [completed] 读代码\n- [completed] Fix the bug",
    ]


def test_the_list_is_per_session_and_survives_a_client_that_forgets(serve, upstream, on_redis, redis_server):
    one, other = (serve(TODOS, admin_key="k", **on_redis) for _ in range(2))
    run(one, upstream, "write_todos", todos=PLAN[:1])
    run(one, upstream, "write_todos", todos=PLAN)
    for session in ("s", "another"):
        other.ask("Where were we?", session=session)
    assert ["Fix the bug" in seen.system for seen in upstream.seen[-2:]] == [True, False]
    assert [(each["session"], each["todos"]) for each in other.http.get("/admin/todos").json()["data"]] == [("s", PLAN)]
    assert b"Fix the bug" not in redis_server.everything()


@pytest.mark.parametrize(
    "todos",
    [
        None,
        "a",
        ["a"],
        [{"content": "a"}],
        [{"content": "a", "status": ["done"]}],
        PLAN * 51,
        [{**PLAN[0], "content": "a" * 501}],
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_bad_list_is_explained_and_the_last_one_stays(serve, upstream, todos):
    gateway = serve(TODOS)
    run(gateway, upstream, "write_todos", todos=PLAN)
    assert "'todos' must be a list" in run(gateway, upstream, "write_todos", todos=todos)
    assert "Fix the bug" in upstream.seen[-1].system


def test_values_in_the_list_stay_masked_and_a_clients_own_tool_keeps_its_name():
    with Gateway(stages=[TODOS, {"use": "pii"}]) as gateway:
        options = {"tools": {"write_todos": "The client's."}, "headers": {"x-session-id": "s"}}
        todo = {"status": "pending"}
        gateway.model.says(
            lambda seen: Say(
                calls=[tool_use("handrail__write_todos", todos=[{**todo, "content": seen.placeholders[0]}])]
            ),
            "ok",
        )
        gateway.ask("Mail ann@x.org", **options)
        gateway.ask("And?", **options)
        seen = gateway.model.seen[-1]
        assert ("with handrail__write_todos" in seen.system, "[pending] [EMAIL_ADDRESS" in seen.system) == (True, True)


def test_bulky_hidden_turns_do_not_push_the_list_out(serve, upstream, monkeypatch):
    monkeypatch.setattr("handrail.sessions.notes.MAX_BYTES", 5000)
    gateway = serve(TODOS)
    run(gateway, upstream, "write_todos", todos=PLAN)
    for turn in range(5):
        upstream.says(writing("x" * 2000), f"Done {turn}.")
        gateway.ask(f"Turn {turn}.", session="s")
    assert "Fix the bug" in upstream.seen[-1].system
