"""International bank account numbers."""

import re
from collections.abc import Iterator

from handrail.detect import presidio
from handrail.detect.scanner import Rule, Span
from handrail.detect.surroundings import is_word_character, starts_word

_START = re.compile(r"[A-Za-z]{2}[0-9]{2}")
_LONGEST = 44  # With separators.


def _ibans(text: str, start: int, end: int) -> Iterator[Span]:
    # A candidate may run on into the next words, or into the next number.
    reached = start
    for head in _START.finditer(text, start, end):
        low = head.start()
        written = text[low : min(end, low + _LONGEST)]
        code = presidio.iban_at_start(written.replace(" ", "").replace("-", "").upper())
        if code and low >= reached and starts_word(text, low):
            high = low + 1 + [place for place, char in enumerate(written) if char.isalnum()][len(code) - 1]
            if not is_word_character(text[high : high + 1]):
                yield Span(low, high, "IBAN_CODE")
                reached = high


RULE = Rule(
    r"[A-Z]{2}\d\d(?:[ -]?[A-Z0-9]{4}){2,}(?:[ -]?[A-Z0-9]{1,4})+"
    r"|[a-z]{2}\d\d(?:[ -]?[a-z0-9]{4})(?:[ -]?\d{4})(?:[ -]?[a-z0-9]{4}){0,5}(?:[ -]?[a-z0-9]{1,4})",
    _ibans,
)
