"""Named entities from `handrail-en` or `handrail-zh`.

The encoder's first layer reads every token. On its output a head, the picker, marks each word that might be part of a
name. Only those words and their neighbours go through the other layers, and on to the head that labels them.
"""

import os
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from handrail.detect.rules import Span
from handrail.models.built_in import BUILT_IN_MODELS, PICKER_LAYERS, TOKENIZER, WEIGHTS, head_file
from handrail.models.encoder import Embedder, Window, compile_layers
from handrail.models.head import LABELS, Head
from handrail.models.words import Decoder

_WORTH_READING = 0.1  # The picker's chance that a word is part of a name.
_NEIGHBOURS = 4  # Words on each side.
_DEFAULT_THREADS = 4


class HeadTagger:
    def __init__(self, name: str, folder: Path) -> None:
        try:
            with np.load(folder / WEIGHTS) as weights:
                self._embedder = Embedder(folder / TOKENIZER, weights)
                self._first_layers = compile_layers(weights, range(PICKER_LAYERS))
                self._other_layers = compile_layers(weights, range(PICKER_LAYERS, BUILT_IN_MODELS[name].layers))
        except (BadZipFile, EOFError, ValueError, zlib.error):
            raise ValueError(f"{folder} is damaged; delete it, and run `handrail models install`") from None
        self._picker, self._head = Head(head_file(name, "picker")), Head(head_file(name, "head"))
        self._decoder = Decoder(LABELS)
        self.entities = self._decoder.entities
        asked = os.environ.get("OMP_NUM_THREADS", "")
        self._threads = max(1, int(asked)) if asked.isdecimal() else min(_DEFAULT_THREADS, os.cpu_count() or 1)

    def __call__(self, texts: Sequence[str]) -> list[list[Span]]:
        with ThreadPoolExecutor(self._threads, "model") as threads:
            return list(threads.map(self._spans, texts))

    def _spans(self, text: str) -> list[Span]:
        return [span for window in self._embedder.windows(text) for span in self._spans_in(text, window)]

    def _spans_in(self, text: str, window: Window) -> Iterator[Span]:
        rows = self._first_layers(window.embeddings)
        is_picked = 1 - self._picker.chances(rows[window.firsts], window.spellings)[:, 0] > _WORTH_READING
        if not is_picked.any():
            return
        kept_words = np.convolve(is_picked, np.ones(2 * _NEIGHBOURS + 1))[_NEIGHBOURS:-_NEIGHBOURS] > 0
        # The marks at the window's two ends always stay.
        tokens_per_word = np.diff([*window.firsts, len(rows) - 1])
        kept_tokens = np.concatenate([[True] * window.firsts[0], kept_words.repeat(tokens_per_word), [True]])
        rows[kept_tokens] = self._other_layers(rows[kept_tokens])
        chances = np.zeros((len(window.words), len(LABELS)))
        chances[kept_words] = self._head.chances(rows[window.firsts][kept_words], window.spellings[kept_words])
        yield from self._decoder.spans(text, window.words, chances)
