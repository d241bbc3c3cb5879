"""What a policy can say about `pii`, and the detectors that this comes to."""

from collections.abc import Container
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from handrail.api import ROLES_AT, LocalModel, NonEmptyText, Pattern, Stage, UnknownName
from handrail.detect import names
from handrail.detect.entities import DEFAULT_ENTITIES, all_entities, rules_for
from handrail.detect.prose import Language
from handrail.detect.scanner import Scanner
from handrail.jsonio import Path
from handrail.models.catalog import Model
from handrail.models.names import NameFinder
from handrail.stages.privacy.masking import RequestMasker
from handrail.stages.privacy.placeholders import PLACEHOLDERS, Value

Action = Literal["pseudonymize", "redact", "mask", "hash", "deny"]
EntityName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")]

_WITH_NER = (*DEFAULT_ENTITIES, "PERSON", "LOCATION", "STREET_ADDRESS")


class PiiOptions(Stage):
    entities: list[str] = list(DEFAULT_ENTITIES)
    """What to find, by Presidio's names. With `ner`, the default also has PERSON, LOCATION and STREET_ADDRESS."""
    action: Action = "pseudonymize"
    """What becomes of a value. Only `pseudonymize` is undone in the reply."""
    actions: dict[str, Action] = {}
    """Another action for some entities."""
    apply_to: list[Literal["input", "user", "tool_results", "output"]] = Field(["input"], min_length=1)
    """Where to look. `input` is all of the request."""
    media: Literal["allow", "drop", "deny"] = "allow"
    """What becomes of images, audio and files, which are not scanned."""
    patterns: dict[EntityName, Pattern] = {}
    """Entities of your own, as RE2 regular expressions."""
    allow: list[NonEmptyText] = []
    """Values to leave alone."""
    restore_in_tools: bool | list[NonEmptyText] = True
    """Whether tool arguments get real values back: always, never, or for these tools (globs)."""
    ner: dict[Language, LocalModel] = {}
    """The model that finds names in each language: spaCy's or Hugging Face's, by name or folder."""

    @model_validator(mode="before")
    @classmethod
    def _ner_brings_entities(cls, given: Any) -> Any:
        return {"entities": _WITH_NER, **given} if isinstance(given, dict) and given.get("ner") else given

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if not self.entities and not self.patterns and self.media == "allow":
            raise ValueError("has nothing to find: list entities or patterns")
        for entity in self.entities:
            if entity not in (*DEFAULT_ENTITIES, *names.ENTITIES, *self.patterns) and entity not in all_entities():
                raise UnknownName("entity", entity, [*all_entities(), *names.ENTITIES, *self.patterns])
        if not self.ner and (unfound := sorted(self._for_models - self.patterns.keys())):
            raise ValueError(f"needs a model to find {unfound[0]}; add ner: {{en: handrail-en, zh: handrail-zh}}")
        if self.ner and not self._for_models:
            raise ValueError(f"has nothing for 'ner' to find; add one of {', '.join(names.ENTITIES)} to 'entities'")
        for entity in self.actions:
            if entity not in (*self.entities, *self.patterns):
                if entity in (*all_entities(), *names.ENTITIES):
                    raise ValueError(f"has an action for {entity}; add it to 'entities' too")
                raise UnknownName("entity", entity, [*self.entities, *self.patterns])
        return self

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner([PLACEHOLDERS, *rules_for(self.entities, self.patterns)], exempt=self.allow)

    @property
    def _for_models(self) -> set[str]:
        return set(names.ENTITIES).intersection(self.entities)

    @cached_property
    def name_finder(self) -> NameFinder | None:
        models = {language: Model(name) for language, name in self.ner.items()}
        return NameFinder(models, self._for_models, self.allow) if models else None

    @cached_property
    def masker(self) -> RequestMasker:
        roles = {role for place in self.apply_to for role in ROLES_AT.get(place, ())}
        always_placeholders = self.action == "pseudonymize" and not self.actions
        return RequestMasker(self.scanner, roles, Value.placeholder if always_placeholders else self.stand_in)

    @cached_property
    def masker_for_helpers(self) -> RequestMasker:
        """It always uses placeholders, so that a summary or a rewrite can be given its values back."""
        return RequestMasker(self.scanner, ROLES_AT["input"], Value.placeholder)

    @property
    def may_be_slow(self) -> bool:  # type: ignore[override]
        return bool(self.ner)

    @property
    def masks_requests(self) -> bool:
        return self.apply_to != ["output"]

    def prepare(self) -> None:
        self.scanner.warm_up()
        _ = self.name_finder

    def local_models(self) -> dict[Path, Model]:
        return {("ner", language): Model(name) for language, name in self.ner.items()}

    def action_for(self, entity: str) -> Action:
        return self.actions.get(entity, self.action)

    def stand_in(self, value: Value, ambiguous: Container[str] = ()) -> str:
        match self.action_for(value.entity):
            case "pseudonymize":
                return value.placeholder(ambiguous)
            case "hash":
                return f"<{value.entity}:{value.digest[:16]}>"
            case "mask":
                return value.starred()
            case _:
                return value.redacted()
