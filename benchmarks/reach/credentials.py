"""Sets of secrets in their frames, of vendors' tokens, and of what only looks like either."""

from pathlib import Path
from random import Random

from benchmarks.reach.samples import CONTROLS, Sample, fill, read_lines
from benchmarks.reach.values import secret, shaped
from benchmarks.reach.wrappings import as_sent


def labelled(path: Path, random: Random, repeats: int) -> list[Sample]:
    return [
        as_sent(fill(frame, lambda slot: secret(slot, random)), frame, random)
        for frame in read_lines(path)
        for _ in range(repeats)
    ]


def vendor_tokens(folder: Path, random: Random, repeats: int) -> list[Sample]:
    frames = read_lines(folder / "unlabelled.txt")
    return [
        as_sent(fill(random.choice(frames), lambda _, shape=shape: shaped(shape, random)), shape, random)
        for shape in read_lines(folder / "vendors.txt")
        for _ in range(repeats)
    ]


def look_alikes(folder: Path, random: Random, repeats: int) -> list[Sample]:
    return [
        as_sent(shaped(frame.translate(CONTROLS), random), frame, random)
        for frame in read_lines(folder / "look_alikes.txt")
        for _ in range(repeats)
    ]
