"""What a user's class may be called, and may do with `proceed`."""

from dataclasses import fields

import pytest
from pydantic import BaseModel

from handrail import Stage
from handrail.api.spec import StageSpec
from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.testing import failure
from tests.support.tools import calling

OPTIONS = ["name", "mode", "on_error", "when", "message"]
METHODS = ["wrap_model_call", "wrap_tool_call", "prepare", "ask", "decide"]
TEMPTING = [
    *("covers", "failed", "refuse", "withhold", "reply_to", "decide_on", "plans", "check_machine", "models_named"),
    *("spec", "applies_to", "tool_used", "adjust", "offers", "run", "mask_texts", "ask", "decide"),
    *(each.name for each in fields(StageSpec)),
]
GUARD = """
from handrail import Deny, Skip, Stage

class Guard(Stage):
    async def wrap_model_call(self, call, proceed):
        if call.user_text == "crash":
            raise type("PlannedCrash", (Exception,), {})
        return Deny("No.") if call.user_text == "bad" else await proceed(call)

    async def wrap_tool_call(self, tool, proceed):
        return Skip("No.")
"""
FAN_OUT = """
import asyncio
from handrail import Message, wrap_model_call

@wrap_model_call
async def four(call, proceed):
    async def ask(number):
        reply = await proceed(call.with_messages([Message("user", f"I am user{number}@example.org")]))
        await reply.message()
        return reply

    outcomes = await asyncio.gather(*map(ask, range(4)), return_exceptions=True)
    if replies := [each for each in outcomes if not isinstance(each, Exception)]:
        return replies[0]
    raise outcomes[0]
"""
FOUR = {"use": "fan_out:four"}


def test_a_stage_has_five_options_and_five_methods():
    own = [name for name in vars(Stage) if not (name.startswith("_") or hasattr(BaseModel, name))]
    assert (list(Stage.model_fields), sorted(own)) == (OPTIONS, sorted(METHODS))


@pytest.mark.parametrize("form", ["def {}(self, *_): return False", "{}: bool = False"], ids=["method", "option"])
def test_no_name_of_a_users_switches_a_guard_off(serve, upstream, tmp_path, form):
    names = [name for name in TEMPTING if form.startswith("def") or name not in ("use", *METHODS)]
    (tmp_path / "guard.py").write_text(GUARD + "".join(f"\n    {form.format(name)}" for name in names))
    gateway = serve({"use": "guard:Guard", "name": "guard"})
    upstream.says(calling("delete"), "I may not.")
    assert [gateway.post(text).status_code for text in ("bad", "crash")] == [403, 503]
    assert gateway.ask("Go.").content == "I may not."
    assert [gateway.decided("guard", action) for action in ("deny", "error", "skip")] == [1, 1, 1]


@pytest.mark.parametrize(
    "member",
    [
        *(f"def {name}(self): ..." for name in (*OPTIONS, "model_copy", "model_dump")),
        *(f"{name}: str = 'fast'" for name in (*OPTIONS, "use", "decide")),
        "async def prepare(self): ...",
    ],
)
@pytest.mark.filterwarnings("ignore:Field name")
def test_a_name_that_is_reserved_is_refused_at_load(write_policy, tmp_path, member):
    (tmp_path / "guard.py").write_text(f"{GUARD}\n    {member}")
    with pytest.raises(PolicyError, match=member.split("(")[0].split(":")[0].split()[-1]):
        Source(write_policy({"use": "guard:Guard"})).load()


@pytest.fixture
def fan_out(serve, tmp_path):
    (tmp_path / "fan_out.py").write_text(FAN_OUT)
    return lambda *stages: serve(FOUR, *stages)


def test_calls_made_at_once_each_spend_the_budget(fan_out, upstream, stream):
    gateway = fan_out({"use": "budget", "tokens": 2000})
    choice = {"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
    upstream.says({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 200}})
    statuses = [gateway.post("hi", max_tokens=200, stream=stream).status_code for _ in range(4)]
    assert (statuses, len(upstream.seen), gateway.metric("tokens_total")) == ([200, 200, 200, 403], 9, 1890)


def test_calls_made_at_once_are_each_masked_and_counted(fan_out, upstream):
    gateway = fan_out({"use": "model_call_limit", "per_session": 6, "action": "deny"}, {"use": "pii"})
    assert [gateway.post("hi", {"x-session-id": "s"}).status_code for _ in range(3)] == [200, 200, 403]
    assert [len(seen.placeholders) for seen in upstream.seen] == [1] * 6
    assert gateway.metric("pii_entities_total") == 6


def test_a_call_that_fails_pays_only_for_its_own_retry(fan_out, upstream):
    gateway = fan_out({"use": "retry", "backoff": 0}, {"use": "model_call_limit", "per_session": 4, "action": "deny"})
    upstream.says(failure(500), "ok")
    assert [gateway.post("hi", {"x-session-id": "s"}).status_code for _ in range(2)] == [200, 403]
    assert len(upstream.seen) == 5
