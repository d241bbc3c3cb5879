"""The Requests, Spend and Keys screens."""

import re
import time
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from handrail.periods import written
from handrail.records import queue
from handrail.server.tickets import ticket_for
from tests.server.console.steps import button, fits, tab_to
from tests.support.company import Company
from tests.support.payments import ADMIN_KEY
from tests.support.postgresql import PostgreSQL
from tests.support.redis_server import free_port

NO_DEAR = {"use": "deny", "name": "no-dear", "when": 'model == "dear"', "message": "太贵了。"}
MARKUP = "<img src=/x onerror=alert(1)>张伟/&key=#?"


@pytest.fixture
def company(serve):
    return Company(serve, NO_DEAR, {"use": "budget", "cost": 0.05, "window": "month", "per": "team"})


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def field(page, label):
    return page.locator(".screen:not([hidden])").get_by_label(label, exact=True)


def test_an_old_refusal_is_found_and_explained(company, visit):
    refused = company.record_of(company.ask(model="dear", user=MARKUP))
    company.record_of([company.ask("data") for _ in range(3)][-1])
    page = visit(company, "#/requests", "viewer-key")
    expect(rows(page, "Requests")).to_have_count(4)
    for label, value in {"Key": "support-bot", "User": MARKUP, "Stage": "no-dear", "Since": "1h"}.items():
        field(page, label).fill(value)
    page.keyboard.press("Enter")
    expect(rows(page, "Requests")).to_have_count(1)
    page.reload()
    expect(field(page, "User")).to_have_value(MARKUP)
    rows(page, "Requests").get_by_role("link").click()
    expect(rows(page, "Stages")).to_contain_text(refused["decisions"][0]["reason"])
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    assert (page.url.endswith(refused["request_id"]), page.locator("main img").count()) == (True, 0)
    expect(button(page, "Erase this user…")).to_have_count(0)


@pytest.mark.slow
def test_each_filter_paging_and_mistakes(company, visit):
    first = company.record_of(company.ask(model="dear", user="ann", headers={"x-session-id": "chat-1"}))
    company.record_of([company.ask("data", model="free") for _ in range(205)][-1])
    page = visit(company, "#/requests", "viewer-key")
    for number in range(4):
        newest = rows(page, "Requests").get_by_role("link").first.get_attribute("href")
        expect(rows(page, "Requests")).to_have_count(50)
        page.get_by_role("link", name="Older").click()
        expect(page.locator(f'.result a[href="{newest}"]')).to_have_count(0)
        assert "after=" in page.url, number
    expect(rows(page, "Requests")).to_have_count(6)
    expect(page.get_by_role("link", name="Older")).to_have_count(0)

    filters = {"Team": "support", "Session": "chat-1", "Model": "dear", "Action": "deny", "Status": "4xx"}
    for label, value in filters.items():
        page.get_by_role("link", name="Clear").click()
        expect(rows(page, "Requests")).to_have_count(50)
        field(page, label).fill(value)
        button(page, "Search").click()
        expect(rows(page, "Requests")).to_have_count(1)
    for value, shown in (("2020-01-01", "No request matches"), ("soon", "'until' must be a date")):
        field(page, "Until").fill(value)
        button(page, "Search").click()
        expect(page.get_by_text(shown)).to_be_visible()
    for id, shown in (
        ("req/../x?", "There is no request with this id"),
        (f" {first['request_id']} ", "Refused by no-dear"),
    ):
        page.get_by_role("link", name="Requests", exact=True).click()
        field(page, "Request id").fill(id)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()


@pytest.mark.slow
def test_an_admin_erases_a_user_after_confirming(company, visit):
    company.ask(user="ann")
    record = company.record_of(company.ask(user=MARKUP))
    page = visit(company, f"#/requests/{record['request_id']}", "admin-key")
    expect(rows(page, "Attempts")).to_contain_text("main")
    expect(rows(page, "Spend")).to_contain_text("0.017")
    button(page, "Erase this user…").click()
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    assert len(company.get("requests")["data"]) == 2
    button(page, "Erase this user…").click()
    button(page, "Erase").click()
    expect(page.get_by_text(f"Erased {MARKUP}. Requests: 1.")).to_be_focused()
    assert [each["user"] for each in company.get("requests")["data"]] == ["ann"]


def test_spend_has_a_chart_a_table_and_a_csv_that_excel_reads(company, visit):
    company.record_of([company.ask(key, user=user) for key, user in [("support", "张伟")] * 2 + [("data", "=1+1")]][-1])
    page = visit(company, "#/spend", "viewer-key")
    expect(rows(page, "Spend by team")).to_have_text(["support0.03421410", "data0.017175"])
    budget = page.get_by_role("article").filter(has_text="Team support")
    expect(budget).to_contain_text("Cost: 0.034 of 0.05 this month")
    expect(budget.get_by_role("img")).to_have_accessible_name(re.compile("Highest: 0.034. Limit: 0.05"))
    budget.get_by_text("As a table").click()
    expect(budget.get_by_role("row").last).to_have_text(f"{written(time.time())[:10]}0.034")

    page.locator("#spend-filters select").select_option("user")
    button(page, "Show").click()
    expect(rows(page, "Spend by user").first).to_contain_text("张伟")
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    saved = download.value.path().read_bytes()
    assert saved == b"\xef\xbb\xbf" + company.admin("GET", "spend?by=user&format=csv").content
    assert "张伟".encode() in saved


@pytest.mark.slow
@pytest.mark.parametrize(
    ("window", "totals"),
    [("month", [24, 36, 12, 24]), ("week", [24, 36, 48, 12]), ("day", [12] * 4), ("2d", [24] * 4)],
)
def test_a_budgets_chart_follows_its_window(serve, visit, monkeypatch, window, totals):
    company = Company(serve, {"use": "budget", "tokens": 1000, "window": window, "per": "key"})
    for day in range(5):  # From a Thursday to the Monday after.
        monkeypatch.setattr(queue, "day_of", lambda _, day=day: date(2025, 5, 29) + timedelta(day))
        company.record_of(company.ask())
    page = visit(company, "#/spend?key=support-bot&since=2025-05-30&until=2025-06-02", "viewer-key")
    expect(page.get_by_role("article").locator("td.number")).to_have_text(list(map(str, totals)))
    page.goto(f"{company.gateway.url}/console#/spend?since=2025-02-30")
    expect(page.get_by_text("'From' and 'To' must be dates")).to_be_visible()


def test_a_key_is_made_shown_once_and_revoked_by_keyboard(company, visit):
    page = visit(company, "#/keys", "admin-key")

    def press(name):
        tab_to(page, button(page, name))
        page.keyboard.press("Enter")

    tab_to(page, field(page, "Name"))
    for text, then in (("客服", "Tab"), ("data", "Tab"), ("m, claude-*", "Enter")):
        page.keyboard.type(text)
        page.keyboard.press(then)
    shown = page.get_by_role("group", name="The new key")
    expect(shown).to_be_focused()
    key = shown.locator(".text").inner_text()
    assert [company.ask(key, model=model).status_code for model in ("m", "other")] == [200, 403]
    expect(rows(page, "Keys").filter(has_text="客服")).to_contain_text("datam, claude-*")
    press("Done")
    assert key not in page.content()

    press("Revoke 客服")
    assert company.ask(key).status_code == 200
    press("Revoke")
    expect(rows(page, "Keys").filter(has_text="客服")).to_contain_text("revoked")
    assert company.ask(key).status_code == 401
    field(page, "Name").fill("data-bot")
    page.keyboard.press("Enter")
    expect(page.get_by_text("There is already a key named 'data-bot'.")).to_be_visible()


@pytest.mark.slow
@pytest.mark.parametrize("role", ["viewer", "approver"])
def test_only_an_admin_is_offered_changes_to_keys(company, visit, role):
    page = visit(company, "#/keys", f"{role}-key")
    expect(rows(page, "Keys")).to_have_count(2)
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)


@pytest.mark.slow
def test_a_ticket_reaches_no_other_screen(payments, visit):
    held = payments.hold()
    page = visit(payments, "#/keys", ticket_for(held.id, ADMIN_KEY))
    expect(page.get_by_role("navigation", name="Screens")).to_be_hidden()
    button(page, "Approve").click()
    expect(page.get_by_role("list", name="Your decisions")).to_contain_text("The agent goes on.")


@pytest.mark.slow
def test_every_screen_fits_a_phone(company, visit):
    company.new_key("k" * 64, team="data", models=["m" * 200])
    record = company.record_of(company.ask(user="u" * 250))
    page = visit(company, "#/keys", "admin-key")
    page.set_viewport_size({"width": 320, "height": 568})
    screens = {"keys": "Keys", "requests": "Requests", "spend?by=user": "Spend by user"}
    for link, table in (screens | {f"requests/{record['request_id']}": "Attempts"}).items():
        page.goto(f"{company.gateway.url}/console#/{link}")
        expect(rows(page, table).first).to_be_visible()
        assert fits(page, 320), link


@pytest.mark.slow
def test_says_that_the_database_is_down(serve, visit, closing):
    postgresql = closing(PostgreSQL(free_port()))
    company = Company(serve, database=postgresql.new_database(), secret="s")
    page = visit(company, key="admin-key")
    with postgresql.stopped():
        for name in ("Requests", "Spend", "Keys"):
            page.get_by_role("link", name=name, exact=True).click()
            problem = page.get_by_role("region", name=name).get_by_role("alert")
            expect(problem).to_contain_text("Handrail cannot use its database.")
        expect(page.get_by_text("Live")).to_be_visible()
    button(page, "Try again").click()
    expect(rows(page, "Keys")).to_have_count(2)
