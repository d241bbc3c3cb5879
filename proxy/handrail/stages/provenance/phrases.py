"""Runs of six words, by which `strict` knows text that was copied from a stranger's."""

import re
from collections.abc import Iterator

from handrail.stages.provenance.values import UNSPACED

LENGTH = 6

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")


def words_in(text: str) -> list[str]:
    return _WORD.findall(text)


def phrases_in(text: str) -> Iterator[int]:
    """A hash of each run of words. The hashes differ in every process, so they are never stored."""
    found = words_in(text)
    return map(hash, zip(*(found[at:] for at in range(LENGTH)), strict=False))


def phrase_at(text: str, index: int) -> tuple[int, int]:
    """Where the run with this index starts and ends."""
    spans = [
        match.span() for at, match in zip(range(index + LENGTH), _WORD.finditer(text), strict=False) if at >= index
    ]
    return spans[0][0], spans[-1][1]
