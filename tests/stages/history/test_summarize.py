from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

from handrail.testing import Say, assistant, failure, result, system, tool_use, user
from handrail.testing.replies import Raw
from handrail.testing.scripted import HANG
from tests.support.clients import every_dialect
from tests.support.context import (
    HELPER,
    TASK,
    agent_history,
    chat_history,
    cuts_among,
    helper_calls,
    model_calls,
    steps,
    working,
)
from tests.support.tools import NO_DELETE, run_agent, story

SUMMARIZE = {"use": "summarize", "model": HELPER, "trigger": {"messages": 30}, "keep_messages": 6}
OVERFLOW = failure(400, "This model's maximum context length is 4096 tokens.")


@every_dialect
def test_a_60_turn_run_makes_a_handful_of_summaries_and_keeps_its_prefix(serve, upstream, stream):
    upstream.says(working(60))
    gateway = serve(SUMMARIZE)
    run_agent(gateway, TASK, stream, history=[system("Be careful.")])
    summaries, calls = helper_calls(upstream), model_calls(upstream)
    assert len(summaries) == cuts_among(calls) == 4
    for seen in calls:
        assert (seen.system, seen.messages[0].text, bool(story(seen))) == ("Be careful.", TASK, True)
        assert len(seen.messages) <= 31
    assert "<summary 4>" in calls[-1].text
    assert gateway.metric("helper_calls_total", stage="summarize", outcome="ok") == 4
    assert gateway.metric("helper_duration_seconds_count", stage="summarize") == 4
    assert gateway.metric("tokens_total", model=HELPER, type="input") == 28


def test_each_message_is_summarised_once_and_the_summary_is_extended(serve, upstream):
    upstream.says(working(60))
    run_agent(serve(SUMMARIZE), TASK)
    asked = [seen.last for seen in helper_calls(upstream)]
    assert ["<summary 1>" in each for each in asked] == [False, True, False, False]
    everything = "".join(asked) + "".join(
        call.arguments for each in upstream.seen[-1].messages for call in each.tool_calls
    )
    assert [everything.count(f'{{"page": {page}}}') for page in range(1, 61)] == [1] * 60


def test_replicas_share_summaries_and_store_them_encrypted(serve, upstream, on_redis, redis_server):
    upstream.says(working(0))
    replicas, history = cycle([serve(SUMMARIZE, **on_redis) for _ in range(3)]), agent_history(0)
    for turn in range(60):
        history += steps(1, turn)
        next(replicas).ask(history)
    assert len(helper_calls(upstream)) == cuts_among(model_calls(upstream)) == 4
    assert b"summary" not in redis_server.everything()


def test_identical_requests_in_flight_share_one_summary(serve, upstream, any_store):
    upstream.says(working(0, lambda seen: Raw([0.3, *Say("slow").render(seen).steps], headers={})))
    gateway, history = serve(SUMMARIZE, **any_store), agent_history(20)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: gateway.ask(history), range(8)))
    assert len(helper_calls(upstream)) == 1
    assert len({seen.raw for seen in model_calls(upstream)}) == 1


def test_callers_and_diverging_histories_do_not_share_a_summary(serve, upstream):
    upstream.says(working(0))
    gateway, history = serve(SUMMARIZE), agent_history(20)
    gateway.ask(history)
    gateway.ask(history, headers={"authorization": "Bearer other"})
    gateway.ask([*history[:3], result(history[3]["tool_call_id"], "edited"), *history[4:]])
    assert [f"<summary {n}>" in seen.text for n, seen in enumerate(model_calls(upstream), 1)] == [True] * 3


@every_dialect
def test_a_parallel_batch_stays_whole(serve, upstream):
    upstream.says(working(0))
    batch = [tool_use("read", page=f"batch {number}") for number in range(8)]
    serve(SUMMARIZE).ask([*agent_history(20), assistant(None, *batch), *(result(use.id, "x") for use in batch)])
    assert [kind for kind, _ in story(upstream.seen[-1])][-16:] == ["call"] * 8 + ["result"] * 8
    assert "<page 19>" not in upstream.seen[-1].text


@every_dialect
def test_the_task_of_a_later_run_survives_too(serve, upstream):
    upstream.says(working(0))
    serve(SUMMARIZE).ask([*chat_history(3), user(TASK), *steps(30)])
    texts = [each.text for each in upstream.seen[-1].messages[:3]]
    assert texts == ["<question 0>", "Summary of the conversation so far:\n<summary 1>", TASK]


@every_dialect
@pytest.mark.parametrize(
    "fault",
    [failure(429), failure(500), Say(""), Raw([HANG]), Raw([b"junk"])],
    ids=["429", "500", "empty", "hang", "junk"],
)
@pytest.mark.rotate("dialect")
def test_if_the_helper_fails_the_history_goes_whole(serve, upstream, fault):
    upstream.says(working(0, lambda _: fault))
    gateway, history = serve({**SUMMARIZE, "timeout": "300ms"}), agent_history(20)
    assert gateway.ask(history).content == "Done."
    serve().ask(history)
    assert upstream.seen[-2].raw == upstream.seen[-1].raw
    assert gateway.decided("summarize", "helper_failed") == gateway.metric("helper_calls_total", outcome="error") == 1


def test_the_earlier_summary_stands_in_only_if_the_whole_history_is_refused(serve, upstream):
    gateway, history = serve(SUMMARIZE), agent_history(20)
    upstream.says("<summary>", "ok", failure(429), OVERFLOW, "rescued")
    gateway.ask(history)
    assert gateway.ask([*history, *steps(20, 20)]).content == "rescued"
    whole, rescued = upstream.seen[-2:]
    assert ("<page 0>" in whole.text, "<summary>" in whole.text) == (True, False)
    assert all(each in rescued.text for each in ["<summary>", *(f"<page {page}>" for page in range(17, 40))])


def test_a_history_that_is_too_long_for_the_helper_goes_in_parts(serve, upstream):
    read = []

    def helper(seen):
        if len(seen.last) > 3000:
            return OVERFLOW
        read.append(seen.last)
        return f"<summary {len(read)}>"

    upstream.says(working(0, helper))
    huge = tool_use("read")
    history = [
        *agent_history(20, size=50),
        assistant(None, huge),
        result(huge.id, "<huge>" + " x" * 5000),
        *steps(3, 20),
    ]
    serve(SUMMARIZE).ask(history)
    assert ["".join(read).count(each) for each in [*(f"<page {page}>" for page in range(20)), "<huge>"]] == [1] * 21
    assert f"<summary {len(read)}>" in upstream.seen[-1].text


def test_a_low_trigger_does_not_summarise_on_every_turn(serve, upstream):
    upstream.says(working(60))
    stage = {**SUMMARIZE, "trigger": {"tokens": 1000}}
    run_agent(serve(stage), TASK, history=[system("Rules. " * 1000)], tool=lambda *_: "word " * 30)
    assert 2 <= len(helper_calls(upstream)) <= 7


@every_dialect
@pytest.mark.parametrize("pii_first", [True, False])
@pytest.mark.parametrize("pii", [{}, {"apply_to": ["tool_results"]}, {"action": "deny"}, {"when": "model == 'm'"}])
@pytest.mark.rotate("dialect")
def test_the_helper_and_the_model_get_masked_text(serve, upstream, pii_first, pii):
    upstream.says(working(0, lambda seen: f"Found {' and '.join(seen.placeholders)}."))
    use = tool_use("read")
    found = [assistant(None, use), result(use.id, '{"note": "to:\\nann@x.org", "phone": "5550123987"}')]
    stages = [{"use": "pii", **pii}, SUMMARIZE]
    serve(*(stages if pii_first else reversed(stages))).ask([user(TASK), *found, *steps(20)])
    summarised, asked = upstream.seen
    assert len(summarised.placeholders) == 2
    assert not any(value in seen.text for value in ("ann@x.org", "5550123987") for seen in upstream.seen)
    assert asked.placeholders == ([] if pii.get("action") else summarised.placeholders)


def test_a_value_that_is_only_in_the_summary_is_restored(serve, upstream, backup, stream):
    backup.says("Ann is ann@x.org.")
    upstream.says(lambda seen: f"Write to {seen.placeholders[0]}.")
    local = {"upstreams": {"local": {"url": backup.url, "trusted": True}}, "models": {HELPER: {"upstream": "local"}}}
    history = [user(TASK), assistant("Who?"), user("ann@x.org"), assistant("I see."), user("Go on."), *steps(20)]
    assert serve(SUMMARIZE, {"use": "pii"}, **local).ask(history, stream).content == "Write to ann@x.org."
    assert ("ann@x.org" in backup.seen[0].text, "ann@x.org" in upstream.seen[0].text) == (True, False)


def test_the_helper_can_be_anthropics_and_the_prompt_can_be_changed(serve, upstream, backup):
    claude = {"upstreams": {"a": {"url": backup.url, "api": "anthropic"}}, "models": {HELPER: {"upstream": "a"}}}
    serve({**SUMMARIZE, "prompt": "用中文总结。"}, **claude).ask(agent_history(20))
    assert (backup.seen[0].path, backup.seen[0].system) == ("/v1/messages", "用中文总结。")
    assert "authorization" not in backup.seen[0].headers and "x-api-key" not in backup.seen[0].headers
    assert "from the backup" in upstream.seen[0].text


def test_a_summary_is_not_the_users_last_word_and_helper_calls_use_no_limit(serve, upstream):
    upstream.says(working(0))
    inner = {"use": "route", "model": "routed", "when": f"user_text == '{TASK}'"}
    gateway = serve({"use": "model_call_limit", "per_run": 1}, SUMMARIZE, inner)
    assert gateway.ask(agent_history(20)).content == "Done."
    assert [seen.body["model"] for seen in upstream.seen] == [HELPER, "routed"]


def test_hidden_turns_are_summarised_too(serve, upstream):
    gateway = serve(NO_DELETE, SUMMARIZE)
    upstream.says(Say(calls=[tool_use("delete")]), working(20))
    run_agent(gateway, TASK)
    assert "Assistant called delete" in helper_calls(upstream)[0].last


def test_a_client_that_leaves_closes_the_helpers_request(serve, upstream):
    upstream.says(Raw([HANG]))
    gateway = serve(SUMMARIZE, keep_alive="50ms")
    body = {"model": "m", "messages": agent_history(20), "stream": True}
    with gateway.http.stream("POST", "/v1/chat/completions", json=body) as response:
        next(response.iter_bytes())
    assert upstream.seen[0].abandoned.wait(30)


def test_clearing_results_before_it_does_not_cost_the_summary(serve, upstream):
    upstream.says(working(60))
    run_agent(serve({"use": "context_edit", "trigger": {"messages": 20}, "keep_results": 12}, SUMMARIZE), TASK)
    assert ["<summary_so_far>" in seen.last for seen in helper_calls(upstream)] == [False, True, True, True]


@pytest.mark.parametrize(
    ("reason", "limit", "action"),
    [
        ("length", {}, "helper_failed"),
        ("content_filter", {}, "helper_failed"),
        ("length", {"max_tokens": 3}, "summarize"),
    ],
)
def test_a_summary_that_was_cut_off_counts_only_at_the_operators_own_limit(serve, upstream, reason, limit, action):
    upstream.says(
        working(0, lambda _: {"choices": [{"message": {"content": "The user wan"}, "finish_reason": reason}]})
    )
    gateway = serve(SUMMARIZE, models={HELPER: {"set": limit}})
    gateway.ask(agent_history(20))
    assert gateway.decided("summarize", action) == 1


@pytest.mark.parametrize("password", ["swordfish", "correcthorsebattery"])
def test_a_password_that_is_a_plain_word_stays_masked_in_a_summary(serve, upstream, password):
    upstream.says(lambda seen: f"The password is {seen.placeholders[0]}")
    history = [user(TASK), assistant("How?"), user(f"postgres://app:{password}@db/x"), assistant("I see."), user("Go.")]
    assert serve(SUMMARIZE, {"use": "pii"}).ask([*history, *steps(20)]).content == f"The password is {password}"
    assert not any(password in seen.text for seen in upstream.seen)
