"""What holds for every cut of every conversation."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.testing import Gateway, assistant, result, system, tool_use, user
from handrail.testing.conversations import body_in
from tests.support.clients import DIALECTS
from tests.support.tiers import costly
from tests.support.tools import story

STAGES = {
    "trim": {"use": "trim", "keep_messages": 3},
    "recall": {"use": "trim", "keep_messages": 2, "recall": {"model": "e"}},
    "summarize": {"use": "summarize", "trigger": {"messages": 6}, "keep_messages": 3},
    "context_edit": {"use": "context_edit", "trigger": {"tokens": 60}, "keep_results": 1},
}
# Each run is a list of steps, and each step a number of parallel calls.
RUNS = st.lists(st.lists(st.integers(1, 3), max_size=4), min_size=1, max_size=5)


def conversation(runs, numbered):
    messages = [system("Rules.")]
    for number, run in enumerate(runs):
        messages += [assistant(f"Answer {number}.")] * bool(number) + [user(f"Task {number}.")]
        for step, width in enumerate(run):
            uses = [tool_use("read", at=[number, step, each]) for each in range(width)]
            uses = [use._replace(id=f"call_{at}") for at, use in enumerate(uses)] if numbered else uses
            messages += [assistant(None, *uses), *(result(use.id, f"Read {use.arguments}") for use in uses)]
    return messages


@pytest.fixture(scope="module", params=STAGES)
def gateway(request):
    with Gateway(stages=[STAGES[request.param]]) as running:
        yield running


@pytest.mark.parametrize("api", DIALECTS)
@costly(examples=60)
@given(RUNS, st.booleans())
def test_a_cut_keeps_the_prompt_the_tasks_the_pairs_and_the_end(gateway, api, runs, numbered):
    messages = conversation(runs, numbered)
    assert gateway.ask(messages, api=api).status == 200
    seen = gateway.model.seen.pop()
    texts, kinds = [each.text for each in seen.messages], [kind for kind, _ in story(seen)]
    assert (seen.system, texts[0], texts[-1]) == ("Rules.", "Task 0.", messages[-1]["content"])
    assert f"Task {len(runs) - 1}." in texts
    assert ("user", "user") not in pairwise(kinds)
    field = "input" if api == "responses" else "messages"
    assert seen.body[field][-1] == body_in(api, messages)[field][-1]
    gateway.ask(messages, api=api)
    assert gateway.model.seen.pop().raw == seen.raw
