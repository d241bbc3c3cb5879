"""E-mail addresses."""

import re
from collections.abc import Iterator

from handrail.detect import presidio
from handrail.detect.scanner import Rule, Span
from handrail.detect.surroundings import before, past_escape

# Latin, Greek and Cyrillic, but not Chinese, whose sentences run straight into an address.
_LETTER = "A-Za-zÀ-ÖØ-öø-ɏΆ-ӿ"
_NAME = f"[{_LETTER}0-9._%+-]"
_AT = re.compile("@|%40")
_DOMAIN = re.compile(f"(?:[{_LETTER}0-9][{_LETTER}0-9-]{{0,62}}\\.){{1,8}}(?:xn--[a-z0-9-]+|[{_LETTER}]{{2,24}})")
_LEADING_MARKS = re.compile(r"[.%+-]*")
_URL_USER = re.compile(r"://[^\s/@:]*:[^\s/]*\Z")
_PRIVATE_SUFFIXES = frozenset({"corp", "example", "internal", "intranet", "invalid", "lan", "local", "test"})


def _addresses(text: str, start: int, end: int) -> Iterator[Span]:
    if _URL_USER.search(before(text, start)):  # scheme://user:password@host
        return
    start = past_escape(text, start, end)
    for at in _AT.finditer(text, start, end):
        marks = _LEADING_MARKS.match(text, start, at.start())
        name_start = marks.end() if marks else start
        domain_length = _domain_length(text, at.end(), end)
        start = at.end() + domain_length
        if domain_length and text[name_start : at.start()] not in ("", "git"):  # git@host is an SSH remote.
            yield Span(name_start, start, "EMAIL_ADDRESS")


def _domain_length(text: str, start: int, end: int) -> int:
    """The longest real domain at `start`: in `x.org.Thanks`, the last word is not part of it."""
    domain = _DOMAIN.match(text, start, end)
    labels = domain[0].split(".") if domain else []
    while len(labels) > 1:
        if labels[-1].lower() in _PRIVATE_SUFFIXES or presidio.has_public_suffix(".".join(labels[-2:]).lower()):
            return len(".".join(labels))
        labels.pop()
    return 0


RULE = Rule(f"(?:{_NAME}*[OoDd]')?{_NAME}+(?:(?:@|%40){_NAME}+)+\\.[{_LETTER}]{_NAME}+", _addresses)
