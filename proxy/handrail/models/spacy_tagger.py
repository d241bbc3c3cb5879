"""Named entities from a spaCy pipeline."""

from collections.abc import Sequence

import spacy

from handrail.detect.names import entity_of
from handrail.detect.rules import Span

# These components take as long as entity recognition, which does not depend on them.
_UNUSED = ["tagger", "morphologizer", "parser", "attribute_ruler", "lemmatizer", "senter"]


class SpacyTagger:
    def __init__(self, location: str) -> None:
        self._pipeline = pipeline = spacy.load(location, exclude=_UNUSED)
        if "tok2vec" in pipeline.pipe_names and not getattr(pipeline.get_pipe("tok2vec"), "listening_components", True):
            pipeline.remove_pipe("tok2vec")
        labels = (label for own in pipeline.pipe_labels.values() for label in own)
        self.entities = frozenset(filter(None, map(entity_of, labels)))

    def __call__(self, texts: Sequence[str]) -> list[list[Span]]:
        with self._pipeline.memory_zone():  # It would otherwise keep every word that it has seen.
            return [
                [Span(each.start_char, each.end_char, kind) for each in doc.ents if (kind := entity_of(each.label_))]
                for doc in self._pipeline.pipe(texts)
            ]
