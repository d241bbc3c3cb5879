"""A team's own models, stages and limits."""

import pytest

from handrail import periods
from handrail.policy.problems import PolicyError
from handrail.stages.limits import meter
from handrail.testing import failure
from tests.support.clients import every_dialect
from tests.support.company import KEYS, Company
from tests.support.gateway import eventually

ONE_A_DAY = {"use": "rate_limit", "requests": 1, "window": "day", "per": "team"}
BEARER = {"authorization": "Bearer support"}


@every_dialect
def test_a_team_adds_stages_to_the_shared_ones(serve, upstream):
    teams = {"support": {"stages": [{"use": "prompt", "system": "Be kind."}]}, "data": {}}
    gateway = Company(serve, {"use": "pii"}, teams=teams)
    decisions = [gateway.record_of(gateway.ask(key, "ann@x.org"))["decisions"] for key in ("support", "data")]
    assert [[each["stage"] for each in listed] for listed in decisions] == [["support.prompt", "pii"], ["pii"]]
    assert [(seen.system, "ann@" in seen.text) for seen in upstream.seen] == [("Be kind.", False), ("", False)]


def test_a_teams_masking_covers_a_shared_stages_helper(serve, upstream):
    teams = {"support": {"stages": [{"use": "pii"}]}, "data": {}}
    Company(serve, {"use": "judge", "rubric": "Be kind.", "apply_to": ["user"]}, teams=teams).ask(text="ann@x.org")
    assert ("[EMAIL" in upstream.seen[0].text, "ann@" in upstream.seen[0].text) == (True, False)


def test_a_teams_keys_share_its_limit(serve, any_store):
    keys = [*KEYS, {"name": "second", "key": "second", "team": "support"}, *({"name": k, "key": k} for k in "ab")]
    gateway = Company(serve, ONE_A_DAY, keys=keys, **any_store)
    statuses = [gateway.ask(key).status_code for key in ("support", "second", "data", "a", "b", "a")]
    assert statuses == [200, 429, 200, 200, 200, 429]


def test_two_teams_may_use_one_name_and_keep_their_counts_as_stages_move(serve):
    named, loose = {**ONE_A_DAY, "name": "daily", "requests": 9}, {**ONE_A_DAY, "requests": 1000}
    before = Company(serve, teams={team: {"stages": [named, ONE_A_DAY]} for team in ("support", "data")})
    assert before.ask().status_code == 200
    after = Company(serve, loose, teams={team: {"stages": [loose, ONE_A_DAY, named]} for team in ("support", "data")})
    assert [after.ask(key).status_code for key in ("support", "data")] == [429, 200]


@pytest.mark.parametrize(
    ("window", "first", "last", "after"),
    [
        ("day", "2028-02-28T00:00:00Z", "2028-02-28T23:59:50Z", "2028-02-29T00:00:00Z"),
        ("Week", "2027-12-27T00:00:00Z", "2028-01-02T23:59:50Z", "2028-01-03T00:00:00Z"),
        ("month", "2028-02-01T00:00:00Z", "2028-02-29T23:59:50Z", "2028-03-01T00:00:00Z"),
    ],
)
def test_a_window_of_the_calendar_starts_afresh(serve, monkeypatch, window, first, last, after):
    gateway, answers = Company(serve, {**ONE_A_DAY, "window": window}), []
    for moment in (first, last, after):
        monkeypatch.setattr(
            meter, "time", type("Clock", (), {"time": lambda moment=moment: periods.span_of(moment)[0]})
        )
        answers.append(gateway.ask())
    assert ([each.status_code for each in answers], answers[1].headers["retry-after"]) == ([200, 429, 200], "10")


def test_a_model_list_binds_all_that_the_client_names(serve, upstream):
    teams = {"support": {"models": ["m", "claude-*", "cheap"]}, "data": {}}
    keys = [*KEYS, {"name": "narrow", "key": "narrow", "team": "support", "models": ["claude-*", "dear"]}]
    models, passthrough = {"cheap": {"model": "dear"}, "big": {"model": "m"}}, ["POST /v1/audio/speech"]
    gateway = Company(
        serve, {"use": "fallback", "models": ["dear"]}, teams=teams, keys=keys, models=models, passthrough=passthrough
    )
    for key, fields, status in [
        ("support", {"model": "cheap"}, 200),
        ("support", {"model": "big"}, 403),
        ("support", {"model": ""}, 403),
        ("support", {"models": ["dear"]}, 403),
        ("support", {"fallbacks": [{"model": "claude-x"}]}, 200),
        ("narrow", {"model": "claude-x"}, 200),
        ("narrow", {"model": "dear"}, 403),
        ("narrow", {"model": "m"}, 403),
        ("data", {"model": "dear"}, 200),
    ]:
        response = gateway.ask(key, **fields)
        assert (response.status_code, "model_not_allowed" in response.text) == (status, status == 403), fields
    http, body = gateway.gateway.http, {"model": "dear", "input": "a"}
    for path in ("/v1/embeddings", "/v1/audio/speech", "/openai/deployments/dear/embeddings"):
        assert http.post(path, json=body, headers=BEARER).status_code == 403
    assert http.post("/v1/audio/speech", data=body, files={"file": b"a"}, headers=BEARER).status_code == 403
    upstream.says(failure(503), "ok")
    assert gateway.ask().status_code == 200  # The policy's own fallback is not the client's choice.

    upstream.says({"data": [{"id": each} for each in ("m", "dear", "claude-x")]})
    assert [each["id"] for each in http.get("/v1/models", headers=BEARER).json()["data"]] == ["cheap", "m", "claude-x"]
    assert http.get("/v1/models/dear", headers=BEARER).status_code == 403


@pytest.mark.parametrize(("model", "status"), [("m", 200), ("dear", 403)])
def test_a_model_list_binds_a_passthrough_route_wherever_it_names_one(serve, upstream, model, status):
    upstream.says({})
    http = Company(serve, teams={"support": {"models": ["m"]}, "data": {}}, passthrough=["POST /v1/x"]).gateway.http
    named = f'{{"model": "{model}"}}'
    for request in [
        {"json": {"model": "m", "fallbacks": [model]}},
        {"json": {"model": "m", "models": [model]}},
        {"json": {"session": {"model": model}}},
        {"json": {"model": "m"}, "params": {"model": model}},
        {"data": {"model": model}},
        {"content": named.encode("utf-8-sig")},
    ]:
        assert http.post("/v1/x", headers=BEARER, **request).status_code == status, request
    assert http.post("/v1/x", headers=BEARER, content=named.encode("utf-16")).status_code == 403


def test_deny_works_on_every_guarded_route(serve, upstream):
    gateway = Company(serve, {"use": "deny", "when": "key.team == 'support'", "message": "Not yet."})
    body = {"model": "m", "input": "a", "prompt": "a", "messages": [{"role": "user", "content": "a"}]}
    body |= {"query": "a", "documents": ["a"], "text_1": "a", "text_2": "a"}
    paths = "chat/completions completions embeddings responses responses/compact responses/input_tokens messages"
    paths = [*(f"/v1/{each}" for each in f"{paths} messages/count_tokens rerank score".split()), "/tokenize"]
    answers = [gateway.gateway.http.post(path, json=body, headers=BEARER) for path in paths]
    answers.append(gateway.gateway.http.get("/v1/responses/resp_1", headers=BEARER))
    assert {(each.status_code, each.json()["error"]["message"]) for each in answers} == {(403, "Not yet.")}
    assert (len(upstream.seen), gateway.ask("data").status_code) == (0, 200)


def test_a_teams_change_takes_effect_on_saving(serve):
    gateway = Company(serve, teams={"support": {"models": ["only-this"]}, "data": {}})
    assert gateway.ask().status_code == 403
    gateway.gateway.policy.write_text(gateway.gateway.policy.read_text().replace("only-this", "m"))
    eventually(lambda: gateway.ask().status_code == 200)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"keys": [{"name": "a", "key": "a", "team": "suport"}]}, r"keys\[0\].team: .* did you mean 'support'"),
        ({"keys": [{"name": "a", "key": "a", "expires": "30.6.2027"}]}, r"keys\[0\].expires: must be a date"),
        ({"teams": {"a": {"stages": [{"use": "pii", "name": "pii"}]}}}, r"teams.a.stages\[0\].name: a shared stage"),
        ({"teams": {"a": {"stages": [{"use": "budgt"}]}}}, r"teams.a.stages\[0\].use: .* did you mean 'budget'"),
        ({"teams": {"a": {"stages": [{"use": "deny", "when": "key.team == 'b'"}]}}}, r"teams.a.stages\[0\].when"),
        ({"teams": {"a": {"stages": [{**ONE_A_DAY, "window": "year"}]}}}, "window: must be day, week, month"),
        ({"teams": {"a": {"models": None}}}, r"teams.a.models: has no value"),
        ({"admins": [{"name": "a", "key": "a", "role": "owner"}]}, r"admins\[0\].role: unknown value"),
        ({"admins": [{"name": "a", "key": "data", "role": "viewer"}]}, "is also a client's key"),
        ({"admins": [{"name": "admin", "key": "a", "role": "viewer"}], "admin_key": "b"}, "same as an earlier"),
        ({"history": "30d"}, "history: must be false, or"),
        ({"history": {"keep": "soon"}}, "history.keep: must be a duration"),
    ],
)
def test_a_mistake_is_named(serve, settings, problem):
    with pytest.raises(PolicyError, match=problem):
        Company(serve, {"use": "pii"}, **settings)
