"""Named entities from any Hugging Face token classifier."""

from collections.abc import Sequence

from handrail.detect.rules import Span
from handrail.models.transformer import Transformer
from handrail.models.words import Decoder, words_of


class TokenTagger:
    def __init__(self, folder: str) -> None:
        self._transformer = Transformer(folder, "AutoModelForTokenClassification")
        self._decoder = Decoder(self._transformer.labels)
        self.entities = self._decoder.entities

    def __call__(self, texts: Sequence[str]) -> list[list[Span]]:
        spans: list[list[Span]] = [[] for _ in texts]
        for at, tokens, output in self._transformer.windows(texts):
            words, firsts = words_of(texts[at], tokens)
            spans[at] += self._decoder.spans(texts[at], words, output[firsts].softmax(1).numpy())
        return spans
