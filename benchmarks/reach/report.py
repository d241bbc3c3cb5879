"""The table of figures, and the list of what went wrong."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from benchmarks.reach.rows import Row
from benchmarks.reach.scoring import Hits

ByText = Mapping[str, Hits]
CONTEXT = 50


def figure(row: Row, found: ByText) -> float:
    return row.measure.figure(row.samples, [found[sample.text] for sample in row.samples])


def passes(row: Row, found: ByText) -> bool:
    return row.measure.meets(figure(row, found), row.target)


def table(rows: Sequence[Row], ours: ByText, peers: Mapping[str, ByText | None]) -> Iterator[str]:
    lines = [["What", "Count", "Handrail", "Target", "Met", *peers]]
    for row in rows:
        measure = row.measure
        own, *others = (f"{figure(row, each):.1f}{measure.unit}" if each else "" for each in (ours, *peers.values()))
        count = sum(map(measure.count, row.samples))
        target = f"{'≥' if measure.counts_successes else '≤'} {row.target}{measure.unit}"
        lines.append([row.title, f"{count:,}", own, target, "yes" if passes(row, ours) else "NO", *others])
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for title, *cells in lines:
        yield "  ".join([title.ljust(first), *map(str.rjust, cells, widths)])


def misses(row: Row, found: ByText) -> Iterator[str]:
    """One example for each origin, the most frequent first."""
    groups = defaultdict(list)
    for sample in row.samples:
        text = sample.text
        for start, end in row.measure.faults(sample, found[text]):
            shown = f"{text[max(start - CONTEXT, 0) : start]}«{text[start:end][:80]}»{text[end : end + 20]}"
            groups[sample.origin].append(shown)
    if groups:
        yield f"\n{row.title}"
    for origin, examples in sorted(groups.items(), key=lambda group: -len(group[1])):
        yield f"{len(examples):5}  {origin[:30]:30}  {examples[0]!r}"
