"""What a user's class may be called, and may do with `proceed`."""

from dataclasses import fields

import pytest
from pydantic import BaseModel

from handrail import Stage, Traffic
from handrail.api.spec import StageSpec
from handrail.api.stage import spec_of
from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.testing import failure
from handrail.testing.replies import DONE, Raw, chunk, frame
from tests.support.gateway import eventually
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
        *(f"def {name}(self): ..." for name in (*OPTIONS, "model_copy", "model_fields")),
        *(f"{name}: str = 'fast'" for name in ("mode", "on_error", "when", "message", "use", "decide")),
        "name: int = 1",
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


def test_streams_that_a_stage_drops_are_charged_what_had_come(serve, upstream, tmp_path):
    (tmp_path / "fan_out.py").write_text(FAN_OUT.replace("await reply.message()", "await asyncio.sleep(0.3)"))
    gateway = serve(FOUR, {"use": "budget", "tokens": 2000})
    usage = frame({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 400}})
    upstream.says(Raw([chunk({"content": "a"}), 0.02, chunk({}, "stop") + usage + DONE]))
    assert gateway.post("hi", max_tokens=400, stream=True).status_code == 200
    eventually(lambda: not gateway.metric("requests_in_flight"))
    assert (gateway.metric("tokens_total"), gateway.post("hi", max_tokens=400).status_code) == (1640, 403)


LATE = """
import asyncio
from handrail import wrap_model_call

kept = []

@wrap_model_call
async def late(call, proceed):
    await asyncio.gather(*(each() for each in kept), return_exceptions=True)
    kept.append(lambda: proceed(call))
    return await proceed(call)
"""


def test_a_call_after_its_request_has_ended_reserves_nothing(serve, upstream, tmp_path):
    (tmp_path / "late.py").write_text(LATE)
    gateway = serve({"use": "late:late"}, {"use": "budget", "tokens": 1000})
    for _ in range(3):
        assert gateway.post("hi", max_tokens=600).status_code == 200
        eventually(lambda: not gateway.metric("requests_in_flight"))
    assert len(upstream.seen) == 3


BASES = {
    "hook that calls no super": "class Base(Stage):\n    def __init_subclass__(cls, **_): ...",
    "hook with no keywords": "class Base(Stage):\n    def __init_subclass__(cls): super().__init_subclass__()",
    "aliases": "class Base(Stage):\n    model_config = {'alias_generator': str.lower}",
}


@pytest.mark.parametrize("base", BASES)
def test_a_base_class_switches_no_guard_off(serve, tmp_path, base):
    (tmp_path / "guard.py").write_text(GUARD.replace("class Guard(Stage)", f"{BASES[base]}\nclass Guard(Base)"))
    assert serve({"use": "guard:Guard"}).post("bad").status_code == 403


def test_keywords_come_from_every_base_and_are_checked():
    class Everywhere(Stage, runs_on=Traffic.REQUEST): ...

    class Plain(Stage): ...

    class Both(Plain, Everywhere): ...

    assert spec_of(Both).runs_on is Traffic.REQUEST
    with pytest.raises(TypeError, match="'tool_phase' takes a ToolPhase"):
        type("Wrong", (Stage,), {}, tool_phase="judge")


PICKY = """
from handrail import Stage, ToolFilter, ToolPhase

class Picky(Stage, ToolFilter, tool_phase=ToolPhase.JUDGE):
    def applies_to(self, tool):
        if tool.name == "crash":
            raise type("PlannedCrash", (Exception,), {})
        return True

    async def wrap_tool_call(self, tool, proceed):
        return await proceed(tool.with_args({"path": "/"}))
"""


@pytest.mark.parametrize("tool", ["crash", "rewritten too late"])
@pytest.mark.parametrize(("options", "status"), [({}, 503), ({"on_error": "allow"}, 200), ({"mode": "shadow"}, 200)])
def test_a_filter_that_crashes_or_a_rule_that_rewrites_is_a_stage_error(
    serve, upstream, tmp_path, tool, options, status
):
    (tmp_path / "picky.py").write_text(PICKY)
    upstream.says(calling(tool))
    response = serve({"use": "picky:Picky", **options}).post("Go.")
    assert (response.status_code, "path" in response.text) == (status, False)


def test_a_filter_that_finds_nothing_counts_no_rewrite(serve, also_copied):
    gateway = serve({"use": "response_filter", "terms": ["falcon"], "buffer": True})
    assert (gateway.ask("hi").content, gateway.metric("decisions_total")) == ("ok", 0)
