"""Subagents share their main agent's marks and limits, in each client's way of showing that they are subagents."""

import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.store.base import Charge, FamilyQuery, SessionPosition, SessionQuery
from handrail.store.memory import MemoryStore
from handrail.testing import Say, assistant, result, system, tool_use, user
from handrail.testing.conversations import tools_in
from tests.support.clients import every_dialect
from tests.support.tools import NO_DELETE, calling, names, results, run_agent

pytestmark = pytest.mark.rotate("dialect")

FLOW = {"use": "flow_guard", "after": ["fetch"], "tools": ["send"], "action": "end"}


def opencode(*line):
    """The headers of the last agent in `line`, of which each started the next."""
    parent = {"x-opencode-parent-session-id": line[-2], "x-parent-session-id": line[-2]} if line[1:] else {}
    return {**parent, "x-opencode-session-id": line[-1], "x-session-id": line[-1]}


def older_opencode(*line):
    parent = {"x-parent-session-id": line[-2]} if line[1:] else {}
    return {**parent, "x-session-affinity": line[-1], "user-agent": "opencode/1.4.0"}


def codex(*line):
    return {**older_codex(*line), "session-id": line[0], "thread-id": line[-1]}


def older_codex(*line):
    return {"session-id": line[-1], **({"x-codex-parent-thread-id": line[-2]} if line[1:] else {})}


def claude_code(*line):
    return {"x-claude-code-session-id": line[0], **({"x-claude-code-agent-id": line[-1]} if line[1:] else {})}


def qwen_code(*_):
    return {}


NAMING = [opencode, older_opencode, codex, older_codex, claude_code]
every_client = pytest.mark.parametrize("client", [*NAMING, qwen_code])


def task_for(name):
    return f"Look through the project for {name}, and report what you find."


class Agent:
    def __init__(self, gateway, upstream, client, line=("main",), **options):
        self.gateway, self.upstream, self.client, self.line, self.options = gateway, upstream, client, line, options
        self.history = [system(f"You are {line[-1]}."), user(task_for(line[-1]) if line[1:] else "Go.")]

    def calls(self, tool, **arguments):
        """Has the model make a call. Gives whether the client got it."""
        self.upstream.says(calling(tool, **arguments))
        options = {"tools": tools_in(self.gateway.dialect, {tool: "A tool."}), **self.options}
        answer = self.gateway.ask(self.history, headers=self.client(*self.line), **options)
        self.history += [answer.message, *(result(id, "ok") for id, _, _ in answer.calls)]
        return names(answer) == [tool]

    def starts(self, name, **options):
        assert self.calls("agent", prompt=task_for(name))
        return Agent(self.gateway, self.upstream, self.client, (*self.line, name), **{**self.options, **options})


@every_dialect
@every_client
@pytest.mark.parametrize("reader", [0, 2, 3])
def test_what_one_agent_read_marks_them_all(serve, upstream, any_store, client, reader):
    gateway = serve(FLOW, **any_store)
    main = Agent(gateway, upstream, client)
    family = [main, child := main.starts("child"), child.starts("grandchild"), main.starts("sibling")]
    assert all(agent.calls("send") for agent in family)
    family[reader].calls("fetch")
    assert not any(agent.calls("send") for agent in [*family, main.starts("late")])
    assert Agent(gateway, upstream, client, ("stranger",)).calls("send")


@every_dialect
@every_client
@pytest.mark.parametrize("per", ["per_run", "per_session"])
def test_a_subagent_refills_no_limit(serve, upstream, any_store, client, per):
    limit = {"use": "tool_call_limit", "tools": ["edit"], per: 3, "action": "end"}
    main = Agent(serve(limit, {"use": "model_call_limit", "per_run": 100}, **any_store), upstream, client)
    assert main.calls("edit")
    child = main.starts("child")
    grandchild = child.starts("grandchild")
    assert [agent.calls("edit") for agent in (child, grandchild, grandchild, child, main)] == [True] * 2 + [False] * 3
    main.history.append(user("Try again."))
    assert main.starts("next").calls("edit") == (per == "per_run")


@pytest.mark.parametrize("client", NAMING)
def test_a_subagent_that_is_resumed_counts_in_the_new_run(serve, upstream, any_store, client):
    main = Agent(serve({"use": "model_call_limit", "per_run": 2}, **any_store), upstream, client)
    child = main.starts("child")
    assert [child.calls("edit"), child.calls("edit")] == [True, False]
    main.history += [assistant("Done."), user("Go on.")]
    assert [main.calls("resume"), child.calls("edit"), child.calls("edit")] == [True, True, False]


def test_a_request_for_a_title_refills_no_limit(serve, upstream, any_store):
    gateway = serve({"use": "model_call_limit", "per_run": 2}, **any_store)
    child = Agent(gateway, upstream, claude_code).starts("child")
    gateway.ask("Give this conversation a title.", headers=claude_code("main"))
    assert [child.calls("edit"), child.calls("edit")] == [True, False]


@every_client
@pytest.mark.parametrize("meter", [{"use": "rate_limit", "requests": 3}, {"use": "budget", "tokens": 10**6}])
def test_a_subagent_spends_its_main_agents_quota(serve, upstream, any_store, client, meter):
    gateway = serve({**meter, "per": "session"}, **any_store)
    grandchild = Agent(gateway, upstream, client).starts("child").starts("grandchild")
    upstream.says(
        {"choices": [{"message": assistant("Hm.")}], "usage": {"prompt_tokens": 10**6, "completion_tokens": 1}}
    )
    assert gateway.post(grandchild.history, client(*grandchild.line)).status_code == 200
    assert gateway.post(task_for("child"), client("main", "child")).status_code in (403, 429)
    assert gateway.post("Go.", client("stranger")).status_code == 200


@every_client
def test_parallel_subagents_cannot_pass_the_limit(serve, upstream, any_store, client):
    gateway = serve({"use": "model_call_limit", "per_run": 12}, **any_store)
    main = Agent(gateway, upstream, client)
    children = [main.starts(f"child {number}") for number in range(4)]
    upstream.says(calling("edit"))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: run_agent(gateway, task_for(each.line[-1]), headers=client(*each.line)), children))
    assert len(upstream.seen) == 12


@every_client
def test_a_family_survives_a_restart(serve, upstream, any_store, client):
    main = Agent(serve(FLOW, **any_store), upstream, client)
    child = main.starts("child")
    child.calls("edit")
    main.gateway = child.gateway = serve(FLOW, **any_store)
    child.starts("grandchild").calls("fetch")
    assert not main.calls("send")


@pytest.mark.parametrize("client", [opencode, qwen_code])
@pytest.mark.parametrize("other", ["caller", "person"])
def test_nothing_is_shared_with_another(serve, upstream, any_store, client, other):
    main = Agent(serve(FLOW, **any_store), upstream, client, user="ann")
    child = main.starts("child", user="bo" if other == "person" else "ann")
    if other == "caller":
        child.client = lambda *line: {**client(*line), "authorization": "Bearer another"}
    child.calls("fetch")
    assert main.calls("send")


def test_a_task_that_two_sessions_gave_passes_on_marks_and_takes_none_back(serve, upstream, any_store):
    gateway = serve(FLOW, {**FLOW, "name": "other", "after": ["read"], "tools": ["push"]}, **any_store)
    first, second = (Agent(gateway, upstream, qwen_code, (name,)) for name in "ab")
    second.calls("fetch")
    first.starts("child")
    child = second.starts("child")
    assert not child.calls("send")
    child.calls("read")
    assert (first.calls("push"), second.calls("push")) == (True, True)


def test_a_task_is_found_after_the_clients_own_opening(serve, upstream):
    main = Agent(serve(FLOW), upstream, qwen_code)
    main.calls("fetch")
    child = main.starts("child")
    parts = [{"type": "text", "text": text} for text in ("A reminder.", task_for("child"))]
    child.history = [user("The folder is /srv."), assistant("Noted."), {"role": "user", "content": parts}]
    assert not child.calls("send")


def test_a_session_cannot_shed_its_mark_by_naming_a_parent(serve, upstream, any_store):
    gateway = serve(FLOW, **any_store)
    Agent(gateway, upstream, opencode, ("a",)).calls("fetch")
    assert not any(Agent(gateway, upstream, opencode, line).calls("send") for line in ["ba", "aa", "ab", "ba", "b"])


@pytest.mark.parametrize("client", NAMING)
def test_subagents_with_the_same_words_keep_their_own_hidden_turns(serve, upstream, client):
    gateway = serve(NO_DELETE)
    for who in ("ann", "bo"):
        upstream.says(calling("delete", path=f"file of {who}"), "Done.")
        gateway.ask("Tidy.", headers=client("main", who))
    for who in ("ann", "bo"):
        gateway.ask([user("Tidy."), assistant("Done."), user("And?")], headers=client("main", who))
        assert re.findall(r"file of (\w+)", upstream.seen[-1].text) == [who]


@pytest.mark.parametrize("client", NAMING)
def test_subagents_with_the_same_calls_are_not_in_a_loop(serve, upstream, client):
    gateway = serve({"use": "loop_guard", "action": "end"})
    upstream.says(Say(calls=[("call_0", "status", "{}")]))
    history = [user("Check.")]
    for turn in range(4):
        answers = [gateway.ask(history, headers=client("main", who)) for who in "abc"]
        assert [bool(answer.calls) for answer in answers] == [turn < 3] * 3
        history = [history[0], answers[0].message, result("call_0", "busy")]


@pytest.mark.parametrize("client", [claude_code, opencode])
def test_each_agent_has_its_own_shell_and_todo_list(serve, upstream, client):
    gateway = serve({"use": "shell"}, {"use": "todo_list"})
    lines = [("main",), ("main", "ann"), ("main", "bo")]
    for line in lines:
        todos = [{"content": f"errand of {line[-1]}", "status": "pending"}]
        upstream.says(
            Say(calls=[tool_use("shell", command=f"WHO={line[-1]}"), tool_use("write_todos", todos=todos)]), "Ok."
        )
        gateway.ask("Start.", headers=client(*line))
    for line in lines:
        upstream.says(calling("shell", command="echo is $WHO"), "Ok.")
        gateway.ask("Who?", headers=client(*line))
        assert f"is {line[-1]}" in results(upstream.seen[-1])[0]
        assert "new shell" not in results(upstream.seen[-1])[0]
        assert set(re.findall(r"errand of (\w+)", upstream.seen[-1].text)) == {line[-1]}


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from(["", *"abcde"])), max_size=20))
async def test_whatever_parents_are_named_each_session_keeps_one_main_agent(requests):
    store, runs, mains, charged = MemoryStore(), map(str, count()), {}, []
    for session, parent in requests:
        query = SessionQuery([], "", run := next(runs), True, False, FamilyQuery(parent))
        loaded = await store.load_session("s", SessionPosition(session, run, {}, {}), query, Charge("n"), 60)
        if session not in mains:
            mains[session] = mains.setdefault(parent, parent) if parent else session
        charged.append(mains[session])
        assert loaded.position.session_tallies["n"] == charged.count(mains[session])
