"""Presidio's way to judge a match: a weak one counts only after a context word."""

import re
from collections.abc import Iterable

from handrail.detect.folding import fold
from handrail.detect.patterns import any_of
from handrail.detect.surroundings import before

CONFIDENT = 0.4  # Presidio scores weaker patterns to be believed only beside a context word.

_CONTEXT_ADDS = 0.35
_WORD_JOINS = re.compile(r"[_-]|(?<=[a-z])(?=[A-Z])")


class Scoring:
    def __init__(self, context_words: Iterable[str], threshold: float = CONFIDENT) -> None:
        self._threshold = threshold
        phrases = sorted({_as_words(fold(phrase)) for phrase in context_words})
        # Short ones must be whole: "sin" is in "using".
        self._context_words = re.compile(
            any_of(
                rf"(?<![a-z]){re.escape(each)}s?(?![a-z])" if len(each) <= 3 and each.isascii() else re.escape(each)
                for each in phrases
            )
        )

    def is_enough(self, score: float) -> bool:
        return score > 0 and score >= self._threshold

    def counts(self, score: float, text: str, start: int) -> bool:
        """Whether a match with this score counts at `start`."""
        if self.is_enough(score):
            return True
        if score == 0 or max(round(score + _CONTEXT_ADDS, 6), CONFIDENT) < self._threshold:
            return False
        context = before(text, start)
        return any(map(self._context_words.search, (_as_words(context), context.lower())))


def _as_words(text: str) -> str:
    return _WORD_JOINS.sub(" ", text).lower()
