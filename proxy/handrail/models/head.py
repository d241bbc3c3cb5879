"""The small network that turns a pretrained encoder's output for each word into its label."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch.nn import functional

from handrail.detect.names import ENTITIES
from handrail.models.transformer import Tensor, Transformer, words_of

LABELS = ["O", *(f"{place}-{entity}" for entity in ENTITIES for place in "BI")]
DILATIONS = (1, 2)


def features(encoder: Transformer, texts: Sequence[str]) -> Iterator[tuple[int, list[tuple[int, int]], Tensor]]:
    """For each window: its text's index, its words, and a row for each of those.

    A row also has the word's embedding with and without a capital, which tells `lisa` from `Regards`.
    """
    vectors, tokenizer = encoder.model.get_input_embeddings().weight.detach(), encoder.tokenizer
    space = tokenizer.tokenize(" a")[0][:-1]
    for window in encoder.windows(texts):
        words, outputs = words_of(texts[window.text], window)
        if not words:
            continue
        written = [texts[window.text][start:end] for start, end in words]
        spelt = [space + case(word) for word in written for case in (str.title, str.lower)]
        spellings = functional.normalize(vectors[tokenizer.convert_tokens_to_ids(spelt)].float()).view(len(words), -1)
        yield window.text, words, torch.cat([outputs, spellings], 1)


def scores(weights: Mapping[str, Tensor], rows: Tensor, dropout: float = 0) -> Tensor:
    """From batch × words × features to batch × words × labels. Rows of zeros are padding."""

    def linear(name: str, given: Tensor) -> Tensor:
        return functional.linear(given, weights[f"{name}.weight"], weights[f"{name}.bias"])

    is_word = rows.any(2)[:, None]
    hidden = functional.gelu(linear("in", rows * functional.dropout(torch.ones_like(rows[:, :1]), dropout))).mT
    for dilation in DILATIONS:
        around = weights[f"around{dilation}.weight"], weights[f"around{dilation}.bias"]
        given = functional.dropout(hidden * is_word, dropout)
        hidden = hidden + functional.gelu(functional.conv1d(given, *around, padding="same", dilation=dilation))
    return linear("out", hidden.mT)
