"""A Presidio recognizer registry file, and the rules that it stands for."""

from collections.abc import Container
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from handrail.api import NonEmptyText, Options, UnknownName
from handrail.detect.backtracking import FLAGS, check_pattern, reader_for
from handrail.detect.folding import fold
from handrail.detect.lists import ValueList
from handrail.detect.rules import Reader, Rule
from handrail.detect.scoring import CONFIDENT, Scoring
from handrail.spelling import nearest
from handrail.stages.privacy.own_files import MAX_VALUE_LENGTH, EntityName

Score = Annotated[float, Field(ge=0, le=1)]

# Handrail has rules of its own for these.
_BUILT_IN = {
    "CreditCardRecognizer": "CREDIT_CARD",
    "EmailRecognizer": "EMAIL_ADDRESS",
    "IbanRecognizer": "IBAN_CODE",
    "PhoneRecognizer": "PHONE_NUMBER",
    "UrlRecognizer": "URL",
    "UsSsnRecognizer": "US_SSN",
}
_MODELS = ("Spacy", "Stanza", "Transformers", "GLiNER", "HuggingFace", "Azure", "LangExtract", "NER")


@dataclass
class Finds:
    entities: list[str] = field(default_factory=list)
    built_in: list[str] = field(default_factory=list)  # Those of them that need no rule from here.
    rules: list[Rule | Reader] = field(default_factory=list)
    deny_lists: list[ValueList] = field(default_factory=list)


class _Entry(Options):
    """An entry in which, as in Presidio, a blank or unknown key is ignored. A misspelt one is not."""

    short_for: ClassVar[str] = ""  # The key that a bare text gives.

    @model_validator(mode="before")
    @classmethod
    def _as_presidio_reads_it(cls, given: Any) -> Any:
        if isinstance(given, str) and cls.short_for:
            return {cls.short_for: given}
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None and nearest(key, cls.model_fields, 0.8)}


class _Pattern(Options):
    name: str = ""
    regex: Annotated[NonEmptyText, AfterValidator(check_pattern)]
    score: Score


class _Language(_Entry):
    short_for = "language"

    language: str
    context: list[NonEmptyText] = []


class _Recognizer(_Entry):
    short_for = "name"

    name: str = ""
    class_name: str = ""
    type: Literal["custom", "predefined"] | None = None
    enabled: bool = True
    country_code: str = ""
    supported_entity: EntityName | None = None
    supported_entities: list[EntityName] = []
    supported_language: str = ""
    supported_languages: list[_Language] = []
    context: list[NonEmptyText] = []
    patterns: list[_Pattern] = []
    deny_list: list[Annotated[NonEmptyText, Field(max_length=MAX_VALUE_LENGTH)]] = []
    deny_list_score: Score = 1
    score_thresholds: dict[str, Score] = {}

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if not self.enabled:
            return self
        if self._is_custom:
            if self.type == "predefined":
                raise ValueError("is predefined, so it takes no patterns and no deny_list")
            if not self._entity:
                raise ValueError("needs a supported_entity")
        elif self.type == "custom" or (self._entity and not self.type and not self._class.endswith("Recognizer")):
            raise ValueError("needs patterns, a deny_list or both")
        elif self._class not in _BUILT_IN and self._class not in _predefined():
            if any(each in self._class for each in _MODELS):
                raise ValueError("needs a model; set 'enabled: false', and give the stage 'ner' to find names")
            raise UnknownName("predefined recognizer", self._class, [*_BUILT_IN, *_predefined()])
        return self

    @property
    def _is_custom(self) -> bool:
        return bool(self.patterns or self.deny_list)

    @property
    def _class(self) -> str:
        return self.class_name or self.name

    @property
    def _entity(self) -> str:
        return self.supported_entity or next(iter(self.supported_entities), "")

    @property
    def _context_words(self) -> list[str]:
        """Those of all languages, as nobody says which one a request is in."""
        return [*self.context, *(word for each in self.supported_languages for word in each.context)]

    def country(self) -> str:
        if self.country_code or self._is_custom:
            return self.country_code.lower()
        return str(getattr(_predefined().get(self._class), "COUNTRY_CODE", None) or "").lower()

    def add_to(self, finds: Finds, flags: int) -> None:
        if self._is_custom:
            self._add_custom(finds, flags)
        elif entity := _BUILT_IN.get(self._class):
            finds.entities.append(entity)
            finds.built_in.append(entity)
        else:
            from handrail.detect.presidio import rule_of

            recognizer = _predefined()[self._class]
            finds.entities.append(entity := self._entity or recognizer.supported_entities[0])
            finds.rules.append(rule_of(recognizer, entity, self._context_words, self._threshold(entity)))

    def _add_custom(self, finds: Finds, flags: int) -> None:
        finds.entities.append(entity := self._entity)
        scoring = Scoring(self._context_words or [entity], self._threshold(entity))
        finds.rules += [
            reader_for(each.regex, flags, entity, partial(scoring.counts, each.score)) for each in self.patterns
        ]
        if self.deny_list:
            exact = None if flags & FLAGS["i"] else {_unspaced(fold(each)) for each in self.deny_list}
            is_certain = exact is None and scoring.is_enough(self.deny_list_score)
            condition = None if is_certain else partial(_is_denied, scoring, self.deny_list_score, exact)
            finds.deny_lists.append(ValueList(entity, self.deny_list, condition))

    def _threshold(self, entity: str) -> float:
        return self.score_thresholds.get(entity, self.score_thresholds.get("default", CONFIDENT))


def _known_flags(flags: int) -> int:
    if flags & ~sum(FLAGS.values()):
        raise ValueError("must be a sum of 2 (IGNORECASE), 8 (MULTILINE), 16 (DOTALL) and 32 (UNICODE)")
    return flags


class Registry(Options):
    recognizers: list[_Recognizer] = Field(min_length=1)
    global_regex_flags: Annotated[int, AfterValidator(_known_flags)] = 26
    supported_languages: list[str] = []
    supported_countries: list[str] | None = None

    def finds(self) -> Finds:
        finds, countries = Finds(), ["", *map(str.lower, self.supported_countries or ())]
        for each in self.recognizers:
            if each.enabled and (self.supported_countries is None or each.country() in countries):
                each.add_to(finds, self.global_regex_flags)
        return finds


def _predefined() -> dict[str, Any]:
    from handrail.detect import presidio  # It is slow to import, and a file of custom recognizers does without it.

    return presidio.predefined()


def _is_denied(scoring: Scoring, score: float, exact: Container[str] | None, text: str, start: int, end: int) -> bool:
    return (exact is None or _unspaced(text[start:end]) in exact) and scoring.counts(score, text, start)


def _unspaced(text: str) -> str:
    return "".join(text.split())
