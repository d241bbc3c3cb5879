"""What counts towards a trigger, and what `context_edit` takes out besides results."""

import json

import pytest

from handrail.testing import assistant, result, tool_use, user
from tests.support.context import HELPER, helper_calls, model_calls, working
from tests.support.media import DATA, IMAGES

STAGES = {
    "summarize": {"model": HELPER, "keep_messages": 2},
    "context_edit": {"keep_results": 1},
}


@pytest.mark.parametrize("use", STAGES)
@pytest.mark.parametrize(("screenshots", "sent"), [(4, 4), (6, 1)])
def test_images_count_towards_a_token_trigger(serve, upstream, dialect, use, screenshots, sent):
    upstream.says(working(0))
    uses = [tool_use("look") for _ in range(screenshots)]
    history = [message for each in uses for message in (assistant(None, each), result(each.id, [IMAGES[dialect]]))]
    serve({"use": use, **STAGES[use], "trigger": {"tokens": 5500}}).ask([user("Book it."), *history])
    assert model_calls(upstream)[0].text.count(DATA) == sent
    assert len(helper_calls(upstream)) == (use == "summarize" and sent == 1)


def test_clear_arguments_empties_only_the_calls_whose_results_are_cleared(serve, upstream, dialect, stream):
    old, kept = tool_use("write", text="old"), tool_use("plan", text="kept")
    new = old._replace(arguments='{"text": "new"}')  # Some servers repeat ids.
    history = [assistant(None, old, kept), result(old.id, "1"), result(kept.id, "2"), assistant(None, new)]
    options = {"trigger": {"messages": 2}, "keep_results": 1, "exclude_tools": ["plan"], "clear_arguments": True}
    serve({"use": "context_edit", **options}).ask([user("Go."), *history, result(new.id, "3")], stream)
    messages = upstream.seen[0].messages
    arguments = [json.loads(use.arguments) for message in messages for use in message.tool_calls]
    assert arguments == [{}, {"text": "kept"}, {"text": "new"}]
    assert [message.text for message in messages if message.role == "tool"] == ["[cleared]", "2", "3"]
