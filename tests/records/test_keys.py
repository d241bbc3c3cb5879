"""Keys that admins make and revoke, and what each role may do."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.cli import main
from handrail.periods import written
from handrail.server import admin
from tests.support.company import ADMINS, Company
from tests.support.gateway import eventually


def test_a_keys_life_on_two_replicas(company, upstream, state_folder, tmp_path, caplog):
    one, other = company(audit={"path": str(audit := tmp_path / "audit.jsonl")}), company()
    key = one.new_key("机器人", team="support", models=["m"], metadata={"tier": 1})
    assert [other.ask(key, model=model).status_code for model in ("m", "dear")] == [200, 403]
    assert "authorization" not in upstream.seen[0].headers
    listed = other.get("keys")["data"]
    assert [(each["name"], each["source"], each["created_by"]) for each in listed] == [
        ("data-bot", "policy", None),
        ("support-bot", "policy", None),
        ("机器人", "api", "the-admin"),
    ]
    assert one.admin("DELETE", "keys/机器人").status_code == 200
    assert one.ask(key).status_code == 401
    refusal = eventually(lambda: (response := other.ask(key)).status_code == 401 and response)
    assert ("revoked" in refusal.text, other.record_of(refusal)["key"]) == (True, "机器人")
    again = other.new_key("机器人")
    assert [one.ask(each).status_code for each in (again, key)] == [200, 401]

    lines = eventually(lambda: [each for each in map(json.loads, audit.read_text().splitlines()) if "by" in each][1:])
    assert [(line["event"], line["name"], line["by"]) for line in lines] == [("key_revoked", "机器人", "the-admin")]
    stored = b"".join(path.read_bytes() for path in state_folder.iterdir())
    assert key[3:] not in f"{listed} {stored} {audit.read_text()} {[vars(each) for each in caplog.records]}"


def test_a_key_of_the_file_can_be_revoked_and_stays_so(company):
    assert company().admin("DELETE", "keys/data-bot").status_code == 200
    restarted = company()
    assert [restarted.ask(key).status_code for key in ("data", "support")] == [401, 200]
    assert company(keys=[{"name": "data-bot", "key": "another"}]).ask("another").status_code == 200


def test_it_stays_so_at_a_replica_that_starts_while_the_database_is_down(serve, any_store, dead_url):
    assert Company(serve, **any_store).admin("DELETE", "keys/data-bot").status_code == 200
    down = dead_url.replace("http", "postgresql")
    late = Company(serve, **{"secret": "s", **any_store}, database=down)
    assert [late.ask(key).status_code for key in ("data", "support")] == [401, 200]


def test_it_stays_so_under_a_new_name(company):
    company().admin("DELETE", "keys/data-bot")
    renamed = company(keys=[{"name": "etl", "key": "data"}])
    assert [(each["name"], each["status"]) for each in renamed.get("keys")["data"]] == [("etl", "revoked")]
    assert (renamed.ask("data").status_code, renamed.admin("DELETE", "keys/etl").status_code) == (401, 200)


def test_every_key_that_works_is_listed(company):
    made = company().new_key("bot", team="data")
    gateway = company(keys=[{"name": "bot", "key": "own", "team": "support"}])
    assert [each["team"] for each in gateway.get("keys")["data"]] == ["support", "data"]
    gateway.admin("DELETE", "keys/bot")
    assert [gateway.ask(key).status_code for key in (made, "own")] == [401, 401]


def test_the_command_makes_no_key_for_an_empty_team_and_warns_of_a_past_date(serve, monkeypatch, capsys):
    monkeypatch.setenv("HANDRAIL_ADMIN_KEY", "admin-key")
    create = ["keys", "create", "bot", "--url", Company(serve).gateway.url]
    assert (main([*create, "--team", ""]), "unknown team ''" in capsys.readouterr().err) == (1, True)
    assert (main([*create, "--expires", "2020-01"]), "will not work" in capsys.readouterr().err) == (0, True)


def test_a_model_list_takes_brackets_as_they_are_and_no_second_model(serve):
    gateway = Company(serve, teams={"support": {"models": ["opus[1m]", "claude-*"]}, "data": {}})
    statuses = {"opus[1m]": 200, "claude-a": 200, "claude-a,dear": 403}
    assert {model: gateway.ask(model=model).status_code for model in statuses} == statuses


def test_keys_expire(company):
    today = written(time.time())[:10]
    keys = [{"name": day, "key": day, "expires": day} for day in ("2020-01-31", today)]
    gateway = company(keys=keys)
    made = [gateway.new_key(f"k{at}", expires=written(time.time() + at)) for at in (0, 600)]
    assert [gateway.ask(key).status_code for key in ("2020-01-31", today, *made)] == [401, 200, 401, 200]
    assert [each["status"] for each in gateway.get("keys")["data"]] == ["expired", "active", "expired", "active"]


def test_a_key_whose_team_has_gone_is_refused(company):
    key = company().new_key(team="data")
    assert "no longer in the policy" in company(keys=None, teams={"support": None}).ask(key).text


def test_only_one_of_two_admins_gets_a_name(company):
    replicas = [company(), company()]
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda at: replicas[at % 2].admin("POST", "keys", json={"name": "same"}), range(6))
    assert sorted(each.status_code for each in answers) == [201, *[409] * 5]
    assert replicas[0].admin("POST", "keys", json={"name": "data-bot"}).status_code == 409


def test_a_mistake_is_named(company):
    gateway = company()
    for fields, cause in [
        ({"name": "=1+1"}, "'name'"),
        ({"name": "a\0"}, "'name'"),
        ({"name": None}, "'name'"),
        ({"team": "suport"}, "did you mean 'support'"),
        ({"models": []}, "'models'"),
        ({"models": "m"}, "'models'"),
        ({"expires": "2027-02-30"}, "'expires'"),
        ({"expires": "soon"}, "'expires'"),
        ({"teem": "data"}, "'teem'"),
    ]:
        response = gateway.admin("POST", "keys", json={"name": "new", **fields})
        assert (response.status_code, cause in response.json()["error"]["message"]) == (400, True), response.text
    assert [gateway.admin("DELETE", f"keys/{name}").status_code for name in ("nobody", "a%00")] == [404, 404]


def test_a_policy_with_teams_needs_a_key_and_an_open_one_makes_none(serve):
    assert Company(serve, keys=None).ask().status_code == 401
    assert Company(serve, keys=None, teams=None).admin("POST", "keys", json={"name": "new"}).status_code == 400


def test_every_route_checks_the_role(serve):
    gateway, roles = Company(serve), [each["role"] for each in ADMINS]
    needed = {"POST /approvals/": "approver", "POST /keys": "admin", "DELETE /": "admin"}
    routes = [(min(route.methods), route.path.removeprefix("/admin")) for route in admin.router_for(None, None).routes]
    assert len(routes) > 12
    for method, path in routes:
        least = next((role for start, role in needed.items() if f"{method} {path}".startswith(start)), "viewer")
        statuses = [gateway.admin(method, path[1:], role).status_code for role in ("nobody", *roles)]
        assert statuses[0] == 401
        assert [each == 403 for each in statuses[1:]] == [roles.index(role) < roles.index(least) for role in roles], (
            path
        )
    assert gateway.get("me")["name"] == "the-admin"


@pytest.mark.parametrize("mistake", ["", "stagez: []\n"])
def test_an_admin_who_is_removed_is_out_even_if_the_file_has_a_mistake(serve, mistake):
    gateway = Company(serve)
    path = gateway.gateway.policy
    path.write_text(path.read_text().replace("viewer-key", "other-key") + mistake)
    eventually(lambda: gateway.admin("GET", "me", "viewer").status_code == 401)
    assert gateway.admin("GET", "me", "other").json()["name"] == "the-viewer"
    assert "admin-key" not in gateway.get("policy")["yaml"]
