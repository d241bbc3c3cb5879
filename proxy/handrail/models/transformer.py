"""Hugging Face models, on the CPU."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import transformers
from tokenizers import Regex, normalizers

from handrail.detect.names import ACCENTS, HAN

Tensor = Any

_MOST_TOKENS = 512
_OVERLAP_TOKENS = 32
_BATCH_TOKENS = 1024
_MOST_PADDING = 8
# Half precision is over twice as fast where the processor has it, and far slower where it has not.
_PRECISION = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
_INSIDE_WORD = re.compile(rf"(?:[^\W{HAN}]|[{ACCENTS}]){{2}}")

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Window(NamedTuple):
    text: int  # Its index.
    tokens: Sequence[tuple[int, int]]  # Offsets, which are empty for the model's own marks.
    output: Tensor


class Transformer:
    def __init__(self, folder: str, kind: str, **settings: Any) -> None:
        """`kind` is one of the library's Auto classes."""
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self.tokenizer.padding_side = "right"
        # To a byte-level tokenizer each space is a token.
        inner = self.tokenizer.backend_tokenizer
        one_space = normalizers.Replace(Regex(r"\s+"), " ")
        inner.normalizer = normalizers.Sequence([one_space, *([inner.normalizer] if inner.normalizer else [])])
        self.model, report = getattr(transformers, kind).from_pretrained(
            folder, dtype=_PRECISION, trust_remote_code=False, output_loading_info=True, **settings
        )
        # The library fills them with random numbers, and the model would then find nothing.
        if untrained := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"it was not trained for this task, as it has no {untrained[0]}")

    @property
    def labels(self) -> list[str]:
        return [label for _, label in sorted(self.model.config.id2label.items())]

    def windows(self, texts: Sequence[str]) -> Iterator[Window]:
        """The model's output for each text. One with more tokens than the model takes gives overlapping windows."""
        most = min(_MOST_TOKENS, self.tokenizer.model_max_length, self.model.config.max_position_embeddings)
        encoded = self.tokenizer(
            [f" {text}" for text in texts],  # A word with no space before it would be another token.
            truncation=True,
            max_length=most,
            stride=min(_OVERLAP_TOKENS, most // 4),
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            split_special_tokens=True,  # A `[SEP]` in a user's text stays text.
        )
        for batch in _batches_by_length([len(each) for each in encoded["input_ids"]]):
            inputs = self.tokenizer.pad({"input_ids": [encoded["input_ids"][at] for at in batch]}, return_tensors="pt")
            with torch.no_grad():
                outputs = self.model(**inputs)[0].float()
            for at, output in zip(batch, outputs, strict=True):
                tokens = [(max(0, start - 1), max(0, end - 1)) for start, end in encoded["offset_mapping"][at]]
                yield Window(encoded["overflow_to_sample_mapping"][at], tokens, output)


def words_of(text: str, window: Window) -> tuple[list[tuple[int, int]], Tensor]:
    """Each word, and the output for its first token. Every Chinese token is a word."""
    words: list[tuple[int, int]] = []
    firsts = []
    for at, (start, end) in enumerate(window.tokens):
        start = end - len(text[start:end].lstrip())
        if start == end:
            continue
        if words and (start < words[-1][1] or (start == words[-1][1] and _INSIDE_WORD.match(text, start - 1))):
            words[-1] = (words[-1][0], end)
        else:
            words.append((start, end))
            firsts.append(at)
    return words, window.output[firsts]


def _batches_by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Batches of the indexes of similar lengths, since padding costs as much as text."""
    batch: list[int] = []
    for at in sorted(range(len(lengths)), key=lambda at: lengths[at]):
        if batch and (lengths[at] * len(batch) >= _BATCH_TOKENS or lengths[at] - lengths[batch[0]] > _MOST_PADDING):
            yield batch
            batch = []
        batch.append(at)
    if batch:
        yield batch
