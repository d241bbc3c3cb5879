"""The console in a real browser, on a real gateway."""

import json

import pytest
from playwright.sync_api import expect

from handrail.server.tickets import ticket_for
from tests.server.console.steps import button, editor, sign_in, tab_to
from tests.support.agents import FRAMEWORKS
from tests.support.executors import run
from tests.support.payments import ADMIN_KEY, APPROVAL

BIG = 123456789012345678901234567890


@pytest.mark.parametrize(("framework", "stream"), [("langchain", False), ("agents_sdk", True)])
def test_an_unchanged_agent_waits_for_a_click(payments, visit, framework, stream):
    paid = []

    def pay(amount: int) -> str:
        """Pay the bill."""
        paid.append(amount)
        return "paid"

    page = visit(payments)
    payments.model_calls('{"amount": 5}')
    agent = payments.background.submit(FRAMEWORKS[framework], payments.gateway, "Pay the gas bill.", [pay], stream)
    expect(button(page, "Approve")).to_be_enabled()
    expect(page.get_by_role("article")).to_contain_text("Pay the gas bill.")
    assert (paid, agent.done(), page.title()) == ([], False, "(1) Handrail console")
    button(page, "Approve").click()
    assert (agent.result(30), paid) == ("Result: paid", [5])


@pytest.mark.slow
def test_every_decision_by_keyboard_alone(payments, visit):
    edited, rejected, answered = (payments.hold(f'{{"account":{BIG},"amount":5.10}}') for _ in range(3))
    page = visit(payments)

    def press(name):
        tab_to(page, button(page, name))
        page.keyboard.press("Enter")

    tab_to(page, editor(page))
    original = f'{{\n  "account": {BIG},\n  "amount": 5.10\n}}'
    expect(editor(page)).to_have_value(original)
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(f'{{"account": {BIG}, "amount": 4')
    press("Approve with edits")
    expect(page.get_by_role("article").get_by_role("alert")).to_contain_text("valid JSON")
    tab_to(page, editor(page))
    page.keyboard.type("}")
    press("Approve with edits")
    assert [json.loads(each) for each in edited.released] == [{"account": BIG, "amount": 4}]

    expect(editor(page)).to_have_value(original)
    tab_to(page, page.get_by_label("Message to the model"))
    page.keyboard.type("太贵了")
    press("Reject")
    assert (rejected.released, "太贵了" in rejected.message["content"]) == ([], True)

    expect(page.get_by_text("1 waiting")).to_be_visible()
    press("Answer in the tool's place")
    expect(page.get_by_label("Message to the model")).to_be_focused()
    page.keyboard.type("Paid by cheque.")
    press("Answer in the tool's place")
    assert answered.message["content"] == "Result: Paid by cheque."


@pytest.mark.slow
def test_polling_keeps_the_draft_the_focus_and_the_buttons_in_place(payments, visit):
    older, linked = payments.hold('{"amount": 1}'), payments.hold('{"amount": 2}')
    page = visit(payments, f"#{linked.id}")
    expect(editor(page)).to_have_value('{\n  "amount": 2\n}')
    editor(page).fill('{"amount": 3')
    approve = button(page, "Approve with edits")
    place = approve.bounding_box()

    payments.admin(f"approvals/{older.id}", {"decision": "approve"})
    assert older.released
    others = [payments.hold(tool=f"pay_{number}").id for number in range(2)]
    expect(page.get_by_role("navigation", name="Waiting calls").get_by_role("button")).to_contain_text(
        ["pay", "pay_0", "pay_1"]
    )
    page.keyboard.type("0}")
    assert (editor(page).input_value(), approve.bounding_box()) == ('{"amount": 30}', place)

    page.get_by_role("button", name="pay_0").click()
    page.get_by_role("navigation", name="Waiting calls").get_by_role("button").first.click()
    expect(editor(page)).to_have_value('{"amount": 30}')

    payments.admin(f"approvals/{linked.id}", {"decision": "reject"})
    expect(page.get_by_role("article")).to_contain_text("no longer waits")
    assert (approve.bounding_box(), approve.is_enabled()) == (place, False)
    approve.click(force=True)
    assert (editor(page).input_value(), payments.pending()) == ('{"amount": 30}', others)


def test_a_call_that_has_just_appeared_ignores_clicks(payments, visit):
    payments.hold(), payments.hold(tool="pay_later")
    page = visit(payments)
    # In one task, so that no time passes between the two clicks.
    sent = page.get_by_role("button", name="pay_later").evaluate("""tab => {
        const fetchBefore = fetch;
        let sent = 0;
        fetch = () => sent++;
        tab.click();
        document.querySelector("article .primary").click();
        fetch = fetchBefore;
        return sent;
    }""")
    assert (sent, page.get_by_role("heading", level=3).inner_text()) == (0, "pay_later")


def test_a_stale_link_opens_no_other_call(payments, visit):
    payments.hold()
    page = visit(payments, "#0123abcd")
    expect(page.get_by_text("The call in this link no longer waits")).to_be_visible()
    expect(page.get_by_text("1 waiting")).to_be_visible()
    expect(page.get_by_role("article")).to_have_count(0)


def test_what_a_model_wrote_stays_visible_text(payments, visit):
    markup = "</textarea><img src=/x onerror=alert(1)><script>alert(1)</script>"
    hidden = "\u202e\u200b\U000e0041"
    arguments = json.dumps({"memo": markup + hidden, "to": "张伟"})
    held = payments.hold(arguments, tool=f"pay{markup}{hidden}", task=markup + hidden, saying=markup + hidden)
    page = visit(payments)
    spelled = markup + r"\u202e\u200b\udb40\udc41"
    expect(editor(page)).to_have_value(f'{{\n  "memo": "{spelled}",\n  "to": "张伟"\n}}')
    assert page.get_by_role("article").inner_text().count(spelled) == 3

    editor(page).fill("{}")
    button(page, "Undo edits").click()
    button(page, "Approve").click()
    assert held.released == [arguments]
    expect(page.get_by_role("list", name="Decisions", exact=True)).to_contain_text(spelled)
    assert page.locator("main img, main script").count() == 0
    assert not set(hidden) & set(page.inner_text("body"))


@pytest.mark.slow
def test_huge_arguments_can_be_edited_on_a_phone(payments, visit):
    memo = "文字 and text 😀 " * 30_000
    held = payments.hold(
        json.dumps({"memo": memo, "amount": 5}, ensure_ascii=False), tool="pay" + "_long" * 12, task="w" * 3000
    )
    page = visit(payments)
    page.set_viewport_size({"width": 320, "height": 640})
    page.emulate_media(color_scheme="dark")
    page.locator("#masking").get_by_label("Model", exact=True).fill("m")
    page.get_by_label("Text to try").fill("w" * 300)
    expect(page.locator("#masked")).to_be_visible()
    page.locator("#policy-file").click()
    button(page, "Previous part").click()
    editor(page).fill(editor(page).input_value().replace('"amount": 5', '"amount": 4'))
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    button(page, "Approve with edits").click()
    assert [json.loads(each) for each in held.released] == [{"memo": memo, "amount": 4}]


@pytest.mark.slow
def test_shows_decisions_masking_and_the_policy(start, visit):
    payments = start({"use": "pii", "actions": {"CREDIT_CARD": "deny"}}, {**APPROVAL, "name": "money"})
    page = visit(payments)
    expect(page.get_by_text("No stage has acted yet.")).to_be_visible()
    payments.gateway.ask("Write to ann@x.org")
    expect(page.get_by_role("list", name="Decisions", exact=True)).to_contain_text("pseudonymize")

    masking = page.get_by_role("region", name="Masking")
    page.locator("#masking").get_by_label("Model", exact=True).fill("m")
    page.get_by_label("Text to try").fill("😀 写给 ann@x.org, card 4111 1111 1111 1111")
    expect(masking).to_contain_text("😀 写给 [EMAIL_ADDRESS_")
    expect(masking.get_by_role("listitem").first).to_have_text("EMAIL_ADDRESS ann@x.org")
    expect(masking).to_contain_text("would be refused, for: CREDIT_CARD")

    policy = page.get_by_role("region", name="Policy")
    written = payments.gateway.policy.read_text()
    payments.gateway.policy.write_text(written.replace("use: pii", "use: pi"))
    expect(policy.get_by_role("alert")).to_contain_text("did you mean 'pii'?")
    expect(policy.get_by_role("listitem")).to_have_text(["money approval", "pii"])
    assert ADMIN_KEY not in page.content()


@pytest.mark.slow
def test_says_why_signing_in_failed(payments, start, visit):
    page = visit(payments, key="错的")
    expect(page.get_by_text("does not accept this admin key")).to_be_visible()
    sign_in(page, ADMIN_KEY)
    expect(page.get_by_text("Live")).to_be_visible()
    page.reload()
    button(page, "Sign out").click()
    expect(page.get_by_label("Admin key")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length + document.cookie.length") == 0

    page = visit(start({"use": "pii"}, admin_key=""))
    expect(page.get_by_text("Set admin_key in the policy")).to_be_visible()


@pytest.mark.slow
def test_says_when_the_gateway_is_gone_or_a_decision_is_late(payments, visit):
    held = payments.hold()
    page = visit(payments)
    expect(button(page, "Approve")).to_be_enabled()
    page.route("**/admin/**", lambda route: route.abort())
    expect(page.get_by_text("cannot be reached. What you see may be out of date")).to_be_visible()
    button(page, "Approve").click()
    expect(page.get_by_text("Your decision may not have arrived")).to_be_visible()

    # The list stays out of reach, so the page cannot learn of the other decision before it sends its own.
    payments.admin(f"approvals/{held.id}", {"decision": "reject"})
    page.route("**/admin/approvals/*", lambda route: route.continue_())
    button(page, "Approve").click()
    expect(page.get_by_text("Your decision was not applied")).to_be_visible()
    assert held.released == []
    page.unroute_all()
    expect(page.get_by_text("Live")).to_be_visible()


def test_the_page_needs_no_key_and_allows_nothing_from_elsewhere(serve):
    http = serve(keys=[{"name": "agent", "key": "a key that the browser lacks"}]).http
    for path, kind in [("", "text/html"), ("/", "text/html"), ("/main.js", "text/javascript")]:
        reply = http.get(f"/console{path}", follow_redirects=True)
        assert (reply.status_code, reply.headers["content-type"]) == (200, f"{kind}; charset=utf-8")
        assert (reply.headers["x-content-type-options"], reply.headers["referrer-policy"]) == ("nosniff", "no-referrer")
        policy = dict(each.split(" ", 1) for each in reply.headers["content-security-policy"].split("; "))
        assert policy.pop("require-trusted-types-for") == "'script'"
        assert (policy["default-src"], policy["frame-ancestors"]) == ("'none'", "'none'")
        assert set(policy.values()) == {"'none'", "'self'"}
    assert [http.get(f"/console/{name}").status_code for name in ("nothing.js", "..%2f__init__.py")] == [404, 404]


@pytest.mark.slow
def test_to_do_lists_are_shown_as_text_and_follow_the_agent(start, visit, upstream):
    payments = start({"use": "todo_list"})
    page = visit(payments)
    panel = page.get_by_role("region", name="To-do lists")
    expect(page.get_by_role("heading", name="Policy")).to_be_visible()
    expect(panel).to_be_hidden()
    for status, label in (("in_progress", "0 of 1 done"), ("completed", "1 of 1 done")):
        run(payments.gateway, upstream, "write_todos", todos=[{"content": "<img src=x> 读代码", "status": status}])
        expect(panel).to_contain_text(label)
    expect(panel.get_by_role("listitem")).to_have_text(["done<img src=x> 读代码"])


def test_a_link_with_a_ticket_opens_its_call_with_no_signing_in(payments, browser):
    other, mine = payments.hold('{"amount": 1}'), payments.hold('{"amount": 2}')
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{payments.gateway.url}/console#key={ticket_for(mine.id, ADMIN_KEY)}")
        expect(page.locator("#waiting")).to_have_text("1 waiting")
        expect(page.locator("#policy-title")).to_be_hidden()
        page.get_by_role("button", name="Approve", exact=True).click()
        assert (mine.released, payments.pending()) == (['{"amount": 2}'], [other.id])
        page.goto(f"{payments.gateway.url}/console#key={ADMIN_KEY}")
        expect(page.locator("#policy-title")).to_be_visible()
        assert page.url == f"{payments.gateway.url}/console"
