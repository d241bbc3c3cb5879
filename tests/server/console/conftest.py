import pytest
from playwright.sync_api import expect

from tests.server.console.steps import sign_in
from tests.support.browser import chromium
from tests.support.payments import ADMIN_KEY, Payments

expect.set_options(timeout=30_000)


# Not for the session: while Playwright runs, its event loop keeps asyncio tests from starting theirs.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def start(serve, upstream):
    started = []
    yield lambda *stages, **settings: started.append(Payments(serve, upstream, *stages, **settings)) or started[-1]
    for payments in started:
        payments.close()


@pytest.fixture
def payments(start):
    return start()


@pytest.fixture
def visit(browser):
    """Opens the console. The test fails on a script error, a request to elsewhere, or the key in a URL."""
    context = browser.new_context()
    origins, urls, errors = [], [], []
    context.on("request", lambda request: urls.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))

    def visit(payments, link="", key=ADMIN_KEY):
        origins.append(f"{payments.gateway.url}/")
        page = context.new_page()
        page.goto(f"{payments.gateway.url}/console{link}")
        sign_in(page, key)
        return page

    yield visit
    urls += [page.url for page in context.pages]
    context.close()
    assert (errors, [url for url in urls if ADMIN_KEY in url or not url.startswith(tuple(origins))]) == ([], [])
