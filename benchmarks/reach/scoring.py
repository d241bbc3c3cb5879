"""The measures: each says what went wrong in a sample, and what figure that makes."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from benchmarks.reach.samples import Range, Sample


class Hit(NamedTuple):
    start: int
    end: int
    type: str


Hits = Sequence[Hit]


def _uncovered(text: str, wanted: Range, covers: Iterable[Range | Hit]) -> bool:
    """Whether a letter or digit of the wanted range is outside all the covers."""
    near = [cover for cover in covers if cover[0] < wanted[1] and cover[1] > wanted[0]]
    return any(text[at].isalnum() and not any(cover[0] <= at < cover[1] for cover in near) for at in range(*wanted))


def missed(sample: Sample, hits: Hits) -> list[Range]:
    return [value for value in sample.planted if _uncovered(sample.text, value, hits)]


def strays(sample: Sample, hits: Hits) -> list[Range]:
    """The masked ranges that take a letter or digit from outside the planted values."""
    ranges = sorted({(hit.start, hit.end) for hit in hits})
    return [each for each in ranges if _uncovered(sample.text, each, sample.planted + sample.optional)]


def first_stray(sample: Sample, hits: Hits) -> list[Range]:
    return strays(sample, hits)[:1]


def strays_in_code(sample: Sample, hits: Hits) -> list[Range]:
    """Code really holds its authors' addresses and phones."""
    return strays(sample, [hit for hit in hits if hit.type not in ("EMAIL_ADDRESS", "PHONE_NUMBER")])


class Measure(NamedTuple):
    faults: Callable[[Sample, Hits], list[Range]]
    count: Callable[[Sample], int]
    per: int
    unit: str
    counts_successes: bool = False

    def figure(self, samples: Sequence[Sample], found: Sequence[Hits]) -> float:
        total = sum(map(self.count, samples))
        faults = sum(len(self.faults(sample, hits)) for sample, hits in zip(samples, found, strict=True))
        return self.per * (total - faults if self.counts_successes else faults) / total

    def meets(self, figure: float, target: float) -> bool:
        return figure >= target if self.counts_successes else figure <= target


HIDDEN = Measure(missed, lambda sample: len(sample.planted), 100, "%", counts_successes=True)
TOUCHED = Measure(first_stray, lambda sample: 1, 100, "%")
HITS_A_MB = Measure(strays_in_code, lambda sample: sample.size, 1_000_000, "")
HITS_IN_CELLS = Measure(strays, lambda sample: sample.size, 1000, "")
