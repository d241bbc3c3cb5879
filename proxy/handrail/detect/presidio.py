"""Entities from Presidio's recognizers. The default entities avoid it, as it takes a second and 60 MB to import."""

import inspect
import logging
import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import tldextract.tldextract

from handrail.detect import suffixes
from handrail.detect.patterns import any_of, re2_superset
from handrail.detect.rules import Rule, Span, without_overlaps
from handrail.detect.scoring import CONFIDENT, Scoring
from handrail.detect.surroundings import IDEOGRAPHS, before

# Where handrail[torch] is installed, Presidio and spaCy would import these for recognizers that we never use,
# which takes seconds and hundreds of megabytes. To them, a None in `sys.modules` is a package that is absent.
_unused = {name: None for name in ("torch", "transformers") if name not in sys.modules}
sys.modules.update(_unused)  # type: ignore[arg-type]
try:
    from presidio_analyzer import PatternRecognizer, predefined_recognizers
finally:
    for _name in _unused:
        del sys.modules[_name]

# Presidio logs the text that it fails on, and its e-mail check would download the public-suffix list.
logging.getLogger("presidio-analyzer").disabled = True
tldextract.tldextract.TLD_EXTRACTOR = suffixes.OFFLINE

_PLAUSIBLE = 0.1

_CODE = re.compile(r"(?=.*\d)(?=.*[A-Z])[A-ZÄÖÜ\d -]{6,}")
_SLICE = re.compile(r"[\w)\]]\[\d*::\d*[\]-]")
_LABEL_END = re.compile(r"[g-zG-Z]:\Z")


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
    return [rule_of(recognizer, entity) for recognizer in recognizers().get(entity, ())]


def predefined() -> dict[str, Any]:
    """Presidio's pattern recognizers, by the name of their class."""
    return {type(each).__name__: each for own in recognizers().values() for each in own}


def rule_of(recognizer: Any, entity: str, context_words: Sequence[str] = (), threshold: float = CONFIDENT) -> Rule:
    """The rule for one of Presidio's recognizers. The entity's name is a context word too."""
    scoring = Scoring([*(context_words or recognizer.context or ()), re.sub("^[A-Z]{2}_", "", entity)], threshold)
    candidates = f"(?ims:{any_of(re2_superset(each.regex) for each in recognizer.patterns)})"
    return Rule(candidates, partial(_analyze, recognizer, entity, scoring))


def _analyze(recognizer: Any, entity: str, scoring: Scoring, text: str, start: int, end: int) -> Iterator[Span]:
    # Presidio's patterns backtrack, so they get a bounded window; a longer candidate is masked unchecked.
    if end - start > 512:
        yield Span(start, end, entity)
        return
    context = before(text, start)
    if _SLICE.fullmatch(text, max(0, start - 2), end + 1):
        return
    looks_back = any("(?<=" in each.regex for each in recognizer.patterns)
    offset = start - len(context) if looks_back else max(0, start - 2)
    if not looks_back and _LABEL_END.search(context[-2:]):  # "addr:" is not the head of an IPv6 address.
        offset = start
    # Presidio's word boundaries count Chinese characters as letters.
    window = IDEOGRAPHS.sub(" ", text[offset : end + 1])
    spans = []
    for result in recognizer.analyze(window, recognizer.supported_entities):
        low, high = max(start, offset + result.start), min(end, offset + result.end)
        value = text[low:high].rstrip(" _")
        # Capitals among digits are a shape of their own, which a bare number lacks.
        is_code = result.score >= _PLAUSIBLE and _CODE.fullmatch(value)
        if value and scoring.counts(max(result.score, CONFIDENT) if is_code else result.score, text, start):
            spans.append(Span(low, low + len(value), entity))
    yield from without_overlaps(spans)
