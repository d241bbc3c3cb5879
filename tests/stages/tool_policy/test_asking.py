"""`action: ask`, in each stage that has it."""

import pytest

from handrail import Ask, Stage
from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.testing import Gateway
from tests.support.clients import every_dialect
from tests.support.gateway import eventually
from tests.support.payments import APPROVAL, decide
from tests.support.tools import calling, names, run_agent

ASKS = {"use": "tool_rules", "rules": [{"tools": ["pay"], "action": "ask", "message": "It moves money."}]}


@every_dialect
def test_a_person_is_told_why_and_releases_the_call(payments, upstream, stream):
    desk = payments(ASKS)
    upstream.says(calling("pay", amount=5))
    asked = desk.background.submit(desk.gateway.ask, "Pay.", stream)
    eventually(desk.pending)
    (shown,) = desk.admin("approvals").json()["data"]
    assert (shown["stage"], shown["reason"], shown["arguments"]) == ("tool_rules", "It moves money.", {"amount": 5})
    decide(desk, "approve")
    assert asked.result(30).arguments == {"amount": 5}


def test_a_rejection_goes_to_the_model(payments):
    held = (desk := payments(ASKS)).hold()
    decide(desk, "reject", message="Not today.")
    assert held.message["content"] == "Result: The call was not run. A person rejected it. Not today."


def test_with_no_answer_the_call_is_rejected(payments):
    desk = payments(ASKS, approvals={"timeout": "50ms"})
    desk.model_calls("{}")
    assert "nobody approved it in time" in desk.gateway.ask("Pay.").content


def test_nobody_is_asked_about_a_call_that_a_later_stage_refuses(payments):
    desk = payments(ASKS, {"use": "tool_rules", "name": "later", "rules": [{"tools": ["pay"]}]})
    desk.model_calls("{}")
    assert "does not allow the tool 'pay'" in desk.gateway.ask("Pay.").content


def test_one_answer_settles_every_doubt_and_the_approval_stage(payments):
    desk = payments(ASKS, {"use": "tool_call_limit", "per_run": 0, "action": "ask"}, APPROVAL)
    held = desk.hold()
    (shown,) = desk.admin("approvals").json()["data"]
    assert shown["reason"].startswith("It moves money. Tool call limit reached")
    decide(desk, "approve")
    assert held.released == ['{"amount": 5}']


@pytest.mark.parametrize(("amount", "released"), [(7, True), (700, False)])
def test_an_edit_is_judged_again_and_not_asked_about_again(payments, amount, released):
    desk = payments({**ASKS, "rules": [{"when": "args.amount > 100"}, *ASKS["rules"]]})
    held = desk.hold()
    decide(desk, "edit", arguments={"amount": amount})
    assert bool(held.released) == released


@pytest.mark.parametrize(
    ("stage", "before"),
    [
        ({"use": "tool_call_limit", "per_run": 1}, "pay"),
        ({"use": "loop_guard", "repeats": 1}, "pay"),
        ({"use": "flow_guard", "after": ["fetch"], "tools": ["pay"]}, "fetch"),
    ],
)
def test_other_stages_can_ask(payments, upstream, stage, before):
    desk = payments({**stage, "action": "ask"})
    upstream.says(calling(before), calling("pay"), "Done.")
    agent = desk.background.submit(run_agent, desk.gateway)
    decide(desk, "approve")
    assert agent.result(30)[0] == [before, "pay"]


def test_in_shadow_nobody_is_asked(serve, upstream):
    gateway = serve({**ASKS, "mode": "shadow"})
    upstream.says(calling("pay"))
    assert names(gateway.ask("Pay.")) == ["pay"]


def test_a_stage_that_asks_without_saying_so_releases_nothing():
    class Doubter(Stage):
        async def wrap_tool_call(self, tool, proceed):
            return Ask("Is that wise?")

    with Gateway(stages=[Doubter]) as gateway:
        gateway.model.says(calling("pay"), lambda seen: seen.last)
        assert "there is no way to ask" in gateway.ask("Pay.").text


@pytest.mark.parametrize("stage", ["{use: tool_rules, default: ask}", "{use: loop_guard, action: ask}"])
def test_without_a_way_to_ask_the_policy_does_not_load(tmp_path, stage):
    (path := tmp_path / "policy.yaml").write_text(f"version: 1\nstages:\n  - {stage}\n")
    with pytest.raises(PolicyError, match=r":3: stages\[0\]: asks a person, and without an 'admin_key'"):
        Source(path).load()
