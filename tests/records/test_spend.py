"""Spend by team, key, user, model and day."""

import csv
import io
import time

import pytest

from handrail.cli import main
from handrail.periods import written
from handrail.testing import Say, failure, tool_use
from handrail.testing.conversations import tools_in
from handrail.testing.replies import DONE, Raw, chunk
from handrail.testing.scripted import DROP
from tests.support.company import Company
from tests.support.tools import NO_DELETE

BUDGET = {"use": "budget", "cost": 10**5, "tokens": 10**9, "window": "month", "per": "team"}


def test_each_grouping(company):
    gateway, other = company(), company()
    for replica, key, user, model in [
        (gateway, "support", "ann", "m"),
        (other, "support", "bo", "dear"),
        (other, "data", "ann", "m"),
    ]:
        replica.record_of(replica.ask(key, user=user, model=model))
    one = {"requests": 1, "input_tokens": 7, "output_tokens": 5}
    two = {name: 2 * count for name, count in one.items()}
    today = written(time.time())[:10]
    assert gateway.spend("team") == {"support": {**two, "cost": 0.137}, "data": {**one, "cost": 0.017}}
    assert list(gateway.spend("key")) == ["support-bot", "data-bot"]
    assert gateway.spend("user") == {"bo": {**one, "cost": 0.12}, "ann": {**two, "cost": 0.034}}
    assert gateway.spend("model", team="data") == {"m": {**one, "cost": 0.017}}
    assert gateway.spend("day", since=today, until=today)[today]["cost"] == 0.154
    assert gateway.spend("day", until="2020-01") == gateway.spend("team", since="2999-01-01") == {}


UNREPORTED = [chunk({"content": "Some words, "}), chunk({"content": "and more."})]


@pytest.mark.parametrize(
    "replies",
    [
        [Say(calls=[tool_use("delete")]), "Done."],
        [Raw([*UNREPORTED, chunk({}, "stop"), DONE])],
        [Raw([*UNREPORTED, 0.05, DROP])],
        [failure(503), "From the backup."],
        [Raw([DROP]), "From the backup."],
    ],
    ids=["hidden turn", "no usage", "cut short", "fallback", "dropped"],
)
def test_spend_is_what_the_budget_counted(serve, upstream, any_store, replies):
    helper = {"use": "tool_selector", "model": "dear"}
    gateway = Company(serve, BUDGET, NO_DELETE, helper, {"use": "fallback", "models": ["dear"]}, **any_store)
    upstream.says("delete", *replies)
    record = gateway.record_of(gateway.ask(stream=True, tools=tools_in("chat", {"delete": "a", "read": "b"})))
    (budget,), spent = gateway.get("budgets", team="support")["data"], gateway.spend("team")["support"]
    assert (spent["input_tokens"] + spent["output_tokens"], spent["cost"]) == (
        budget["used_tokens"],
        budget["used_cost"],
    )
    assert (spent["requests"], spent["cost"] > 0.12) == (1, True)
    assert sum(each["cost"] for each in record["spend"]) == pytest.approx(spent["cost"])


def test_a_stream_is_counted_with_no_price_and_no_budget(serve, upstream):
    gateway = Company(serve, prices=None)
    gateway.record_of(gateway.ask(stream=True))
    assert (gateway.spend("key")["support-bot"]["output_tokens"], "stream_options" in upstream.seen[0].body) == (
        1,
        False,
    )


def test_in_the_csv_a_users_text_stays_text(company):
    gateway = company()
    users = ["=1+1", "-2", " @a", "\t=b", 'c",=d', "e;=f", "g\r\n+h", "张三", "i\ud800\0"]
    for user in users:
        gateway.record_of(gateway.ask(user=user))
    response = gateway.admin("GET", "spend", params={"by": "user", "format": "csv"})
    rows = list(csv.DictReader(io.StringIO(response.text, newline="")))
    assert {row["name"] for row in rows} == {
        "'=1+1",
        "'-2",
        "' @a",
        "'\t'=b",
        'c",=d',
        "e;'=f",
        "g\r'\n'+h",
        "张三",
        "i?\ufffd",
    }
    assert ({row["cost"] for row in rows}, set(gateway.spend("user"))) == ({"0.017"}, set(users))


def test_a_model_keeps_its_name_unless_that_could_be_personal(serve, monkeypatch):
    monkeypatch.setattr("handrail.telemetry.metrics.MAX_MODEL_LABELS", 1)
    priced = ["claude-sonnet@20250514", "通义千问", "arn:aws:bedrock:eu-west-1:123456789012:profile/a"]
    gateway = Company(serve, prices={name: {"input": 1, "output": 1} for name in priced})
    kept = [*priced, "first", "past-the-metrics-limit"]
    names = [gateway.record_of(gateway.ask(model=model))["model"] for model in (*kept, "ann@x.org")]
    assert (names, set(gateway.spend("model"))) == ([*kept, "other"], {*kept, "other"})
    assert gateway.gateway.metric("requests_total", model="other") == 2


@pytest.mark.parametrize(("since", "is_noted"), [("2h", True), ("2026-06-01T00:00+08:00", True), ("2026-06", False)])
def test_the_command_says_that_days_count_in_full(serve, monkeypatch, capsys, since, is_noted):
    monkeypatch.setenv("HANDRAIL_ADMIN_KEY", "viewer-key")
    assert main(["spend", "--url", Company(serve).gateway.url, "--since", since]) == 0
    assert ("count in full" in capsys.readouterr().err) == is_noted
