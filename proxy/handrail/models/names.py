"""Finds names with a model for each language."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

from handrail.detect import names
from handrail.detect.folding import fold
from handrail.detect.prose import Language, Passage, passages
from handrail.detect.rules import Span, without_overlaps
from handrail.models import loading
from handrail.models.catalog import Model

_HEAVY_TEXT = 8000
_RULES_VERSION = 1  # Raise it with new rules or heads, so that stored results are not used.


class NameFinder:
    def __init__(self, models: Mapping[Language, Model], entities: Collection[str], exempt: Collection[str]) -> None:
        self._workers = {language: loading.tagger(model) for language, model in models.items()}
        self._entities = entities
        self._exempt = frozenset(fold(value).casefold() for value in exempt)
        # All that its results depend on, for whoever stores them.
        self.identity = repr((_RULES_VERSION, sorted(models.items()), sorted(entities), sorted(self._exempt)))

    async def find(self, texts: Sequence[str], scope: str = "") -> list[list[Span]]:
        is_heavy = sum(map(len, texts)) > _HEAVY_TEXT
        chosen = await asyncio.to_thread(self._choose, texts) if is_heavy else self._choose(texts)
        tagged = {
            language: await worker.results(
                [each.text for own in chosen for each in own if each.language == language], scope
            )
            for language, worker in self._workers.items()
        }

        def all_spans() -> list[list[Span]]:
            return [self._spans_in(text, own, tagged) for text, own in zip(texts, chosen, strict=True)]

        return await asyncio.to_thread(all_spans) if is_heavy else all_spans()

    def _choose(self, texts: Sequence[str]) -> list[list[Passage]]:
        return [[each for each in passages(text) if each.language in self._workers] for text in texts]

    def _spans_in(
        self, text: str, chosen: Sequence[Passage], tagged: Mapping[Language, Mapping[str, list[Span]]]
    ) -> list[Span]:
        spans: list[Span] = []
        for passage in chosen:
            for start, end, entity in tagged[passage.language][passage.text]:
                found = Span(passage.start + start, passage.start + end, entity)
                spans += names.plausible(text, found, chinese=passage.language == "zh", in_code=passage.in_code)
        merged = without_overlaps(span for span in spans if span.entity in self._entities)
        return [span for span in merged if text[span.start : span.end].casefold() not in self._exempt]
