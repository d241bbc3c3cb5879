"""Named entities from a transformer's labels for each word."""

import re
from collections.abc import Iterator, Sequence

from safetensors.torch import load_file

from handrail.detect.names import entity_of
from handrail.detect.rules import Span
from handrail.models import head
from handrail.models.catalog import BUILT_IN_MODELS, HEADS
from handrail.models.transformer import Tensor, Transformer, words_of

_SURE = 0.5
_LABEL = re.compile(r"(?:([BIESLUM])[-_])?(.*)")


class TokenTagger:
    """Tags words with any Hugging Face token classifier."""

    def __init__(self, folder: str) -> None:
        self._transformer = Transformer(folder, "AutoModelForTokenClassification")
        self._decoder = _Decoder(self._transformer.labels)
        self.entities = self._decoder.entities

    def __call__(self, texts: Sequence[str]) -> list[list[Span]]:
        spans: list[list[Span]] = [[] for _ in texts]
        for window in self._transformer.windows(texts):
            text = texts[window.text]
            spans[window.text] += self._decoder.spans(text, *words_of(text, window))
        return spans


class HeadTagger:
    def __init__(self, name: str, folder: str) -> None:
        self._encoder = Transformer(folder, "AutoModel", num_hidden_layers=BUILT_IN_MODELS[name].layers)
        self._weights = {key: each.float() for key, each in load_file(HEADS / f"{name}.safetensors").items()}
        self._decoder = _Decoder(head.LABELS)
        self.entities = self._decoder.entities

    def __call__(self, texts: Sequence[str]) -> list[list[Span]]:
        spans: list[list[Span]] = [[] for _ in texts]
        for at, words, rows in head.features(self._encoder, texts):
            spans[at] += self._decoder.spans(texts[at], words, head.scores(self._weights, rows[None])[0])
        return spans


class _Decoder:
    def __init__(self, labels: Sequence[str]) -> None:
        self._columns: dict[str, tuple[list[int], list[int]]] = {}  # Those that begin it, and those that go on.
        for column, label in enumerate(labels):
            parts = _LABEL.fullmatch(label)
            if parts and (entity := entity_of(parts[2])):
                self._columns.setdefault(entity, ([], []))[parts[1] not in ("B", "S", "U")].append(column)
        self.entities = frozenset(self._columns)

    def spans(self, text: str, words: Sequence[tuple[int, int]], scores: Tensor) -> Iterator[Span]:
        chances = scores.softmax(1)
        for entity, columns in self._columns.items():
            span = None
            totals = [chances[:, each].sum(1).tolist() for each in columns]
            for (start, end), begins, goes_on in zip(words, *totals, strict=True):
                is_part = begins + goes_on > _SURE
                # Chinese names can follow one another with nothing between; English ones cannot.
                if span and is_part and (goes_on > begins or text[span.end - 1].isascii()):
                    span = span._replace(end=end)
                    continue
                if span:
                    yield span
                span = Span(start, end, entity) if is_part else None
            if span:
                yield span
