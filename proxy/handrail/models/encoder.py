"""A BERT or RoBERTa encoder on the 8-bit weights from `conversion.py`."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from handrail.models.graph import Graph
from handrail.models.words import MOST_TOKENS, OVERLAP_TOKENS, Array, Offsets, collapse_spaces, padded, words_of


class Window(NamedTuple):
    """As much of a text as the encoder takes at once."""

    words: Offsets
    firsts: list[int]  # The index of each word's first token.
    embeddings: Array  # A row for each token.
    spellings: Array  # For each word, its embedding with and without a capital, which tells `lisa` from `Regards`.


class Embedder:
    """Splits text into tokens, and looks up their vectors."""

    def __init__(self, tokenizer_file: Path, weights: Mapping[str, Array]) -> None:
        self._tokenizer = tokenizer = Tokenizer.from_file(str(tokenizer_file))
        collapse_spaces(tokenizer)
        tokenizer.enable_truncation(MOST_TOKENS, stride=OVERLAP_TOKENS)
        tokenizer.encode_special_tokens = True  # A `[SEP]` in a user's text stays text.
        self._space = tokenizer.encode(" a", add_special_tokens=False).tokens[0][:-1]
        self._unknown = tokenizer.token_to_id("[UNK]") or tokenizer.token_to_id("<unk>")
        self._words, self._scales = weights["words"], weights["words.scales"]
        self._positions = weights["positions"].astype(np.float32)

    def windows(self, text: str) -> Iterator[Window]:
        """A text with more tokens than the encoder takes gives overlapping windows."""
        first = self._tokenizer.encode(padded(text))
        for encoded in (first, *first.overflowing):
            words, firsts = words_of(text, encoded.offsets)
            if words:
                ids = encoded.ids
                embeddings = self._words[ids] * self._scales[ids, None] + self._positions[: len(ids)]
                yield Window(words, firsts, embeddings, self._spellings([text[start:end] for start, end in words]))

    def _spellings(self, words: list[str]) -> Array:
        tokens = (self._space + case(word) for word in words for case in (str.title, str.lower))
        rows = self._words[[self._tokenizer.token_to_id(token) or self._unknown for token in tokens]].astype(np.float32)
        return np.reshape(rows / np.linalg.norm(rows, axis=1, keepdims=True), (len(words), -1))


def compile_layers(weights: Mapping[str, Array], layers: range) -> Callable[[Array], Array]:
    """Some of the encoder's layers, as a function of one window's rows. Layer 0 takes its embeddings.

    Inputs are rounded to 8 bits by their range, so in a batch one text would change the result for another.
    """
    graph, hadamard = Graph(), weights["spread"]

    def linear(name: str, given: str) -> str:
        if f"{name}.damping" in weights:
            given = graph.add("Mul", given, weights[f"{name}.damping"])
        matrix, scales, bias = (weights[name + part] for part in ("", ".scales", ".bias"))
        spread = graph.add("MatMul", graph.add("Reshape", given, np.array([-1, len(hadamard)])), hadamard)
        given = graph.add("Reshape", spread, np.array([1, -1, len(matrix)]))
        return graph.add("com.microsoft.DynamicQuantizeMatMul", given, matrix, scales, "", bias)

    def norm(name: str, given: str) -> str:
        return graph.add("LayerNormalization", given, *weights[name], epsilon=float(weights["epsilon"]))

    def residual(name: str, skipped: str, given: str) -> str:
        return norm(f"{name}.norm", graph.add("Add", skipped, linear(name, given)))

    width = weights["norm"].shape[1]
    rows = norm("norm", graph.INPUT) if layers.start == 0 else graph.INPUT
    for layer in layers:
        joined = linear(f"{layer}.attention", rows)
        parts = [graph.add("Slice", joined, *np.array([[at * width], [(at + 1) * width], [2]])) for at in range(3)]
        heard = graph.add("com.microsoft.MultiHeadAttention", *parts, num_heads=int(weights["attention_heads"]))
        rows = residual(f"{layer}.mix", rows, heard)
        rows = residual(f"{layer}.narrow", rows, graph.add("com.microsoft.Gelu", linear(f"{layer}.widen", rows)))
    return graph.compile(rows)
