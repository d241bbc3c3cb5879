"""Trains the heads of `handrail-en` or `handrail-zh` on labelled JSON lines. The encoder stays as it is.

python -m benchmarks.train_names handrail-zh train.jsonl

It needs the extras `ner` and `torch`.
"""

import argparse
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from benchmarks import labelled, phrasings
from benchmarks.labelled import Row
from handrail.detect.rules import Span
from handrail.models import built_in, head
from handrail.models.built_in import BUILT_IN_MODELS
from handrail.models.encoder import Embedder, compile_layers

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
    parser.add_argument("--only", choices=["head", "picker"], help="leave the other one as it is")
    options = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    rows = [row for path in options.data for row in labelled.read(path)]
    rows += _more_english(rows) if options.model == "handrail-en" else _more_chinese(rows)
    built_in.install(options.model)
    for part, layers in (("picker", built_in.PICKER_LAYERS), ("head", BUILT_IN_MODELS[options.model].layers)):
        if options.only in (None, part):
            weights = train(list(examples(options.model, layers, rows)))
            save_file({name: each.half() for name, each in weights.items()}, built_in.head_file(options.model, part))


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


def examples(model: str, layers: int, rows: Sequence[Row]) -> Iterator[Example]:
    folder = built_in.encoder_folder(model)
    with np.load(folder / built_in.WEIGHTS) as weights:
        embedder, encode = Embedder(folder / built_in.TOKENIZER, weights), compile_layers(weights, range(layers))
    for row in rows:
        for window in embedder.windows(row.text):
            features = np.hstack([encode(window.embeddings)[window.firsts], window.spellings])
            yield torch.from_numpy(features), torch.tensor(list(_labels(window.words, row.spans)))


def _labels(words: Sequence[tuple[int, int]], spans: Sequence[Span]) -> Iterator[int]:
    previous = None
    for start, end in words:
        span = next((span for span in spans if span.start < end and start < span.end), None)
        label = (
            f"{'I' if span is previous else 'B'}-{span.entity.replace('STREET_ADDRESS', 'LOCATION')}" if span else ""
        )
        yield head.LABELS.index(label) if label in head.LABELS else 0
        previous = span


def scores(weights: Mapping[str, torch.Tensor], rows: torch.Tensor, dropout: float = 0) -> torch.Tensor:
    """The network of `head.Head`, from batch × words × features to batch × words × labels. Zeros are padding."""

    def linear(name: str, given: torch.Tensor) -> torch.Tensor:
        return functional.linear(given, weights[f"{name}.weight"], weights[f"{name}.bias"])

    is_word = rows.any(2)[:, None]
    hidden = functional.gelu(linear("in", rows * functional.dropout(torch.ones_like(rows[:, :1]), dropout))).mT
    for dilation in head.DILATIONS:
        around = weights[f"around{dilation}.weight"], weights[f"around{dilation}.bias"]
        given = functional.dropout(hidden * is_word, dropout)
        hidden = hidden + functional.gelu(functional.conv1d(given, *around, padding="same", dilation=dilation))
    return linear("out", hidden.mT)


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
            guesses = scores(weights, features, DROPOUT)
            optimiser.zero_grad()
            functional.cross_entropy(guesses.mT, labels, reduction="sum", label_smoothing=0.01).backward()
            optimiser.step()
            schedule.step()
    trained = {name: each.detach() for name, each in weights.items()}
    trained["in.weight"] /= spread  # So that the head takes features as they come.
    trained["in.bias"] -= trained["in.weight"] @ mean
    return trained


if __name__ == "__main__":
    main()
