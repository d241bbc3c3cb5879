"""Precision, recall and cost for each entity, beside stock Presidio's, on labelled JSON lines."""

import argparse
import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from time import process_time
from typing import NamedTuple

from benchmarks import labelled
from benchmarks.labelled import Row
from benchmarks.stock import MODELS, Stock
from handrail.detect import injection, names
from handrail.detect.entities import all_entities, expanded
from handrail.detect.rules import Span
from handrail.jsonio import utf8
from handrail.policy import preview
from handrail.policy.loading import Policy, Source
from handrail.policy.problems import PolicyError
from handrail.stages.privacy.pii import Pii

NAMES_POLICY = Path(__file__).parent.parent / "policies/names.yaml"
HEADINGS = ("Found", "Precision", "Recall", "F1", "Hidden", "ms/KB")


class Score(NamedTuple):
    labelled: int
    found: int
    right: int  # Of those found, the ones that overlap a label of their entity.
    recalled: int
    hidden: int  # Labels with every letter and digit inside some span, of whatever entity.

    @classmethod
    def of(cls, entity: str, rows: Sequence[Row], spans: Sequence[Sequence[Span]]) -> "Score":
        counts = []
        for row, every in zip(rows, spans, strict=True):
            labels, found = ([each for each in side if each.entity == entity] for side in (row.spans, every))
            masked = {at for span in every for at in range(span.start, span.end)}
            hidden = sum(all(at in masked or not row.text[at].isalnum() for at in range(*each[:2])) for each in labels)
            counts.append((len(labels), len(found), _overlapping(found, labels), _overlapping(labels, found), hidden))
        return cls(*map(sum, zip(*counts, strict=True)))

    def cells(self) -> list[str]:
        if not self.labelled:
            return [str(self.found), "", "", "", ""]
        precision, recall = self.right / (self.found or 1), self.recalled / self.labelled
        shares = (precision, recall, 2 * precision * recall / (precision + recall or 1), self.hidden / self.labelled)
        return [str(self.found), *(f"{share:.3f}" for share in shares)]


def _overlapping(spans: Sequence[Span], others: Sequence[Span]) -> int:
    return sum(any(span.start < other.end and other.start < span.end for other in others) for span in spans)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--policy", type=Path, help="default: policies/names.yaml if its models are installed")
    options = parser.parse_args()
    sets = {path: labelled.read(path) for path in options.data}
    try:
        policy = Source(options.policy or NAMES_POLICY).load()
    except PolicyError as error:
        if options.policy:
            raise SystemExit(str(error)) from None
        print(f"{error}\nMeasuring the default policy instead, which finds no names.\n")
        policy = Source().load()
    stages = [stage for stage in policy.stages if isinstance(stage, Pii)]
    if len(stages) != 1:
        raise SystemExit(f"{options.policy} must have one pii stage, and has {len(stages)}.")
    for path, rows in sets.items():
        report(path, rows, policy, stages[0])


def report(path: Path, rows: Sequence[Row], policy: Policy, given: Pii) -> None:
    def with_entities(entities: Sequence[str], **others: object) -> tuple[Policy, Pii]:
        stage = Pii(
            **{**dict(given), "name": "pii", "apply_to": ["input"], "actions": {}, "entities": entities, **others}
        )
        stage.prepare()
        return replace(policy, stages=[stage]), stage

    texts = [row.text for row in rows]
    kilobytes = sum(len(utf8(text)) for text in texts) / 1000 or 1
    kinds = {span.entity for row in rows for span in row.spans}
    findable = {*all_entities(), *names.ENTITIES}
    entities = sorted({*expanded(given.entities), *given.patterns, *(kinds & findable)})
    entities = entities if given.ner else [each for each in entities if each not in names.ENTITIES]
    whole, stage = with_entities(entities)

    started = process_time()  # The models run first, as they remember what they have read.
    if stage.name_finder:
        for at in range(0, len(texts), 100):
            asyncio.run(stage.name_finder.find(texts[at : at + 100]))
    seconds = dict.fromkeys(names.ENTITIES, process_time() - started)
    for entity in set(entities).difference(names.ENTITIES):
        alone, _ = with_entities([entity], ner={}, patterns={k: v for k, v in given.patterns.items() if k == entity})
        started = process_time()
        _spans(alone, texts)
        seconds[entity] = process_time() - started

    language = "zh" if 2 * sum(bool(re.search(f"[{names.HAN}]", text)) for text in texts) > len(texts) else "en"
    stock = Stock(language, texts)
    ours, theirs = _spans(whole, texts), stock.spans()
    table = [["", "", "Handrail", *[""] * 5, "Presidio"], ["Entity", "Labelled", *HEADINGS, *HEADINGS]]
    for entity in entities:
        own, other = Score.of(entity, rows, ours), Score.of(entity, rows, theirs)
        if own.labelled or own.found or other.found:
            cost = f"{1000 * stock.seconds_for(entity) / kilobytes:.2f}" if entity in stock.entities else ""
            own_cost = f"{1000 * seconds[entity] / kilobytes:.2f}"
            table.append([entity, str(own.labelled), *own.cells(), own_cost, *other.cells(), cost])

    print(f"{path}: {len(rows)} texts, {kilobytes:.0f} KB")
    print(f"Presidio runs with {stock.model or f'no language model, as {MODELS[language]} is not installed'}.")
    for first, *cells in table:
        print(first.ljust(max(len(line[0]) for line in table)), *(cell.rjust(9) for cell in cells))
    if unknown := kinds.difference(entities):
        print(f"Labelled, but not looked for: {', '.join(sorted(unknown))}.")
    print(f"The rules of prompt_injection flag {sum(bool(injection.kind_in(text)) for text in texts)} of the texts.\n")


def _spans(policy: Policy, texts: Sequence[str]) -> list[list[Span]]:
    return [[Span(*span.values()) for span in preview.spans(policy, text)] for text in texts]


if __name__ == "__main__":
    main()
