"""Loads each model once. It stays while a policy uses it, so a reload does not load it again."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar
from weakref import WeakValueDictionary

from handrail.detect.rules import Span
from handrail.errors import Unavailable
from handrail.models.built_in import BUILT_IN_MODELS
from handrail.models.catalog import Model
from handrail.models.worker import Worker

T = TypeVar("T")

_loaded: WeakValueDictionary[tuple[Model, object], Worker[Any]] = WeakValueDictionary()


class _Tagger(Protocol):
    entities: frozenset[str]

    def __call__(self, texts: Sequence[str]) -> list[list[Span]]: ...


def tagger(model: Model) -> Worker[list[Span]]:
    return _load_once(model, _load_tagger)


def classifier(model: Model) -> Worker[float]:
    return _load_once(model, _load_classifier)


def _load_once(model: Model, load: Callable[[Model], Callable[[Sequence[str]], Sequence[T]]]) -> Worker[T]:
    if (worker := _loaded.get((model, load))) is None:
        model.locate()  # One that is missing has an error of its own.
        try:
            run = load(model)
            run(["Warm up."])
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise Unavailable(f"the model '{model.name}' could not be loaded: {cause}") from None
        worker = _loaded[model, load] = Worker(model.name, run)
    return worker


def _load_tagger(model: Model) -> _Tagger:
    loaded: _Tagger
    if model.is_spacy:
        from handrail.models.spacy_tagger import SpacyTagger

        loaded = SpacyTagger(model.locate())
    elif model.name in BUILT_IN_MODELS:
        from handrail.models.head_tagger import HeadTagger

        loaded = HeadTagger(model.name, Path(model.locate()))
    else:
        from handrail.models.token_tagger import TokenTagger

        loaded = TokenTagger(model.locate())
    if not loaded.entities:
        raise ValueError("it has no label for people, places or organisations")
    return loaded


def _load_classifier(model: Model) -> Callable[[Sequence[str]], list[float]]:
    from handrail.models.classifier import Classifier

    return Classifier(model.locate())
