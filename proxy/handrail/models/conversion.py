"""Turns the first layers of a published BERT or RoBERTa into the 8-bit weights that `encoder.py` runs.

A matrix's input is rounded to 8 bits as it runs, and its few large values would leave no bits for the rest. So the
input is first evened out, and the matrix is changed here to undo that.
"""

import json
from functools import reduce
from pathlib import Path

import numpy as np
from safetensors import safe_open

from handrail.models.words import Array

# Without VNNI, x86 adds two products of a byte and a weight in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 64
# A Hadamard matrix, which spreads each value over 32 columns. Without it, English F1 was 0.013 lower.
_SPREAD = reduce(np.kron, [np.array([[1.0, 1.0], [1.0, -1.0]])] * 5)


def convert(config_file: Path, weights_file: Path, layers: int) -> dict[str, Array]:
    config = json.loads(config_file.read_text("utf-8"))
    source = _Source(weights_file)
    first_position = config["pad_token_id"] + 1 if config["model_type"] == "roberta" else 0
    words, word_scales = _quantized(source["embeddings.word_embeddings.weight"])
    positions = source["embeddings.position_embeddings.weight"][first_position:]
    norm = source.joined("embeddings.LayerNorm")
    weights = {
        "attention_heads": np.array(config["num_attention_heads"]),
        "epsilon": np.array(config["layer_norm_eps"]),
        "spread": _SPREAD.astype(np.float32),
        "words": words,
        "words.scales": word_scales,
        "positions": (positions + source["embeddings.token_type_embeddings.weight"][0]).astype(np.float16),
        "norm": np.stack(norm),
    }
    for layer in range(layers):
        at = f"encoder.layer.{layer}"
        attention = source.joined(*(f"{at}.attention.self.{part}" for part in ("query", "key", "value")))
        weights |= _linear(f"{layer}.attention", *attention, after_norm=norm)
        weights |= _linear(f"{layer}.mix", *source.joined(f"{at}.attention.output.dense"))
        norm = source.joined(f"{at}.attention.output.LayerNorm")
        weights[f"{layer}.mix.norm"] = np.stack(norm)
        weights |= _linear(f"{layer}.widen", *source.joined(f"{at}.intermediate.dense"), after_norm=norm)
        weights |= _linear(f"{layer}.narrow", *source.joined(f"{at}.output.dense"))
        norm = source.joined(f"{at}.output.LayerNorm")
        weights[f"{layer}.narrow.norm"] = np.stack(norm)
    return weights


class _Source:
    """Published weights, by names without the model's prefix. Older files call a norm's two parts gamma and beta."""

    def __init__(self, path: Path) -> None:
        self._file = safe_open(path, "numpy")
        stored = self._file.keys()
        self._names = {key.partition(".")[2].replace("gamma", "weight").replace("beta", "bias"): key for key in stored}

    def __getitem__(self, name: str) -> Array:
        return np.asarray(self._file.get_tensor(self._names[name]))

    def joined(self, *names: str) -> tuple[Array, Array]:
        """The weight and the bias of one module, or of several as one."""
        weight, bias = (np.concatenate([self[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
        return weight, bias


def _linear(name: str, weight: Array, bias: Array, after_norm: tuple[Array, Array] | None = None) -> dict[str, Array]:
    parts = {f"{name}.bias": bias}
    if after_norm:
        # A few of a norm's outputs are twenty times the rest. Its large gains and biases show which to damp.
        size = abs(after_norm[0]) + 2 * abs(after_norm[1])
        excess = np.maximum(size / np.median(size), 1)
        weight, parts[f"{name}.damping"] = weight * excess, 1 / excess
    rows, scales = _quantized((weight.reshape(-1, len(_SPREAD)) @ _SPREAD / len(_SPREAD)).reshape(weight.shape))
    return parts | {name: np.ascontiguousarray(rows.T), f"{name}.scales": scales}


def _quantized(rows: Array) -> tuple[Array, Array]:
    """Whole numbers, and for each row the scale that restores them."""
    scales = np.maximum(abs(rows).max(1), 1e-12) / _LARGEST_WEIGHT
    return np.rint(rows / scales[:, None]).astype(np.int8), scales.astype(np.float32)
