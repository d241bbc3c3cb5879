import pytest

from handrail.testing import failure
from tests.support.context import HELPER, helper_calls, model_calls, working
from tests.support.tools import run_agent

AMONG = {"gpt-4o": "Hard problems.", "gpt-4o-mini": "Small talk.", "gpt-4": "Old habits."}
STAGE = {"use": "route", "model": "usual", "choose": {"model": HELPER, "among": AMONG}}


def models(upstream):
    return [seen.body["model"] for seen in model_calls(upstream)]


def test_the_choice_holds_for_a_run_and_no_longer(serve, upstream, dialect, stream):
    upstream.says(working(2, lambda seen: "gpt-4o" if "Prove" in seen.last else "gpt-4o-mini"))
    gateway = serve(STAGE)
    _, history = run_agent(gateway, "Prove it.", stream)
    run_agent(gateway, "Thanks.", stream, history=history)
    assert models(upstream) == ["gpt-4o"] * 3 + ["gpt-4o-mini"]
    first, _ = helper_calls(upstream)
    assert "- gpt-4o-mini: Small talk." in first.system


@pytest.mark.parametrize(
    ("answer", "model"),
    [
        ("I would take **GPT-4o-mini**.", "gpt-4o-mini"),
        ("gpt-4.", "gpt-4"),
        ("gpt-4.1", "usual"),
        ("gpt-4o or gpt-4", "usual"),
        ("a-dearer-model", "usual"),
        (failure(500), "usual"),
    ],
)
def test_only_one_listed_name_is_a_choice(serve, upstream, answer, model):
    upstream.says(working(1, lambda _: answer))
    gateway = serve(STAGE)
    run_agent(gateway)
    assert (models(upstream), len(helper_calls(upstream))) == ([model] * 2, 1)
    assert gateway.decided("route", "helper_failed") == (model == "usual")


def test_the_helper_gets_masked_text_and_none_in_shadow(serve, upstream):
    upstream.says(working(0, lambda _: "gpt-4"))
    serve({**STAGE, "mode": "shadow"}).ask("Hello.")
    serve(STAGE, {"use": "pii"}).ask("Write to ann@example.org")
    (asked,) = helper_calls(upstream)
    assert asked.placeholders and "ann@" not in asked.text
    assert models(upstream) == ["m", "gpt-4"]
