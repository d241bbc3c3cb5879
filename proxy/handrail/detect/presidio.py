"""The one place that imports Presidio, which takes over a second: import this module only when needed."""

import inspect
import logging
import re
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from typing import Any

import tldextract.tldextract
from presidio_analyzer import PatternRecognizer, predefined_recognizers
from presidio_analyzer.predefined_recognizers.generic.iban_patterns import regex_per_country

from handrail.detect.patterns import any_of, loosened
from handrail.detect.scanner import Rule, Span
from handrail.detect.surroundings import before

# Presidio logs the text that it fails on, and its e-mail check would download the public-suffix list.
logging.getLogger("presidio-analyzer").disabled = True
tldextract.tldextract.TLD_EXTRACTOR = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)

_CONFIDENT = 0.4  # Presidio scores weaker patterns to be believed only beside a context word.

_IBAN_LAYOUTS = {country: re.compile(layout) for country, layout in regex_per_country.items()}

_email = predefined_recognizers.EmailRecognizer()
_card = predefined_recognizers.CreditCardRecognizer()
_iban = predefined_recognizers.IbanRecognizer(exact_match=True)
_ssn = predefined_recognizers.UsSsnRecognizer()


@lru_cache(maxsize=4096)
def has_public_suffix(domain: str) -> bool:
    return bool(_email.validate_result(f"name@host.{domain}"))


def passes_luhn(digits: str) -> bool:
    return bool(_card.validate_result(digits))


def iban_at_start(code: str) -> str:
    """The valid IBAN that `code` starts with, or nothing. Its country says how long it is."""
    layout = _IBAN_LAYOUTS.get(code[:2])
    match = layout and layout.match(code)
    return match[0] if match and _iban.validate_result(match[0]) else ""


def is_ssn(number: str) -> bool:
    return not _ssn.invalidate_result(number)


@cache
def recognizers() -> dict[str, list[Any]]:
    """Presidio's pattern recognizers, by entity."""
    found: dict[str, list[Any]] = {}
    for _, kind in inspect.getmembers(predefined_recognizers, inspect.isclass):
        if issubclass(kind, PatternRecognizer) and getattr(kind, "PATTERNS", None):
            recognizer: Any = kind()
            found.setdefault(recognizer.supported_entities[0], []).append(recognizer)
    return found


def rules_for(entity: str) -> list[Rule]:
    return [
        Rule(
            f"(?ims:{any_of(loosened(each.regex) for each in recognizer.patterns)})",
            partial(_ask, recognizer),
        )
        for recognizer in recognizers()[entity]
    ]


def _ask(recognizer: Any, text: str, start: int, end: int) -> Iterator[Span]:
    context = before(text, start).lower()
    named = any(word.lower() in context for word in recognizer.context or ())
    # Presidio's patterns backtrack, so they get a bounded window; a longer candidate is masked unasked.
    if end - start > 512:
        yield Span(start, end, recognizer.supported_entities[0])
        return
    offset = max(0, start - 2)
    # Its word boundaries count Chinese characters as letters.
    window = "".join(char if char < "\u2e80" else " " for char in text[offset : end + 1])
    for result in recognizer.analyze(window, recognizer.supported_entities):
        low, high = max(start, offset + result.start), min(end, offset + result.end)
        if low < high and (named or result.score >= _CONFIDENT):
            yield Span(low, high, result.entity_type)
