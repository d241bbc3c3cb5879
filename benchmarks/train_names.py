"""Trains the head of `handrail-en` or `handrail-zh` on labelled JSON lines. The encoder under it stays as it is.

python -m benchmarks.train_names handrail-zh train.jsonl
"""

import argparse
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn.utils.rnn import pad_sequence

from benchmarks import labelled, phrasings
from benchmarks.labelled import Row
from handrail.detect.rules import Span
from handrail.models import head
from handrail.models.catalog import BUILT_IN_MODELS, HEADS, Model
from handrail.models.transformer import Transformer

WIDTH = 96
EPOCHS = 6
BATCH = 32
DROPOUT = 0.3
PADDING = -100

Example = tuple[torch.Tensor, torch.Tensor]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=list(BUILT_IN_MODELS))
    parser.add_argument("data", type=Path, nargs="+")
    options = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    rows = [row for path in options.data for row in labelled.read(path)]
    rows += _more_english(rows) if options.model == "handrail-en" else _more_chinese(rows)
    model = Model(options.model)
    model.install()
    encoder = Transformer(model.locate(), "AutoModel", num_hidden_layers=BUILT_IN_MODELS[model.name].layers)
    save_file(train(examples(encoder, rows)), HEADS / f"{model.name}.safetensors")


def _more_english(rows: Sequence[Row]) -> list[Row]:
    """The same sentences about other people, and as typed in lower case."""
    names = [row.text[start:end] for row in rows for start, end, entity in row.spans if entity == "PERSON"]
    names = [name for name in names if re.fullmatch(r"[^\W\d]{3,}(?: [\w.'-]+)*", name) and name[0].isupper()]
    names += [name.split()[0] for name in names]
    more = [_renamed(row, names) for row in rows if _names_someone(row)] + list(phrasings.english(names))
    lowered = (row for row in [*rows, *more] if random.random() < (0.4 if _names_someone(row) else 0.25))
    return more + [row._replace(text=row.text.lower()) for row in lowered if len(row.text.lower()) == len(row.text)]


def _more_chinese(rows: Sequence[Row]) -> list[Row]:
    """An encyclopaedia is about emperors and foreigners; users write about colleagues and customers."""
    names = [phrasings.chinese_name() for _ in range(2000)]
    renamed = [_renamed(row, names) for row in rows if _names_someone(row) and random.random() < 0.25]
    return renamed + list(phrasings.chinese(names))


def _names_someone(row: Row) -> bool:
    return any(span.entity == "PERSON" for span in row.spans)


def _renamed(row: Row, names: Sequence[str]) -> Row:
    text, spans, reached = "", [], 0
    for start, end, entity in row.spans:
        text += row.text[reached:start]
        value = random.choice(names) if entity == "PERSON" else row.text[start:end]
        spans.append(Span(len(text), len(text) + len(value), entity))
        text, reached = text + value, end
    return Row(text + row.text[reached:], spans)


def examples(encoder: Transformer, rows: Sequence[Row]) -> list[Example]:
    read = head.features(encoder, [row.text for row in rows])
    return [(features, torch.tensor(list(_labels(words, rows[at].spans)))) for at, words, features in read]


def _labels(words: Sequence[tuple[int, int]], spans: Sequence[Span]) -> Iterator[int]:
    previous = None
    for start, end in words:
        span = next((span for span in spans if span.start < end and start < span.end), None)
        label = (
            f"{'I' if span is previous else 'B'}-{span.entity.replace('STREET_ADDRESS', 'LOCATION')}" if span else ""
        )
        yield head.LABELS.index(label) if label in head.LABELS else 0
        previous = span


def train(examples: Sequence[Example]) -> dict[str, torch.Tensor]:
    sample = torch.cat([features for features, _ in examples[::5]])
    mean, spread = sample.mean(0), sample.std(0) + 1e-4
    spread[len(mean) // 3 :] *= 3  # Spellings are quick to learn by heart, so they start quieter than the context.
    by_length = sorted(examples, key=lambda example: len(example[1]))
    batches = [
        (
            pad_sequence([(features - mean) / spread for features, _ in by_length[at : at + BATCH]], True),
            pad_sequence([labels for _, labels in by_length[at : at + BATCH]], True, PADDING),
        )
        for at in range(0, len(by_length), BATCH)
    ]
    layers = {
        "in": torch.nn.Linear(len(mean), WIDTH),
        **{f"around{dilation}": torch.nn.Conv1d(WIDTH, WIDTH, 3) for dilation in head.DILATIONS},
        "out": torch.nn.Linear(WIDTH, len(head.LABELS)),
    }
    weights = dict(torch.nn.ModuleDict(layers).named_parameters())
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=EPOCHS * len(batches))
    for _ in range(EPOCHS):
        for features, labels in random.sample(batches, len(batches)):
            scores = head.scores(weights, features, DROPOUT)
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(scores.mT, labels, reduction="sum", label_smoothing=0.01).backward()
            optimiser.step()
            schedule.step()
    trained = {name: each.detach() for name, each in weights.items()}
    trained["in.weight"] /= spread  # So that the head takes features as they come.
    trained["in.bias"] -= trained["in.weight"] @ mean
    return trained


if __name__ == "__main__":
    main()
