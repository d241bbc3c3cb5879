from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import cached_property, partial
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from handrail import Call, ModelHandler, Reply, Stage
from handrail.detect import names
from handrail.detect.entities import DEFAULT_ENTITIES, INERT, all_entities, rules_for
from handrail.detect.prose import Language
from handrail.detect.reading import Hit
from handrail.detect.scanner import Scanner
from handrail.jsonio import Path
from handrail.models.catalog import Model
from handrail.models.names import NameFinder
from handrail.pipeline.holdback import Verdict
from handrail.pipeline.masking import Masked, Masker
from handrail.pipeline.names import Names
from handrail.pipeline.options import ROLES_AT, LocalModel, Misspelt, Pattern, Words
from handrail.pipeline.rewrite import Channel, Rewrite
from handrail.pipeline.sharing import TimeSlice
from handrail.pipeline.stage import Phase, Traffic
from handrail.pipeline.tools.globs import named_by
from handrail.pipeline.vault import PLACEHOLDERS, PLACEHOLDERS_ONLY, Owner, Value, Vault
from handrail.pipeline.veil import Concealed
from handrail.store.base import StoreDown

Action = Literal["pseudonymize", "redact", "mask", "hash", "deny"]
EntityName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")]

_WITH_NER = (*DEFAULT_ENTITIES, "PERSON", "LOCATION", "STREET_ADDRESS")
_DROPPED_MEDIA = "[An attachment was removed by policy.]"


class Pii(Stage):
    """Keeps personal data and secrets from upstreams that are not `trusted`."""

    use = "pii"
    phase = Phase.MASK
    needs_session = True
    runs_on = Traffic.REQUEST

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
    allow: list[Words] = []
    """Values to leave alone."""
    restore_in_tools: bool | list[Words] = True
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
                raise Misspelt("entity", entity, [*all_entities(), *names.ENTITIES, *self.patterns])
        if not self.ner and (unfound := sorted(self._for_models - self.patterns.keys())):
            raise ValueError(f"needs a model to find {unfound[0]}; add ner: {{en: handrail-en, zh: handrail-zh}}")
        if self.ner and not self._for_models:
            raise ValueError(f"has nothing for 'ner' to find; add one of {', '.join(names.ENTITIES)} to 'entities'")
        for entity in self.actions:
            if entity not in (*self.entities, *self.patterns):
                if entity in (*all_entities(), *names.ENTITIES):
                    raise ValueError(f"has an action for {entity}; add it to 'entities' too")
                raise Misspelt("entity", entity, [*self.entities, *self.patterns])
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
    def masker(self) -> Masker:
        roles = {role for place in self.apply_to for role in ROLES_AT.get(place, ())}
        always_placeholders = self.action == "pseudonymize" and not self.actions
        return Masker(self.scanner, roles, Value.placeholder if always_placeholders else self.stand_in)

    @cached_property
    def masker_for_helpers(self) -> Masker:
        """It always uses placeholders, so that a summary or a rewrite can be given its values back."""
        return Masker(self.scanner, ROLES_AT["input"], Value.placeholder)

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

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        upstream, guards_output = call.target.upstream, "output" in self.apply_to
        if upstream.trusted and not guards_output:
            return await proceed(call)

        owner = Owner(call.request.session.keyring, call.request.session.scope)
        vault, named = Vault(), self._names(call)
        find_names = named.spans if named else None
        if self.masks_requests:
            stored = await self._stored_values(call)
            unedited = call.view.unedited  # A summary can hold a value in a role or a context that no rule would see.
            earlier = (await self.masker.mask(unedited, owner, stored, {}, find_names)).values if unedited else {}
            masked = await self.masker.mask(call.view, owner, stored, earlier, find_names)
            time_slice, restorable = TimeSlice(), self._restorable(masked.values)
            vault = Vault([*masked.remembered, *restorable.values()])
            if not upstream.trusted:
                call = self._masked(call, masked)
            if self.mode == "enforce" and call.request.session.lasts:
                call.request.session.remember(owner.seal(restorable, already=stored))
            if time_slice.is_over():
                await time_slice.let_others_in()
        if self.media != "allow" and not upstream.trusted:
            call = self._without_media(call)

        reply = await proceed(call)
        on_hit = partial(self._on_reply_hit, call, owner, vault, set())
        if guards_output:
            scanner = await named.scanner_for(reply, self.scanner) if named else self.scanner
            return reply.through(Rewrite(scanner, on_hit, forbids=partial(_is_models_own, vault)))
        return reply.through(Rewrite(PLACEHOLDERS_ONLY, on_hit))

    async def conceal(self, call: Call, texts: Sequence[str], for_model: bool) -> Concealed:
        owner = Owner(call.request.session.keyring, call.request.session.scope)
        stored = await self._stored_values(call)
        find_names = named.spans if (named := self._names(call)) else None
        seen = await self.masker.mask(call.view.unedited or call.view, owner, stored, {}, find_names)
        return await self.masker_for_helpers.conceal(
            texts, owner, stored, {**seen.values, **self._restored(call)}, find_names, for_model
        )

    def _names(self, call: Call) -> Names | None:
        return Names(self.name_finder, call, self.name, partial(self.failed, call)) if self.name_finder else None

    def _restored(self, call: Call) -> dict[str, Value]:
        """The values that we have put into the request's replies, where no rule might find them again."""
        values: dict[str, Value] = call.request.notes.setdefault(self.name, {})
        return values

    def _restorable(self, values: Mapping[str, Value]) -> Mapping[str, Value]:
        if not self.actions:
            return values if self.action == "pseudonymize" else {}
        return {digest: each for digest, each in values.items() if self.action_for(each.entity) == "pseudonymize"}

    async def _stored_values(self, call: Call) -> Mapping[str, bytes]:
        try:
            return await call.request.session.values()
        except StoreDown as error:
            self.failed(call, error)
            return {}  # Even with `on_error: allow`, the request itself can still be masked.

    def _masked(self, call: Call, masked: Masked) -> Call:
        if field := call.view.unreadable:
            raise self.refuse(
                call,
                f"'{field}' holds token ids or embeddings, which cannot be checked for personal data. Send "
                "text instead; in LangChain, set check_embedding_ctx_length=False.",
            )
        first_attempt = not call.turn.notes.get(self.name)
        call.turn.notes[self.name] = True
        counts = Counter(map(attrgetter("entity"), masked.values.values()))
        if first_attempt:
            call.request.record.found(counts)
        # Refusing an old message too would block its conversation for good.
        actions = {entity: self.action_for(entity) for entity in counts}
        if "deny" in actions.values() and (
            denied := sorted(each for each in masked.entities_in(call.view.newest) if actions[each] == "deny")
        ):
            raise self.refuse(call, f"The request contains data that the policy does not allow: {', '.join(denied)}.")
        for entity, count in counts.items() if first_attempt else ():
            self.decide(call, actions[entity].replace("deny", "redact"), count)
        return call.edited(masked.edits)

    def _without_media(self, call: Call) -> Call:
        if self.media == "deny" and call.view.media(call.view.newest, _DROPPED_MEDIA):
            raise self.refuse(call, "The policy does not allow images, audio or files.")
        if edits := call.view.media(call.view.parts, _DROPPED_MEDIA):
            self.decide(call, "drop_media", len(edits))
        return call.edited(edits)

    def _on_reply_hit(
        self, call: Call, owner: Owner, vault: Vault, counted: set[str], channel: Channel, hit: Hit
    ) -> str | Verdict:
        if _is_models_own(vault, hit):
            value = owner.value(hit)
            if value.digest not in counted:
                counted.add(value.digest)
                call.request.record.found({hit.entity: 1})
            action = self.action_for(hit.entity)
            if action == "deny":
                raise self.refuse(call, f"The reply contains data that the policy does not allow: {hit.entity}.")
            self.decide(call, action.replace("pseudonymize", "redact"))
            return value.redacted() if action == "pseudonymize" else self.stand_in(value)
        # The echo model, a stand-in, is there to show the placeholders.
        if hit.entity != INERT or not hit.value.startswith("[") or call.target.upstream.stand_in:
            return Verdict.KEEP
        meant = vault.find(hit)
        if meant is None:
            self.decide(call, "unknown_placeholder")
        elif channel.call is None or self._restores_in(channel.tool):
            self.decide(call, "restore")
            self._restored(call)[meant.digest] = meant._replace(spreads=True, elusive=True)
            return meant.in_place_of(hit)
        return Verdict.KEEP

    def _restores_in(self, tool: str) -> bool:
        tools = self.restore_in_tools
        return tools if isinstance(tools, bool) else named_by(tools, [tool])


def _is_models_own(vault: Vault, hit: Hit) -> bool:
    """A value that the client sent is no news to it."""
    return hit.entity != INERT and not vault.holds(hit.value)
