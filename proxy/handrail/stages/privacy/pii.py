"""The `pii` stage: it masks a request on its way out, and restores or guards the reply on its way back."""

from collections import Counter
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from handrail.api import (
    ROLES_AT,
    Call,
    Channel,
    LocalModel,
    MaskedTexts,
    Masker,
    MatchAction,
    ModelHandler,
    NonEmptyText,
    Pattern,
    Phase,
    Reply,
    Rewrite,
    SpecFromOptions,
    Stage,
    StageSpec,
    StoreDown,
    TimeSlice,
    Traffic,
    UnknownName,
    UpstreamError,
    error_as_reply,
    named_by,
    redacted_error,
    refuse,
    report_failure,
)
from handrail.detect import encoded, names
from handrail.detect.entities import DEFAULT, DEFAULT_ENTITIES, INERT, all_entities, expanded, rules_for
from handrail.detect.prose import Language
from handrail.detect.reading import Hit
from handrail.detect.scanner import Scanner
from handrail.models.catalog import Model
from handrail.models.names import NameFinder
from handrail.stages.privacy.garbled import Spellings, spellings_of
from handrail.stages.privacy.masking import MaskedRequest, RequestMasker
from handrail.stages.privacy.names import NameSearch
from handrail.stages.privacy.own_files import EntityName, ListOption, RegistryOption
from handrail.stages.privacy.placeholders import PlaceholderTable, Value, ValueOwner
from handrail.stages.privacy.replies import ReplyRestorer, Written, placeholders_only, restoring_rules
from handrail.stages.privacy.restorers import origins_to_keep, restorer_for
from handrail.stages.privacy.restoring import IN_STRANGERS_LINK
from handrail.stages.privacy.seams import CONTINUED
from handrail.stages.privacy.strict_schemas import widened
from handrail.stages.privacy.traces import ORIGIN, RESTORED, Restored, Traces

if TYPE_CHECKING:
    from handrail.detect.lists import ListFinder

_DROPPED_MEDIA = "[An attachment was removed by policy.]"
Action = Literal["pseudonymize", "redact", "mask", "hash", "deny"]

_NER_ADDS = ("PERSON", "LOCATION", "STREET_ADDRESS")


class Pii(Stage, Masker, SpecFromOptions, use="pii", phase=Phase.MASK, needs_session=True, runs_on=Traffic.REQUEST):
    """Keeps personal data and secrets from upstreams that are not `trusted`."""

    entities: list[str] = [DEFAULT]
    """What to find, by Presidio's names. The word `default` stands for the default set."""
    action: Action = "pseudonymize"
    """What becomes of a value. Only `pseudonymize` is undone in the reply."""
    actions: dict[str, Action] = {}
    """Another action for some entities."""
    apply_to: list[Literal["input", "user", "tool_results", "output"]] = Field(["input"], min_length=1)
    """Where to look. `input` is all of the request."""
    media: Literal["allow", "drop", "deny"] = "allow"
    """What becomes of images, audio and files. Of these, only text files are scanned."""
    patterns: dict[EntityName, Pattern] = {}
    """Entities of your own, as RE2 regular expressions."""
    lists: dict[EntityName, ListOption] = {}
    """Entities of your own, as files with one value on each line."""
    recognizers: RegistryOption | None = None
    """A Presidio recognizer registry file."""
    allow: list[NonEmptyText] = []
    """Values to leave alone."""
    restore_in_tools: bool | list[NonEmptyText] = True
    """Whether tool arguments get real values back: always, never, or for these tools (globs)."""
    restore_in_urls: list[NonEmptyText] = []
    """Globs of more hosts in whose links a value may be restored."""
    ner: dict[Language, LocalModel] = {}
    """The model that finds names in each language: spaCy's or Hugging Face's, by name or folder."""

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        own = self._own_entities
        if not self.entities and not own and self.media == "allow":
            raise ValueError("has nothing to find: list entities or patterns")
        entities = expanded(self._listed)
        for entity in entities:
            if entity not in (*DEFAULT_ENTITIES, *names.ENTITIES, *own) and entity not in all_entities():
                raise UnknownName("entity", entity, [DEFAULT, *all_entities(), *names.ENTITIES, *own])
        if not self.ner and (unfound := sorted(self._for_models.difference(own))):
            raise ValueError(f"needs a model to find {unfound[0]}; add ner: {{en: handrail-en, zh: handrail-zh}}")
        if self.ner and not self._for_models:
            raise ValueError(f"has nothing for 'ner' to find; add one of {', '.join(names.ENTITIES)} to 'entities'")
        for entity in self.actions:
            if entity not in (*entities, *own):
                if entity in (*all_entities(), *names.ENTITIES):
                    raise ValueError(f"has an action for {entity}; add it to 'entities' too")
                raise UnknownName("entity", entity, [*entities, *own])
        return self

    @cached_property
    def scanner(self) -> Scanner:
        own = self.recognizers.finds.rules if self.recognizers else []
        rules = [*restoring_rules(self._spellings), *own, *rules_for(self._listed, self.patterns)]
        rules += [encoded.decoding_rule(own)] if own else []
        return Scanner(rules, self.allow, [self.list_finder] if self.list_finder else [], skips_colours=True)

    @cached_property
    def _spellings(self) -> Spellings:
        entities = (*expanded(self._listed), *self._own_entities, CONTINUED.entity)
        return spellings_of(frozenset(map(str.upper, entities)))

    @cached_property
    def list_finder(self) -> "ListFinder | None":
        denied = self.recognizers.finds.deny_lists if self.recognizers else []
        if not (self.lists or denied):
            return None
        from handrail.detect.lists import ListFinder, ValueList

        return ListFinder([*(ValueList(entity, file.values) for entity, file in self.lists.items()), *denied])

    @property
    def _own_entities(self) -> list[str]:
        return [*self.patterns, *self.lists, *(self.recognizers.finds.entities if self.recognizers else ())]

    @property
    def _listed(self) -> list[str]:
        """The entities as listed. With `ner`, the default set also has names, places and streets in prose."""
        adds = _NER_ADDS if self.ner and DEFAULT in self.entities else ()
        return list(
            dict.fromkeys([*self.entities, *adds, *(self.recognizers.finds.built_in if self.recognizers else ())])
        )

    @property
    def _for_models(self) -> set[str]:
        return set(names.ENTITIES).intersection(self._listed)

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
        """Masks what other stages send out. It always uses placeholders, so that values can be put back."""
        return RequestMasker(self.scanner, ROLES_AT["input"], Value.placeholder)

    @property
    def masks_requests(self) -> bool:
        return self.apply_to != ["output"]

    def prepare(self) -> None:
        self.scanner.warm_up()
        _ = self.name_finder

    def adjust(self, spec: StageSpec) -> StageSpec:
        models = [(("ner", language), Model(name)) for language, name in self.ner.items()]
        return replace(spec, local_models=models, may_be_slow=bool(models))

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
        guards_output = "output" in self.apply_to
        if call.trusted and not guards_output:
            return await proceed(call)

        owner = self._owner(call)
        table, named = PlaceholderTable(), self._names(call)
        find_names = named.spans if named else None
        restorer = None
        if self.masks_requests:
            stored = await self._stored_values(call)
            traces = Traces(owner.keyring, owner.scope, stored)
            unedited = call.view.unedited  # A summary can hold a value in a role or a context that no rule would see.
            earlier = (await self.masker.mask(unedited, owner, stored, {}, find_names)).values if unedited else {}
            masked = await self.masker.mask(call.view, owner, stored, earlier, find_names, self._traced(call, traces))
            time_slice, restorable = TimeSlice(), self._restorable(masked.values)
            table = PlaceholderTable([*masked.remembered, *restorable.values()])
            if not call.trusted:
                call = self._with_wider_schemas(self._masked(call, masked), masked)
            if self.mode == "enforce" and call.request.session.can_be_continued:
                call.request.session.remember(owner.seal(restorable, already=stored))
                call.request.session.remember(traces.sealed(ORIGIN, origins_to_keep(call, masked)))
            # The echo model, a stand-in, is there to show the placeholders.
            if not call.target.upstream.stand_in:
                restorer = restorer_for(
                    self, call, self._spellings, table, masked, traces, self.restore_in_urls, self._restores_in
                )
            if time_slice.is_over():
                await time_slice.let_others_in()
        if self.media != "allow" and not call.trusted:
            call = self._without_media(call)

        if not guards_output:
            reply = await proceed(call)
            if restorer is None:
                return reply
            scanner = restorer.scanner(placeholders_only(table.entities - {CONTINUED.entity}))
            return reply.through(restorer.after(Rewrite(scanner, restorer.on_placeholder)))
        on_hit = partial(self._on_reply_hit, call, owner, table, set(), restorer)
        on_error = partial(self._redacted_error, call, owner, table, named)
        scanner = restorer.scanner(self.scanner) if restorer else self.scanner
        try:
            reply = await proceed(call)
            scanner = await named.scanner_for(reply, scanner) if named else scanner
        except UpstreamError as error:
            raise await on_error(error) from None
        guard = Rewrite(scanner, on_hit, forbids=partial(_is_written_by_model, table))
        return reply.with_errors_edited(on_error).through(restorer.after(guard) if restorer else guard)

    def _with_wider_schemas(self, call: Call, masked: MaskedRequest) -> Call:
        """The masked call, with strict schemas that allow its placeholders."""
        values = [*self._restorable(masked.values).values()][::-1]  # The oldest first, as later turns keep those.
        if masked.remembered[1:] and call.view.dialect.needs_providers_history(call.view.body):
            values += masked.remembered
        return call.edited(widened(call.view, values, is_claude=call.may_go_to_claude)) if values else call

    @property
    def restores_calls(self) -> bool:
        restores = "pseudonymize" in (self.action, *self.actions.values())
        return restores and self.masks_requests and self.restore_in_tools is not False

    def may_withhold(self, call: Call) -> bool:
        return self._written(call).has_placeholders

    def reason_to_withhold(self, call: Call, tool: str, arguments: str) -> str | None:
        if not (self._spellings.may_be_in(arguments) and self._restores_in(tool)):
            return None
        return self._written(call).reason_for(arguments, self._spellings, call.view)

    def restored_values(self, call: Call) -> Collection[str]:
        return [value.text for value in self._written(call).values.values()]

    def _traced(self, call: Call, traces: Traces) -> Collection[Restored]:
        stored = traces.restored()
        if traces.keyring.is_rotating and self.mode == "enforce":
            call.request.session.remember(traces.sealed(RESTORED, stored))
        return self._written(call).traces.union(stored)

    async def _redacted_error(
        self, call: Call, owner: ValueOwner, table: PlaceholderTable, named: NameSearch | None, error: UpstreamError
    ) -> UpstreamError:
        """An upstream's error without the values that the model wrote. Placeholders stay, as clients log errors."""

        def redact(hit: Hit) -> str | MatchAction:
            return owner.value(hit).redacted() if _is_written_by_model(table, hit) else MatchAction.KEEP

        scanner = (
            await named.scanner_for(error_as_reply(error), self.scanner) if named and error.answer else self.scanner
        )
        return await redacted_error(error, scanner, redact, partial(self.decide, call, "redact"))

    async def mask_texts(self, call: Call, texts: Sequence[str], for_model: bool) -> MaskedTexts:
        owner = self._owner(call)
        stored = await self._stored_values(call)
        find_names = named.spans if (named := self._names(call)) else None
        seen = await self.masker.mask(call.view.unedited or call.view, owner, stored, {}, find_names)
        return await self.masker_for_helpers.mask_texts(
            texts,
            owner,
            stored,
            {**seen.values, **self._written(call).values},
            find_names,
            self._traced(call, Traces(owner.keyring, owner.scope, stored)),
            for_model,
        )

    def _owner(self, call: Call) -> ValueOwner:
        session, is_listed = call.request.session, self.list_finder.always_finds if self.list_finder else None
        return ValueOwner(
            session.keyring, session.scope, is_listed, "input" in self.apply_to, call.route == "embeddings"
        )

    def _names(self, call: Call) -> NameSearch | None:
        return (
            NameSearch(self.name_finder, call, self.name, partial(report_failure, self, call))
            if self.name_finder
            else None
        )

    def _written(self, call: Call) -> Written:
        return call.request.locals.get(self.name, Written)

    def _restorable(self, values: Mapping[str, Value]) -> Mapping[str, Value]:
        if not self.actions:
            return values if self.action == "pseudonymize" else {}
        return {digest: each for digest, each in values.items() if self.action_for(each.entity) == "pseudonymize"}

    async def _stored_values(self, call: Call) -> Mapping[str, bytes]:
        try:
            return await call.request.session.values()
        except StoreDown as error:
            report_failure(self, call, error)
            return {}  # Even with `on_error: allow`, the request itself can still be masked.

    def _masked(self, call: Call, masked: MaskedRequest) -> Call:
        if field := call.view.unreadable:
            raise refuse(
                self,
                call,
                f"'{field}' holds token ids or embeddings, which cannot be checked for personal data. Send "
                "text instead; in LangChain, set check_embedding_ctx_length=False.",
            )
        counted: set[str] = call.turn.locals.get(self.name, set)  # A retry counts no value again.
        entities = Counter([value.entity for value in masked.values.values()])
        counts = entities - Counter([masked.values[digest].entity for digest in counted & masked.values.keys()])
        counted.update(masked.values)
        call.request.record.found(counts)
        actions = {entity: self.action_for(entity) for entity in entities}
        # Refusing an old message too would block its conversation for good.
        if "deny" in actions.values() and (
            denied := sorted(each for each in masked.entities_in(call.view.newest) if actions[each] == "deny")
        ):
            raise refuse(self, call, f"The request contains data that the policy does not allow: {', '.join(denied)}.")
        for entity, count in counts.items():
            self.decide(call, actions[entity].replace("deny", "redact"), count)
        return call.edited(masked.edits)

    def _without_media(self, call: Call) -> Call:
        if self.media == "deny" and call.view.media(call.view.newest, _DROPPED_MEDIA):
            raise refuse(self, call, "The policy does not allow images, audio or files.")
        if edits := call.view.media(call.view.parts, _DROPPED_MEDIA):
            self.decide(call, "drop_media", len(edits))
        return call.edited(edits)

    def _on_reply_hit(
        self,
        call: Call,
        owner: ValueOwner,
        table: PlaceholderTable,
        counted: set[str],
        restorer: ReplyRestorer | None,
        channel: Channel,
        hit: Hit,
    ) -> str | MatchAction:
        if _is_written_by_model(table, hit):
            value = owner.value(hit)
            if value.digest not in counted:
                counted.add(value.digest)
                call.request.record.found({hit.entity: 1})
            action = self.action_for(hit.entity)
            if action == "deny":
                raise refuse(self, call, f"The reply contains data that the policy does not allow: {hit.entity}.")
            self.decide(call, action.replace("pseudonymize", "redact"))
            return value.redacted() if action == "pseudonymize" else self.stand_in(value)
        is_placeholder = hit.entity in (INERT, IN_STRANGERS_LINK)
        return restorer.on_placeholder(channel, hit) if restorer and is_placeholder else MatchAction.KEEP

    def _restores_in(self, tool: str) -> bool:
        tools = self.restore_in_tools
        return tools if isinstance(tools, bool) else named_by(tools, [tool])


def _is_written_by_model(table: PlaceholderTable, hit: Hit) -> bool:
    """Whether the model wrote this value itself. Values from the request need no redacting."""
    return hit.entity not in (INERT, IN_STRANGERS_LINK) and not table.holds(hit.value)
