"""Rules for an operator's own terms and patterns."""

import re
from collections.abc import Sequence

from handrail.detect.folding import fold
from handrail.detect.patterns import literal, operator_pattern
from handrail.detect.rules import Rule, labelled

_BETWEEN_CHINESE = re.compile("(?<=[一-鿿])(?=[一-鿿])")


def rules_for(terms: Sequence[str], patterns: Sequence[str]) -> list[Rule]:
    rules = [Rule(operator_pattern(source), labelled("pattern"), longest=False) for source in patterns]
    if terms:
        # A term still counts when a line break falls between its words.
        spellings = {
            r"\s+".join(_BETWEEN_CHINESE.sub(r"\\s*", literal(word)) for word in fold(spelling).split())
            for term in terms
            for spelling in (term.lower(), term.casefold(), term)
            if spelling != term or not term.isascii() or term == term.lower()
        }
        rules.append(Rule(f"(?i:{'|'.join(sorted(spellings))})", labelled("term")))
    return rules
