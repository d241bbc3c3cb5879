from collections import Counter
from itertools import cycle

import pytest

from handrail.testing import Say, assistant, failure, system, user
from tests.support.clients import every_dialect
from tests.support.context import TASK, chat_history, cuts_among, steps, working
from tests.support.tools import run_agent, story

TRIM = {"use": "trim", "keep_messages": 10}
RECALL = {"use": "trim", "keep_messages": 4, "recall": {"model": "embedder", "top_k": 1}}
FACT = [user("My locker code is 4417."), assistant("Noted.")]
QUESTION = user("What is my locker code?")


@pytest.fixture
def embedder(backup):
    return {"upstreams": {"spare": {"url": backup.url}}, "models": {"embedder": {"upstream": "spare"}}}


def with_fact(fact=FACT):
    history = chat_history(12)
    return [*history[:5], *fact, *history[5:]]


@every_dialect
def test_the_window_is_cut_back_in_steps(serve, upstream, stream):
    upstream.says(working(40))
    run_agent(serve(TRIM), TASK, stream, history=[system("Be careful.")])
    assert cuts_among(upstream.seen) == 7
    for seen in upstream.seen[5:]:
        assert (seen.system, seen.messages[0].text, bool(story(seen))) == ("Be careful.", TASK, True)
        assert 10 <= len(seen.messages) - 1 < 20


@every_dialect
def test_a_step_of_one_is_an_exact_window_and_speakers_still_alternate(serve, upstream):
    serve({**TRIM, "keep_messages": 3, "step": 1}).ask([*chat_history(9), user("Now?")])
    said = [(each.role, each.text) for each in upstream.seen[0].messages]
    assert [role for role, _ in said] == ["user", "assistant", "user", "assistant", "user"]
    assert [text for _, text in (said[0], *said[2:])] == ["<question 0>", "<question 8>", "<answer 8>", "Now?"]


def test_system_messages_and_an_opening_of_several_messages_stay(serve, upstream):
    opening = [assistant("How can I help?"), user("Here are the rules."), user(TASK)]
    serve({**TRIM, "keep_messages": 2}).ask([*opening, *steps(3), system("Budget is low."), *steps(9, 3)])
    assert upstream.seen[0].body["messages"][:4] == [*opening, system("Budget is low.")]
    assert "<page 3>" not in upstream.seen[0].text


def test_what_follows_a_compaction_is_trimmed_and_the_compaction_stays(serve, upstream):
    compaction = {"type": "compaction", "encrypted_content": "c2VhbGVk"}
    items = [user("a"), assistant("b"), user("c"), compaction, *chat_history(9)[1:], user("Now?")]
    serve({**TRIM, "keep_messages": 3, "step": 1}).sdk.responses.create(model="m", input=items)
    assert upstream.seen[0].body["input"] == [*items[:4], *items[-3:]]


def test_thinking_goes_back_only_after_the_messages_that_it_first_followed(serve, upstream):
    """Anthropic signs a block together with all that came before it."""
    written_after = {}

    def model(seen):
        for at, message in enumerate(seen.body["messages"]):
            for block in message["content"] if isinstance(message["content"], list) else ():
                if block["type"] == "thinking":
                    kept.append(written_after[block["signature"]] == seen.body["messages"][:at])
        written_after[signature := f"s{len(written_after)}"] = seen.body["messages"]
        return Say("Yes.", reasoning="Hm.", signature=signature) if seen.body["model"] == "m" else "A summary."

    summarize = {"use": "summarize", "model": "helper", "trigger": {"messages": 9}, "keep_messages": 3}
    for stage in ({**TRIM, "keep_messages": 5}, summarize):
        upstream.says(model)
        client, messages, kept = serve(stage).anthropic, [], []
        for turn in range(15):
            messages.append(user(f"Question {turn}"))
            reply = client.messages.create(model="m", max_tokens=9, messages=messages)
            messages.append(assistant([block.to_dict() for block in reply.content]))
        assert len(kept) > 10 and all(kept)


@every_dialect
def test_recall_brings_back_the_nearest_turn_just_before_the_question(serve, upstream, embedder, stream):
    gateway = serve(RECALL, **embedder)
    gateway.ask([*with_fact(), QUESTION], stream)
    *window, recalled, _, question = upstream.seen[0].messages
    assert recalled.text.endswith("User: My locker code is 4417.\nAssistant: Noted.")
    assert (question.text, "4417" in str(window), "<question 3>" in upstream.seen[0].text) == (
        QUESTION["content"],
        False,
        False,
    )
    assert gateway.decided("trim", "recall") == 1


def test_each_message_is_embedded_once_on_any_replica(serve, backup, embedder, on_redis, redis_server):
    replicas, history = cycle([serve(RECALL, **embedder, **on_redis) for _ in range(2)]), with_fact()
    for turn in range(20):
        history.append(user(f"Is the locker open at {turn}?"))
        next(replicas).ask(history)
        history.append(assistant(f"It opens at {turn + 1}."))
    embedded = Counter(text for seen in backup.seen for text in seen.body["input"])
    assert set(embedded.values()) == {1} and "User: My locker code is 4417." in embedded
    assert b"4417" not in redis_server.everything()


@pytest.mark.parametrize("size", [256, 300])
def test_an_alias_that_is_given_another_model_gets_new_vectors(serve, upstream, backup, embedder, on_redis, size):
    serve(RECALL, **embedder, **on_redis).ask([*with_fact(), user("Is it raining?")])

    def in_another_space(seen):
        vectors = ([float("locker" in text), 1.0, *[0.0] * (size - 2)] for text in seen.body["input"])
        return {"data": [{"embedding": vector} for vector in vectors]}

    backup.says(in_another_space)
    embedder["models"]["embedder"]["model"] = "newer"
    gateway = serve(RECALL, **embedder, **on_redis)
    gateway.ask([*with_fact(), QUESTION])
    assert "User: My locker code is 4417." in backup.seen[-1].body["input"]
    assert gateway.decided("trim", "recall") == 1 and "4417" in upstream.seen[-1].text


def test_within_a_run_the_recalled_turns_stay_the_same(serve, upstream, backup, embedder):
    upstream.says(working(3))
    run_agent(serve({**RECALL, "step": 20}, **embedder), QUESTION["content"], history=with_fact())
    assert (cuts_among(upstream.seen), len(backup.seen)) == (0, 1)
    assert all("4417" in seen.text for seen in upstream.seen)


def test_of_a_long_message_only_the_nearest_passage_comes_back(serve, upstream, backup, embedder):
    long = [
        user("Read this. " + "天气很好。" * 300 + "The locker code is 4417. " + "Lorem ipsum. " * 200),
        assistant("Read."),
    ]
    serve(RECALL, **embedder).ask([*with_fact(long), QUESTION])
    recalled = upstream.seen[0].messages[-3].text
    assert "4417" in recalled and len(recalled) < 700


@pytest.mark.parametrize("padding", range(575, 600, 4))
def test_a_value_on_a_passages_edge_is_masked(serve, upstream, backup, embedder, padding):
    fact = [user("locker code " + "x" * (padding - 18) + " 4111 1111 1111 1111 is my card"), assistant("Noted.")]
    serve(RECALL, {"use": "pii"}, **embedder).ask([*with_fact(fact), QUESTION])
    assert "CREDIT_CARD" in backup.seen[0].text
    assert not any(" 1111" in seen.text or " 4111" in seen.text for seen in (*backup.seen, *upstream.seen))


@pytest.mark.parametrize("fault", [failure(500), {"data": []}, {"data": [{"embedding": "AAAA"}]}], ids=str)
def test_if_embeddings_fail_the_history_goes_whole(serve, upstream, backup, embedder, fault):
    backup.says(fault)
    gateway, history = serve(RECALL, **embedder), [*with_fact(), QUESTION]
    gateway.ask(history)
    assert upstream.seen[0].body["messages"] == history
    assert gateway.decided("trim", "helper_failed") == 1


@pytest.mark.parametrize("padding", range(575, 600, 4))
def test_a_trusted_embedder_gets_real_values_and_the_model_no_half_of_one(serve, upstream, backup, embedder, padding):
    embedder["upstreams"]["spare"]["trusted"] = True
    fact = [user("locker code " + "x" * (padding - 18) + " 4111 1111 1111 1111 is my card"), assistant("Noted.")]
    serve(RECALL, {"use": "pii"}, **embedder).ask([*with_fact(fact), QUESTION])
    assert "4111 1111 1111 1111" in backup.seen[0].text
    assert " 4111" not in upstream.seen[0].text and " 1111" not in upstream.seen[0].text


def test_a_runs_task_and_the_users_later_words_are_not_put_side_by_side(serve, upstream):
    history = [*chat_history(1), user(TASK), *steps(1), user("Also this."), *steps(2, 1)]
    serve({**TRIM, "keep_messages": 2, "step": 1}).ask(history)
    said = upstream.seen[0].messages
    assert [each.role for each in said] == [*["user", "assistant"] * 3, "tool"]
    assert [said[2].text, said[4].text] == [TASK, "Also this."]
