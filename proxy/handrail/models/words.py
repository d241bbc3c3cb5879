"""From a tokenizer's tokens to words, and from each word's label to named entities."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, normalizers

from handrail.detect.names import ACCENTS, HAN, entity_of
from handrail.detect.rules import Span

Array = NDArray[Any]
Offsets = Sequence[tuple[int, int]]

MOST_TOKENS = 512
OVERLAP_TOKENS = 32

_SURE = 0.5
_LABEL = re.compile(r"(?:([BIESLUM])[-_])?(.*)")
_INSIDE_WORD = re.compile(rf"(?:[^\W{HAN}]|[{ACCENTS}]){{2}}")


def collapse_spaces(tokenizer: Tokenizer) -> None:
    """Makes it read white space as one space, since to a byte-level tokenizer each space is a token."""
    one_space = normalizers.Replace(Regex(r"\s+"), " ")
    tokenizer.normalizer = normalizers.Sequence([one_space, *([tokenizer.normalizer] if tokenizer.normalizer else [])])


def padded(text: str) -> str:
    """What to give a tokenizer. A word with no space before it would be another token."""
    return f" {text}"


def words_of(text: str, tokens: Offsets) -> tuple[Offsets, list[int]]:
    """Each word, and the index of its first token. Every Chinese token is a word.

    `tokens` are offsets in the padded text, and are empty for the model's own marks.
    """
    words: list[tuple[int, int]] = []
    firsts = []
    for at, (start, end) in enumerate(tokens):
        end = max(0, end - 1)
        start = end - len(text[max(0, start - 1) : end].lstrip())
        if start == end:
            continue
        if words and (start < words[-1][1] or (start == words[-1][1] and _INSIDE_WORD.match(text, start - 1))):
            words[-1] = (words[-1][0], end)
        else:
            words.append((start, end))
            firsts.append(at)
    return words, firsts


class Decoder:
    """Reads labels such as `B-PER` by their usual names."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._columns: dict[str, tuple[list[int], list[int]]] = {}  # Those that begin it, and those that go on.
        for column, label in enumerate(labels):
            parts = _LABEL.fullmatch(label)
            if parts and (entity := entity_of(parts[2])):
                self._columns.setdefault(entity, ([], []))[parts[1] not in ("B", "S", "U")].append(column)
        self.entities = frozenset(self._columns)

    def spans(self, text: str, words: Offsets, chances: Array) -> Iterator[Span]:
        """`chances` has a row for each word, and a column for each label."""
        for entity, columns in self._columns.items():
            span = None
            totals = [chances[:, each].sum(1).tolist() for each in columns]
            for (start, end), begins, goes_on in zip(words, *totals, strict=True):
                is_part = begins + goes_on > _SURE
                # Chinese names can follow one another with nothing between; English ones cannot.
                if span and is_part and (goes_on > begins or text[span.end - 1].isascii()):
                    span = span._replace(end=end)
                    continue
                if span:
                    yield span
                span = Span(start, end, entity) if is_part else None
            if span:
                yield span
