"""Presidio as its own guide sets it up, to measure beside. Nothing is downloaded."""

from collections.abc import Sequence
from importlib.util import find_spec
from time import process_time

from presidio_analyzer import AnalyzerEngine
from presidio_analyzer.nlp_engine import NoOpNlpEngine, SpacyNlpEngine

from handrail.detect import presidio  # noqa: F401  It keeps the e-mail recognizer off the network.
from handrail.detect.rules import Span

MODELS = {"en": "en_core_web_lg", "zh": "zh_core_web_sm"}


class Stock:
    def __init__(self, language: str, texts: Sequence[str]) -> None:
        self.model = MODELS[language] if find_spec(MODELS[language]) else None
        models = [{"lang_code": language, "model_name": self.model or ""}]
        engine = SpacyNlpEngine(models) if self.model else NoOpNlpEngine(models)
        self._analyzer = AnalyzerEngine(nlp_engine=engine, supported_languages=[language])
        self._language = language
        self.entities = set(self._analyzer.get_supported_entities(language))
        started = process_time()
        self._read = [(text, engine.process_text(text, language)) for text in texts]
        self._reading_took = process_time() - started

    def spans(self, entities: Sequence[str] | None = None) -> list[list[Span]]:
        found = (
            self._analyzer.analyze(text, self._language, entities, nlp_artifacts=read) for text, read in self._read
        )
        return [[Span(each.start, each.end, each.entity_type) for each in own] for own in found]

    def seconds_for(self, entity: str) -> float:
        """It runs its language model whatever it is asked for."""
        started = process_time()
        self.spans([entity])
        return self._reading_took + process_time() - started
