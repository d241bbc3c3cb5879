"""What a person does on the page."""

import pytest
from playwright.sync_api import expect


def sign_in(page, key):
    expect(page.get_by_label("Admin key")).to_be_focused()
    page.keyboard.insert_text(key)
    page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def editor(page):
    return page.get_by_label("Arguments")


def tab_to(page, target):
    expect(target).to_be_enabled()
    for _ in range(80):
        if target.evaluate("node => node === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def fits(page, width):
    return page.evaluate("document.documentElement.scrollWidth") <= width
