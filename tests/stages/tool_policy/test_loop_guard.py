from itertools import count, cycle

import pytest

from handrail import ToolUse
from handrail.dialects.tools import WireCall
from handrail.testing import Say, assistant, result, tool_use, user
from tests.support.clients import every_dialect
from tests.support.tools import calling, run_agent

GUARD = {"use": "loop_guard"}


def looping(*calls, turns=12):
    """A model that makes these calls in turn until it is told of a loop."""
    script = iter([*(each for _, each in zip(range(turns), cycle(calls)))])

    def reply(seen):
        upcoming = None if "Loop detected" in seen.last else next(script, None)
        return Say(calls=[tool_use(*upcoming)]) if upcoming else "Stopping."

    return reply


@every_dialect
def test_the_same_call_with_the_same_result_is_stopped(serve, upstream, stream):
    upstream.says(looping(("status", '{"a": 1, "b": 2}'), ("status", '{"b":2,"a":1}')))
    ran, history = run_agent(serve(GUARD), stream=stream)
    assert (len(ran), history[-1]["content"]) == (3, "Stopping.")


def test_two_calls_that_alternate_are_stopped(serve, upstream, any_store):
    upstream.says(looping(("open", "{}"), ("close", "{}")))
    assert 6 <= len(run_agent(serve(GUARD, **any_store))[0]) <= 7


@every_dialect
def test_polling_whose_result_changes_goes_on(serve, upstream):
    upstream.says(looping(("status", "{}")))
    progress = count()
    assert len(run_agent(serve(GUARD), tool=lambda *_: f"{next(progress) // 2}%")[0]) == 12


def test_a_repeat_with_progress_between_goes_on(serve, upstream):
    upstream.says(looping(*(each for n in range(6) for each in (("test", "{}"), ("edit", f'{{"line": {n}}}')))))
    assert len(run_agent(serve(GUARD))[0]) == 12


@pytest.mark.parametrize("session", [None, "named"])
def test_trimming_does_not_hide_a_loop(serve, upstream, any_store, session):
    upstream.says(looping(("status", "{}")))
    assert len(run_agent(serve(GUARD, **any_store), keep=2, session=session)[0]) == 3


def test_a_loop_is_seen_when_the_provider_keeps_the_history(serve, upstream):
    upstream.says(looping(("status", "{}")))
    create, ran = serve(GUARD).sdk.responses.create, 0
    response = create(model="m", input="Go.")
    while not response.output_text:
        output = {"type": "function_call_output", "call_id": response.output[0].call_id, "output": "same"}
        response, ran = create(model="m", previous_response_id=response.id, input=[output]), ran + 1
    assert ran == 3


def test_excluded_tools_repeat_freely(serve, upstream):
    upstream.says(looping(("wait", "{}")))
    assert len(run_agent(serve({**GUARD, "exclude_tools": ["wait"]}))[0]) == 12


def test_a_new_run_starts_afresh(serve, upstream):
    upstream.says(calling("status"))
    gateway = serve({**GUARD, "repeats": 2, "action": "end"})
    ran, history = run_agent(gateway)
    assert (len(ran), len(run_agent(gateway, history=history)[0])) == (2, 2)
    assert history[-1]["content"].startswith("Loop detected")


@every_dialect
@pytest.mark.parametrize("layout", ["turns", "batch", "reversed", "one id", "unknown ids"])
def test_each_call_of_a_long_history_is_looked_at_a_few_times(serve, upstream, monkeypatch, layout):
    looks = count()
    monkeypatch.setattr(WireCall, "id", property(lambda call: (next(looks), call[0])[1]))
    calls = [ToolUse("same" if layout == "one id" else f"call_{n}", "status", "{}") for n in range(500)]
    results = [result(f"no_{call.id}" if layout == "unknown ids" else call.id, "busy") for call in calls]
    if layout == "turns":
        history = [each for call, said in zip(calls, results, strict=True) for each in (assistant(None, call), said)]
    else:
        history = [assistant(None, *calls), *(reversed(results) if layout == "reversed" else results)]
    upstream.says(looping(("status", "{}")))
    answer = serve(GUARD).ask([user("Go."), *history])
    assert bool(answer.calls) == (layout == "unknown ids")
    assert next(looks) < 20 * len(calls)
