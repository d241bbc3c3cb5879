import pytest

from handrail.policy.problems import PolicyError
from handrail.testing import Say, assistant, failure, user
from tests.support.clients import every_dialect


@every_dialect
def test_the_condition_chooses_the_model(serve, upstream, backup, with_backup, stream):
    by_size = {"use": "route", "when": "tokens > 100", "model": "large"}
    gateway = serve(by_size, {"use": "route", "when": "user_text.contains('机密')", "model": "spare"}, **with_backup)
    answers = [gateway.ask(text, stream).content for text in ("Hi.", "word " * 200, "机密 " * 200)]
    assert answers == ["ok", "ok", "from the backup"]
    assert [seen.body["model"] for seen in (*upstream.seen, *backup.seen)] == ["m", "large", "m2"]


def test_masking_and_fallback_follow_the_route(serve, upstream, backup, with_backup):
    backup.says(failure(503))
    stages = [{"use": "pii"}, {"use": "route", "model": "spare"}, {"use": "fallback", "models": ["m"]}]
    assert serve(*stages, main={"trusted": True}, **with_backup).ask("ann@x.org").content == "ok"
    assert ["ann@x.org" in seen.text for seen in (*backup.seen, *upstream.seen)] == [False, True]
    assert "authorization" not in backup.seen[0].headers


def test_signed_reasoning_goes_only_to_the_upstream_that_made_it(serve, upstream, backup, with_backup):
    upstream.says(Say("Yes.", reasoning="Hm.", signature="made-here"))
    backup.says(Say("Yes.", reasoning="Hm.", signature="made-there"))
    client = serve({"use": "route", "when": "user_text.contains('!')", "model": "spare"}, **with_backup).anthropic
    for opening in ("Begun there!", "Begun here."):
        reply = client.messages.create(model="m", max_tokens=9, messages=[user(opening)])
        said = assistant([block.to_dict() for block in reply.content])
        client.messages.create(model="m", max_tokens=9, messages=[user(opening), said, user("Go on!")])
    assert ["made-" in seen.text for seen in backup.seen[1:]] == [True, False]


def test_previous_response_id_works_on_a_routed_conversation(serve, backup, with_backup):
    sdk = serve({"use": "route", "model": "spare"}, **with_backup).sdk
    first = sdk.responses.create(model="m", input="Hi.")
    sdk.responses.create(model="m", input="More.", previous_response_id=first.id)
    assert backup.seen[1].body["previous_response_id"] == first.id


def test_embeddings_are_not_routed(serve, upstream):
    serve({"use": "route", "model": "large"}).sdk.embeddings.create(model="e", input="x")
    assert upstream.seen[0].body["model"] == "e"


@pytest.mark.parametrize(
    ("stage", "place"),
    [
        ({"use": "route", "model": "spar"}, "model"),
        ({"use": "summarize", "model": "spar"}, "model"),
        ({"use": "tool_selector", "model": "spar"}, "model"),
        ({"use": "trim", "recall": {"model": "spar"}}, "recall.model"),
    ],
)
def test_a_misspelt_alias_is_named_at_load(serve, with_backup, stage, place):
    with pytest.raises(PolicyError, match=rf"stages\[0\].{place}: 'spar' .* did you mean 'spare'"):
        serve(stage, **with_backup)
