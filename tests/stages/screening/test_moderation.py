import pytest

from handrail.testing import user
from handrail.testing.replies import moderation
from tests.support.context import chat_history

MODERATION = {"use": "moderation"}


def scoring(**scores):
    return lambda seen: moderation(seen, lambda _: scores) if seen.path == "/v1/moderations" else "ok"


@pytest.mark.parametrize(
    ("options", "flagged"),
    [
        ({}, "(violence)"),
        ({"threshold": 0.3}, "(hate, violence)"),
        ({"threshold": 0.7}, None),
        ({"categories": ["hate"]}, None),
        ({"categories": ["hate", "violence"]}, "(violence)"),
        ({"categories": ["hate"], "threshold": 0.2}, "(hate)"),
        ({"categories": {"hate": 0.2}}, "(hate)"),
        ({"categories": {"violence": 0.9}, "threshold": 0.2}, "(hate)"),
    ],
)
def test_categories_and_thresholds(serve, upstream, options, flagged):
    upstream.says(scoring(hate=0.3, violence=0.6))
    reply = serve(MODERATION | options).post("Hello.")
    assert reply.status_code == (403 if flagged else 200)
    assert (flagged or "ok") in reply.text


def test_texts_go_in_batches_and_the_route_stays_private(serve, upstream):
    upstream.says(scoring())
    gateway = serve(MODERATION)
    gateway.ask([*chat_history(19), user("Go on.")])
    assert sorted(len(seen.body["input"]) for seen in upstream.seen[:-1]) == [4, 16]
    assert upstream.seen[0].body["model"] == "omni-moderation-latest"
    assert gateway.http.post("/v1/moderations", json={"input": "Hello."}).status_code == 404


def test_an_alias_names_another_upstream(serve, upstream, backup, with_backup):
    backup.says(scoring(hate=1))
    assert serve({**MODERATION, "model": "spare"}, **with_backup).post("Hello.").status_code == 403
    assert (backup.seen[0].body, upstream.seen) == ({"input": ["Hello."], "model": "m2"}, [])
    assert "authorization" not in backup.seen[0].headers


@pytest.mark.parametrize(
    ("options", "results", "cause"),
    [
        ({}, [], "one result for each text"),
        ({}, [{}], "cannot be read"),
        ({}, [{"flagged": "no"}], "cannot be read"),
        ({"threshold": 0.5}, [{"flagged": False}], "cannot be read"),
        ({"threshold": 0.5}, [{"category_scores": {"hate": "low"}}], "cannot be read"),
        ({"categories": ["hat"]}, [{"categories": {"hate": False}}], "category 'hat', only hate"),
        ({"categories": ["illicit"]}, [{"categories": {"hate": False, "illicit": None}}], "category 'illicit'"),
    ],
)
def test_an_answer_that_does_not_say_is_a_stage_error(serve, upstream, options, results, cause):
    upstream.says({"results": results})
    reply = serve(MODERATION | options).post("Hello.")
    assert (reply.status_code, len(upstream.seen)) == (503, 1)
    assert cause in reply.text
