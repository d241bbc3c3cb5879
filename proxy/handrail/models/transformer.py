"""Hugging Face models, with PyTorch on the CPU."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import transformers

from handrail.models.words import MOST_TOKENS, OVERLAP_TOKENS, Offsets, collapse_spaces, padded

Tensor = Any

_BATCH_TOKENS = 1024
_MOST_PADDING = 8
# Half precision is over twice as fast where the processor has it, and far slower where it has not.
_PRECISION = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Window(NamedTuple):
    text: int  # Its index.
    tokens: Offsets  # In the padded text.
    output: Tensor


class Transformer:
    def __init__(self, folder: str, kind: str) -> None:
        """`kind` is one of the library's Auto classes."""
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self.tokenizer.padding_side = "right"
        collapse_spaces(self.tokenizer.backend_tokenizer)
        self.model, report = getattr(transformers, kind).from_pretrained(
            folder, dtype=_PRECISION, trust_remote_code=False, output_loading_info=True
        )
        # The library fills them with random numbers, and the model would then find nothing.
        if untrained := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"it was not trained for this task, as it has no {untrained[0]}")

    @property
    def labels(self) -> list[str]:
        return [label for _, label in sorted(self.model.config.id2label.items())]

    def windows(self, texts: Sequence[str]) -> Iterator[Window]:
        """The model's output for each text. One with more tokens than the model takes gives overlapping windows."""
        most = min(MOST_TOKENS, self.tokenizer.model_max_length, self.model.config.max_position_embeddings)
        encoded = self.tokenizer(
            [padded(text) for text in texts],
            truncation=True,
            max_length=most,
            stride=min(OVERLAP_TOKENS, most // 4),
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            split_special_tokens=True,  # A `[SEP]` in a user's text stays text.
        )
        for batch in _batches_by_length([len(each) for each in encoded["input_ids"]]):
            inputs = self.tokenizer.pad({"input_ids": [encoded["input_ids"][at] for at in batch]}, return_tensors="pt")
            with torch.no_grad():
                outputs = self.model(**inputs)[0].float()
            for at, output in zip(batch, outputs, strict=True):
                yield Window(encoded["overflow_to_sample_mapping"][at], encoded["offset_mapping"][at], output)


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
