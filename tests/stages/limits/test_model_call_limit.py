import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.policy.loading import DEFAULT_POLICY
from handrail.testing import Say, assistant, failure, result, tool_use, user
from handrail.testing.conversations import tool_call
from tests.support.clients import every_dialect
from tests.support.gateway import InProcess

pytestmark = pytest.mark.rotate("dialect", "stream")


def limit(**options):
    return {"use": "model_call_limit", **options}


def calls_a_tool(_):
    return Say(calls=[(f"call_{secrets.token_urlsafe(18).replace('_', 'a')}", "search", "{}")])


def run_agent(gateway, history, stream=False, keep=None, **options):
    for _ in range(20):
        answer = gateway.ask(history[-keep:] if keep else history, stream, **options)
        history.append(answer.message)
        if not answer.calls:
            return answer
        history.append(result(answer.calls[0][0], "nothing yet"))
    pytest.fail("the agent was never stopped")


@pytest.mark.parametrize("session", [None, "named"])
@every_dialect
def test_a_runaway_run_ends_cleanly_and_the_next_starts_afresh(serve, upstream, stream, any_store, session):
    gateway = serve(limit(per_run=3), **any_store)
    upstream.says(calls_a_tool)
    history = [user("go")]
    answer = run_agent(gateway, history, stream, session=session)
    assert (len(upstream.seen), answer.finish) == (3, "stop")
    assert answer.content == "Model call limit reached: this run has used its 3 model calls."
    run_agent(gateway, [*history, user("again")], stream, session=session)
    assert len(upstream.seen) == 6


@pytest.mark.parametrize("keep", [2, 3, 4, 5, 6])
@pytest.mark.parametrize("reply", [calls_a_tool, Say(calls=[("call_0", "search", "{}")])], ids=["random", "numbered"])
@every_dialect
def test_an_agent_that_trims_and_names_no_session_is_counted(serve, upstream, any_store, keep, reply):
    gateway = serve(limit(per_run=7), **any_store)
    upstream.says(reply)
    for runs in (1, 2):  # The very same run again starts from nothing.
        run_agent(gateway, [user("go")], keep=keep)
        assert len(upstream.seen) == 7 * runs


@every_dialect
def test_per_session_spans_runs_and_deny_is_a_403(serve, upstream):
    gateway = serve(limit(per_session=2, action="deny", message="Enough."))
    responses = [gateway.post(f"question {n}", {"x-session-id": "s"}) for n in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 403]
    assert responses[2].json()["error"].items() >= {"code": "model_call_limit", "message": "Enough."}.items()
    assert gateway.post("hi", {"x-session-id": "other"}).status_code == 200
    assert gateway.post("hi", {"x-session-id": "s", "authorization": "Bearer other"}).status_code == 200


def test_end_works_on_completions_and_embeddings_are_not_counted(serve, upstream, stream):
    sdk = serve(limit(per_session=0)).sdk
    reply = sdk.completions.with_raw_response.create(model="m", prompt="hi", stream=stream)
    assert reply.headers["x-handrail-action"] == "end"
    assert "limit" in "".join(each.choices[0].text for each in (reply.parse() if stream else [reply.parse()]))
    assert sdk.embeddings.create(model="m", input="hi", encoding_format="float").data


@every_dialect
def test_subagents_of_one_session_have_runs_of_their_own(serve, upstream, any_store):
    gateway = serve(limit(per_run=3), **any_store)
    upstream.says(calls_a_tool)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: run_agent(gateway, [user("the same task")], session="s"), range(4)))
    assert len(upstream.seen) == 12


@every_dialect
def test_a_run_is_counted_even_if_its_tool_turns_are_not_the_ones_we_saw(serve, upstream, any_store):
    gateway = serve(limit(per_run=3), **any_store)
    history = [user("go")]
    for turn in range(6):
        gateway.ask(history, session="s")
        history += [assistant(None, tool_call(f"c{turn}", "f", "{}")), result(f"c{turn}", "x")]
    assert len(upstream.seen) == 3


@pytest.mark.parametrize("inferred", [False, True])
def test_the_limit_is_exact_across_replicas(spawn, write_policy, upstream, on_redis, inferred):
    policy = write_policy(limit(per_session=5), **on_redis)
    replicas = [spawn("--policy", policy), spawn("--policy", policy)]
    history = [user("hi")]
    if inferred:
        history += [replicas[0].ask(history).message, user("more")]
    headers = {} if inferred else {"x-session-id": "s"}
    with ThreadPoolExecutor(50) as pool:
        responses = list(pool.map(lambda n: replicas[n % 2].post(history, headers), range(50)))
    assert {response.status_code for response in responses} == {200}
    assert len(upstream.seen) == 5


@pytest.mark.parametrize("position", [0, 1, 2])
@every_dialect
def test_retries_and_fallbacks_count_once_wherever_the_stage_stands(serve, upstream, backup, with_backup, position):
    stages = [{"use": "fallback", "models": ["spare"]}, {"use": "retry", "backoff": 0}]
    stages.insert(position, limit(per_session=2))
    gateway = serve(*stages, **with_backup)
    upstream.says(failure(500))
    answers = [gateway.ask("hi", session="s").content for _ in range(3)]
    assert answers[:2] == ["from the backup"] * 2
    assert "limit" in answers[2]
    assert (len(upstream.seen), len(backup.seen)) == (6, 2)


@pytest.mark.parametrize(
    "inner",
    [limit(per_session=0), {"use": "respond", "text": "no"}, {"use": "pii", "action": "deny"}],
    ids=lambda stage: stage["use"],
)
@every_dialect
def test_a_call_that_reaches_no_model_uses_no_quota(serve, upstream, any_store, inner):
    gateway = serve(limit(per_session=2), {**inner, "when": "user_text != 'hi'"}, **any_store)
    for text in ["ann@x.org"] * 10 + ["hi"] * 3:
        gateway.post(text, {"x-session-id": "s"})
    assert len(upstream.seen) == 2


@pytest.mark.parametrize("keep", [2, 4, 6])
@pytest.mark.parametrize("session", [None, "named"])
@pytest.mark.parametrize("results", [["pending"], ["queued", "running"]])
def test_a_loop_whose_trimmed_history_looks_like_its_own_start_is_stopped(
    serve, upstream, any_store, keep, session, results
):
    gateway = serve(limit(per_run=8), **any_store)
    upstream.says(Say(calls=[("call_0", "status", "{}")]))
    for runs in (1, 2, 3):
        history = []
        for turn in range(20):
            answer = gateway.ask([user("go"), *history[-keep:]], session=session)
            if not answer.calls:
                break
            history += [answer.message, result("call_0", results[turn % len(results)])]
        assert len(upstream.seen) == 8 * runs


def test_the_built_in_policy_refuses_a_runs_1001st_call(closing):
    gateway, call = closing(InProcess(DEFAULT_POLICY)), tool_use("work")
    history = [user("Work."), assistant(None, call), result(call.id, "Not yet.")]
    statuses = [gateway.post(history, {"x-session-id": "s"}).status_code for _ in range(1001)]
    assert statuses == [200] * 1000 + [403]
