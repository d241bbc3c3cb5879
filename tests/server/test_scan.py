"""`/admin/scan` for one call, against what such a call really sends."""

import pytest

from tests.support.company import Company

TEXT = "Write to ann@x.org"


def scan(company, **fields):
    return company.admin("POST", "scan", json={"text": TEXT, "model": "m", "key": "support-bot", **fields})


@pytest.mark.parametrize(
    ("options", "call", "why_not"),
    [
        ({}, {}, None),
        ({}, {"model": "private"}, "The upstream 'own' is trusted."),
        ({"when": 'key.team == "support" && user_text.contains("ann") && session != ""'}, {}, None),
        ({"when": 'key.team == "data"'}, {}, 'Its condition does not hold: key.team == "data"'),
        ({"when": 'user == "bo" && headers["x-app"] == "web"'}, {"user": "bo", "headers": {"X-App": "web"}}, None),
        ({"apply_to": ["user"]}, {"role": "system"}, "It applies only to: user."),
        ({"apply_to": ["tool_results", "output"]}, {}, "It applies only to: tool_results, output."),
        ({"mode": "shadow"}, {}, "It is in shadow mode."),
    ],
)
def test_it_shows_what_the_model_gets(serve, upstream, options, call, why_not):
    own = {"upstreams": {"own": {"url": upstream.url, "trusted": True}}, "models": {"private": {"upstream": "own"}}}
    company = Company(serve, {"use": "pii", **options}, **own)
    shown, body = scan(company, **call).json(), dict(call)
    company.ask(text=[{"role": body.pop("role", "user"), "content": TEXT}], **body)
    assert shown["masked"] == upstream.seen[0].body["messages"][0]["content"]
    assert ([each["reason"] for each in shown["left_out"]], shown["enforced"]) == (
        [why_not] if why_not else [],
        not why_not,
    )


def test_a_teams_stages_count_and_a_change_of_model_is_pointed_out(serve):
    teams = {"support": {"stages": [{"use": "pii"}]}, "data": {}}
    company = Company(serve, {"use": "fallback", "models": ["dear"]}, teams=teams)
    ours, theirs = (scan(company, key=key).json() for key in ("support-bot", "data-bot"))
    assert ("ann@" in ours["masked"], theirs["masked"], ours["may_reroute"]) == (False, TEXT, ["fallback"])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"key": "suport-bot"}, "did you mean 'support-bot'?"),
        ({"key": None}, "The policy requires a key"),
        ({"model": "dear"}, "This key may not use that model"),
        ({"model": None}, "'key' describes a call, so 'model' is needed too"),
        ({"role": "robot"}, "'role'"),
        ({}, "Stage 'pii' would fail"),
    ],
)
def test_a_call_that_could_not_be_made_is_named(serve, fields, cause):
    stage = {"use": "pii", "when": 'metadata.plan == "free"'}
    refused = scan(Company(serve, stage, teams={"support": {"models": ["m"]}, "data": {}}), **fields)
    assert (refused.status_code, cause in refused.json()["error"]["message"]) == (400, True), refused.text
