"""Personal values that say whose they are."""

import re

_DOMAIN = "customers.example.org"

VALUE = re.compile(rf"person\d+@{re.escape(_DOMAIN)}|(?<!\w)400000\d{{10}}(?!\w)")
PLACEHOLDER = re.compile(r"\[(?:EMAIL_ADDRESS|CREDIT_CARD)_[0-9a-f]+\]")


def values_of(person: int) -> tuple[str, str]:
    """An address and a card number."""
    digits = f"400000{person:09}"
    total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(digits))
    return f"person{person}@{_DOMAIN}", f"{digits}{-total % 10}"


def holds_raw(text: str) -> bool:
    """Half an address is a leak too."""
    return _DOMAIN in text or VALUE.search(text) is not None
