"""`when`, `mode` and `on_error`, on every stage."""

import threading
from functools import partial
from pathlib import Path

import pytest

from handrail import Stage
from handrail.stages import STAGES
from handrail.stages.privacy.masking import PartMasker
from handrail.testing import Say, assistant, failure, result, user
from handrail.testing.conversations import tool_call, tools_in
from handrail.testing.replies import DONE, Raw, chunk, moderation
from tests.support.endings import declining
from tests.support.executors import SERVER
from tests.support.gateway import eventually
from tests.support.media import IMAGES

CALLS = Say(calls=[("call_2", "read", "{}")])
TOOLS = tools_in("chat", {"read": "Reads.", "write": "Writes."})
EARLIER = [assistant(None, tool_call("call_0", "list", "{}")), result("call_0", "a.txt")]
OPENING = [user([{"type": "text", "text": "Hello."}, IMAGES["chat"]]), result("call_lost", "gone")]
PROMPT = [*OPENING, *EARLIER, assistant(None, tool_call("call_1", "read", "{}")), result("call_1", "ann@x.org")]
# Each stage, with what makes it act on that prompt and the action that it then records.
ACTING = {
    "pii": ({"apply_to": ["input", "output"]}, Say("bo@y.org"), "pseudonymize"),
    "model_call_limit": ({"per_run": 0}, Say("hello"), "end"),
    "response_filter": ({"terms": ["falcon"], "action": "deny", "buffer": True}, Say("a falcon"), "deny"),
    "deny": ({}, Say("hello"), "deny"),
    "respond": ({"text": "canned"}, Say("hello"), "respond"),
    "fallback": ({"models": ["other"]}, failure(500), "fallback"),
    "retry": ({"backoff": 0}, failure(500), "retry"),
    "tool_rules": ({"default": "end"}, CALLS, "end"),
    "tool_args": ({"set": {"a": 1}}, CALLS, "rewrite"),
    "tool_call_limit": ({"per_run": 0, "action": "end"}, CALLS, "end"),
    "flow_guard": ({"after": ["read"], "tools": ["read"], "action": "end"}, CALLS, "end"),
    "provenance": ({"action": "end"}, Say(calls=[("call_2", "send", '{"to": "bo@y.org"}')]), "end"),
    "loop_guard": ({"repeats": 1, "action": "end"}, CALLS, "end"),
    "approval": ({"timeout": "10ms"}, CALLS, "ask"),
    "summarize": ({"trigger": {"messages": 1}, "keep_messages": 1}, Say("hello"), "summarize"),
    "context_edit": ({"trigger": {"messages": 1}, "keep_results": 0}, Say("hello"), "clear"),
    "trim": ({"keep_messages": 1, "step": 1, "recall": {"model": "e"}}, Say("hello"), "trim"),
    "tool_selector": ({}, Say("read"), "select"),
    "prompt": ({"system": "Be brief."}, Say("hello"), "prompt"),
    "route": ({"model": "other"}, Say("hello"), "route"),
    "validate": ({"response": {}, "attempts": 1}, Say("hello"), "deny"),
    "prompt_cache": ({}, Say("hello"), "key"),
    "cache": ({}, Say("hello"), "miss"),
    "tool_emulator": ({}, CALLS, "emulate"),
    "rate_limit": ({"requests": 0}, Say("hello"), "deny"),
    "budget": ({"tokens": 0}, Say("hello"), "deny"),
    "prompt_injection": ({"model": "spare", "apply_to": ["tool_results"], "action": "end"}, Say("hello"), "end"),
    "moderation": ({"model": "spare", "apply_to": ["tool_results"], "action": "end"}, Say("hello"), "end"),
    "judge": (
        {"model": "spare", "apply_to": ["tool_results"], "action": "end", "rubric": "Be kind."},
        Say("hello"),
        "end",
    ),
    "model_refusal": ({}, declining, "deny"),
    "tool_judge": ({"model": "spare", "action": "end"}, CALLS, "end"),
    "repair_history": ({}, Say("hello"), "repair"),
    "replace_media": ({}, Say("hello"), "drop_media"),
    "webhook": ({"events": ["request"]}, Say("hello"), "deny"),
}
HELPERS = {
    "prompt_injection": "unsafe",
    "judge": "unsafe",
    "tool_judge": "unsafe",
    "moderation": lambda seen: moderation(seen, lambda _: {"hate": 1}),
}
TOOLBOXES = [{"use": "shell"}, {"use": "todo_list"}, {"use": "mcp", "servers": {"a": {"command": SERVER}}}]
TOOLBOXES += [{"use": "tool_search"}, {"use": "file_search", "folder": str(Path(__file__).parent)}]
TESTED_APART = ("tool_retry", "resume_turn", *(stage["use"] for stage in TOOLBOXES))
UNEVALUABLE = "metadata.missing == 'x'"


class PlannedCrash(Exception):
    pass


@pytest.fixture
def serve(serve, with_backup):
    """A stage's own calls go to the backup, apart from the traffic."""
    return partial(serve, **with_backup)


@pytest.fixture(params=[use for use in STAGES if use not in TESTED_APART])
def acting(request, upstream, backup):
    options, reply, action = ACTING[request.param]
    upstream.says(reply)
    backup.says(HELPERS.get(request.param, {"action": "deny"}))
    return {"use": request.param, **options, **({"url": backup.url} if request.param == "webhook" else {})}, action


@pytest.fixture
def changes_nothing(serve, upstream, stream):
    def check(gateway):
        plain, guarded = (each.post(PROMPT, stream=stream, tools=TOOLS) for each in (serve(), gateway))
        assert (guarded.status_code, guarded.content) == (plain.status_code, plain.content)
        assert "x-handrail-action" not in guarded.headers
        return [seen.raw for seen in upstream.seen] == [upstream.seen[0].raw] * 2

    return check


def test_shadow_counts_the_decision_and_leaves_traffic_alone(serve, acting, changes_nothing):
    stage, action = acting
    gateway = serve({**stage, "mode": "shadow"})
    assert changes_nothing(gateway)
    assert eventually(lambda: gateway.decided(stage["use"], action, "shadow")) == 1


@pytest.mark.rotate("stream")
def test_when_decides_whether_a_stage_runs(serve, acting, changes_nothing, stream):
    stage, action = acting
    gateway = serve({**stage, "when": "headers['x-guard'] == 'on'"})
    assert changes_nothing(gateway)
    gateway.post(PROMPT, {"x-guard": "on"}, stream=stream, tools=TOOLS)
    assert gateway.decided(stage["use"], action) == 1


def test_a_condition_that_cannot_be_evaluated_fails_closed(serve, upstream, acting):
    response = serve({**acting[0], "when": UNEVALUABLE}).post(PROMPT)
    assert (response.status_code, response.json()["error"]["code"]) == (503, acting[0]["use"])
    assert not upstream.seen or STAGES[acting[0]["use"]].wrap_tool_call is not Stage.wrap_tool_call


@pytest.mark.parametrize("leniency", [{"on_error": "allow"}, {"mode": "shadow"}], ids=["allow", "shadow"])
@pytest.mark.rotate("stream")
def test_a_stage_that_may_fail_is_left_out(serve, acting, changes_nothing, leniency):
    gateway = serve({**acting[0], "when": UNEVALUABLE, **leniency})
    assert changes_nothing(gateway)
    assert gateway.metric("decisions_total", action="error") == 1


@pytest.mark.parametrize("stage", TOOLBOXES, ids=lambda stage: stage["use"])
@pytest.mark.rotate("stream")
def test_tools_are_not_offered_in_shadow_or_unless_the_condition_holds(serve, changes_nothing, upstream, stage):
    shadow = serve({**stage, "mode": "shadow"})
    assert changes_nothing(shadow) and shadow.decided(stage["use"], "offer", "shadow") == 1
    upstream.seen.clear()
    gateway = serve({**stage, "when": "metadata.tools == 'on'", "on_error": "allow"})
    assert changes_nothing(gateway)
    gateway.post(PROMPT, metadata={"tools": "on"}, tools=TOOLS)
    assert upstream.seen[-1].tools - {"read", "write"}
    assert serve({**stage, "when": UNEVALUABLE}).post(PROMPT).status_code == 503


def test_shadow_holds_nothing_back(serve, upstream):
    gate = threading.Event()
    upstream.says(Raw([chunk({"content": "fal"}), gate, chunk({"content": "con"}, "stop"), DONE]))
    chunks = serve({"use": "response_filter", "terms": ["falcon"], "buffer": True, "mode": "shadow"}).chunks()
    assert next(chunks).choices[0].delta.content == "fal"
    gate.set()
    assert next(chunks).choices[0].delta.content == "con"


@pytest.fixture
def crashing(monkeypatch):
    class Crashing(Stage, use="crashing"):
        at: str

        async def wrap_model_call(self, call, proceed):
            if self.at == "before":
                raise PlannedCrash(PROMPT)
            reply = await proceed(call)
            if self.at == "after":
                raise PlannedCrash(PROMPT)
            return reply.through(crash)

    def crash(_):
        raise PlannedCrash(PROMPT)

    monkeypatch.setitem(STAGES, "crashing", Crashing)


@pytest.mark.parametrize("at", ["before", "after", "in the reply"])
def test_a_crash_fails_closed_and_allow_calls_the_model_once(serve, upstream, crashing, at, stream, caplog):
    stage = {"use": "crashing", "at": at}
    assert serve({**stage, "on_error": "allow"}).ask("hi", stream).content == "ok"
    assert len(upstream.seen) == 1
    response = serve(stage).post("hi", stream=stream)
    assert response.status_code == 503
    assert "ann@x.org" not in response.text + str([vars(record) for record in caplog.records])


def test_allow_does_not_swallow_an_inner_stages_error(serve, upstream, crashing):
    outer = {"use": "crashing", "at": "after", "on_error": "allow"}
    assert serve(outer, {"use": "crashing", "at": "before"}).post("hi").status_code == 503
    assert serve(outer, {"use": "pii", "action": "deny"}).post(PROMPT).status_code == 403
    assert not upstream.seen


def test_each_message_is_scanned_once(serve, monkeypatch):
    scanned, work = [], PartMasker.work
    monkeypatch.setattr(
        PartMasker, "work", lambda self, slots, part, *rest: scanned.append(part) or work(self, slots, part, *rest)
    )
    gateway, history = serve({"use": "pii"}), []
    for turn in range(20):
        history += [assistant(f"reply {turn}"), user(f"user{turn}@x.org at 1735142400")]
        gateway.post(history)
    assert len(scanned) == len(history)
