"""Every request, with what each stage did and why."""

import json
import time

import pytest

from handrail.cli import main
from handrail.periods import written
from handrail.testing import Say, failure, tool_use
from tests.support.company import Company
from tests.support.gateway import eventually

ANN = "ann@x.org"
NO_DEAR = {"use": "deny", "name": "no-dear", "when": "model == 'dear'", "message": "Too dear."}


def ids(page):
    return [each["request_id"] for each in page["data"]]


def test_a_request_is_found_by_anything_about_it(company, caplog):
    gateway, before = company(NO_DEAR, {"use": "pii"}), time.time()
    refused = gateway.ask("data", model="dear", user=f"{ANN}\0", headers={"x-session-id": "chat 7"})
    masked = gateway.ask("support", f"Write to {ANN}", user="bo")
    stranger = gateway.ask("wrong")
    refused, masked, stranger = records = list(map(gateway.record_of, (refused, masked, stranger)))
    for query, expected in [
        ({}, [stranger, masked, refused]),
        ({"key": "data-bot"}, [refused]),
        ({"team": "support", "key": ""}, [masked]),
        ({"user": f"{ANN}\0"}, [refused]),
        ({"session": "chat 7"}, [refused]),
        ({"session": masked["session"]}, [masked]),
        ({"model": "dear"}, [refused]),
        ({"stage": "no-dear", "action": "deny"}, [refused]),
        ({"stage": "pii", "action": "deny"}, []),
        ({"action": "pseudonymize", "user": "bo"}, [masked]),
        ({"status": "4xx"}, [stranger, refused]),
        ({"status": 200}, [masked]),
        ({"since": masked["time"]}, [stranger, masked]),
        ({"until": masked["time"], "since": "1h"}, [refused]),
        ({"since": written(before)[:10], "until": written(time.time())[:10]}, records[::-1]),
        ({"until": "2020-01"}, []),
        ({"since": "2020-01-01T08:00 08", "until": "9999-12-31"}, records[::-1]),
        ({"session": "chat\0"}, []),
    ]:
        assert gateway.get("requests", **query)["data"] == expected, query
    assert refused["decisions"][0]["reason"] == "Too dear. Its condition: model == 'dear'"
    assert "EMAIL_ADDRESS (1)" in masked["decisions"][0]["reason"]
    (logged,) = (each.fields for each in caplog.records if each.msg == "request" and each.fields["status"] == 403)
    assert {**refused, "decisions": None}.items() >= {**logged, "decisions": None}.items()
    assert (refused["team"], refused["user"]) == ("data", f"{ANN}\0")


def test_pages_hold_each_request_once_while_more_come(company):
    gateway = company()
    made = [gateway.record_of(gateway.ask())["request_id"] for _ in range(6)]
    found, page = [], {"next": ""}
    while page["next"] is not None:
        found += ids(page := gateway.get("requests", limit=3, after=page["next"]))
        gateway.ask()
    assert found == made[::-1]


def test_a_wrong_filter_is_named(serve):
    gateway = Company(serve)
    for path, cause in [
        ("requests?teem=data", "did you mean 'team'"),
        ("requests?status=bad", "'status'"),
        ("requests?since=yesterday", "'since'"),
        ("requests?until=2026-13-01", "'until'"),
        ("requests?since=2026-02&until=2025-02", "'since' is after"),
        ("requests?limit=0", "'limit'"),
        ("requests?limit=99999999999999999999", "'limit'"),
        ("requests?after=7", "'after'"),
        ("requests?key=a%00", "'key'"),
        ("requests?key=a&key=b", "'key'"),
        ("spend?by=colour", "'by'"),
        ("spend?format=xls", "'format'"),
        ("spend?since=31/12/2026", "'since'"),
    ]:
        response = gateway.gateway.http.get(f"/admin/{path}", headers={"authorization": "Bearer viewer-key"})
        assert (response.status_code, cause in response.json()["error"]["message"]) == (400, True), response.text
    assert gateway.admin("GET", "requests/req_nothing").status_code == 404


HOOKS = """
from handrail import Deny, before_model

@before_model
def picky(call):
    return Deny(f"Not {call.user_text}" if "quote" in call.user_text else "Not on a Friday.")
"""


@pytest.mark.parametrize(
    ("stage", "text", "reason"),
    [
        ({"use": "tool_rules", "rules": [{"pack": "destructive", "action": "end"}]}, "", "Rule 1 (pack: destructive)"),
        ({"use": "tool_rules", "default": "end", "mode": "shadow"}, "", "In shadow, so nothing was changed: No rule"),
        ({"use": "pii", "action": "deny"}, "", "does not allow: EMAIL_ADDRESS"),
        ({"use": "budget", "tokens": 1, "window": "month"}, "", "It starts afresh at"),
        ({"use": "rate_limit", "tokens": 1}, "", "can never fit"),
        ({"use": "model_call_limit", "per_run": 0}, "", "its 0 model calls"),
        ({"use": "fallback", "models": ["dear"]}, "fail", "Upstream 'main' answered 503."),
        ({"use": "hooks:picky"}, "", "Not on a Friday."),
        ({"use": "hooks:picky"}, "quote", "may quote a message"),
    ],
)
def test_each_decision_has_a_reason_with_no_text_in_it(serve, upstream, tmp_path, state_folder, stage, text, reason):
    (tmp_path / "hooks.py").write_text(HOOKS)
    call = tool_use("Bash", command="rm -rf /srv/falcon")
    upstream.says(*[failure(503, "falcon")] * (text == "fail"), Say("A falcon.", [call]))
    gateway = Company(serve, stage)
    record = gateway.record_of(gateway.ask(text=f"{text} falcon {ANN}", user=ANN, headers={"x-session-id": "falcon"}))
    assert reason in record["decisions"][0]["reason"]
    assert "falcon" not in json.dumps(record)
    stored = b"".join(path.read_bytes() for path in state_folder.glob("records*"))
    assert (b"req_" in stored, b"falcon" in stored, ANN.encode() in stored) == (True, False, False)


def test_history_is_kept_for_as_long_as_the_policy_says(company):
    brief = company(history={"keep": "1s"})
    brief.record_of(brief.ask())
    lasting = company()
    eventually(lambda: not lasting.get("requests")["data"])
    off = company(history=False)
    off.ask()
    eventually(lambda: off.spend("team")["support"]["requests"] == 2)
    assert off.get("requests")["data"] == lasting.get("requests")["data"] == []


def test_a_user_is_erased_and_totals_stay(company, upstream, any_store):
    gateway, other = (company({"use": "pii"}, {"use": "cache"}, **any_store) for _ in range(2))
    for user in ("a/b c", "bo"):
        other.record_of(other.ask(text=f"I am {ANN}, or {user}", user=user, headers={"x-session-id": user}))
    placeholder, before = upstream.seen[0].placeholders[0], gateway.spend("team")
    assert gateway.admin("DELETE", "users/a%2Fb%20c").json() == {"erased": {"requests": 1, "sessions": 1}}
    assert [each["user"] for each in gateway.get("requests")["data"]] == ["bo"]
    assert (gateway.spend("team"), list(gateway.spend("user"))) == (before, ["", "bo"])
    upstream.says(placeholder)
    answers = [gateway.ask(text=user, headers={"x-session-id": user}).text for user in ("a/b c", "bo")]
    assert [ANN in each for each in answers] == [False, True]
    again = [gateway.ask(text=f"I am {ANN}, or {user}", user=user) for user in ("a/b c", "bo")]
    assert [each.headers.get("x-handrail-action") for each in again] == [None, "hit"]


def test_users_outlast_a_new_secret(company):
    old = company(secret="old")
    old.record_of(old.ask(user="bo"))
    assert len(company(secret=["new", "old"]).get("requests", user="bo")["data"]) == 1
    assert [list(company(secret=each).spend("user")) for each in ("new", "other")] == [
        ["bo"],
        ["(written with another secret)"],
    ]


@pytest.mark.parametrize("user", ["bo\n", ".."])
def test_a_user_with_an_odd_name_is_erased_alone(serve, monkeypatch, user):
    monkeypatch.setenv("HANDRAIL_ADMIN_KEY", "admin-key")
    gateway = Company(serve)
    for each in (user, "bo"):
        gateway.record_of(gateway.ask(user=each))
    assert main(["erase", "--url", gateway.gateway.url, user]) == 0
    assert [each["user"] for each in gateway.get("requests")["data"]] == ["bo"]
