from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter

from handrail.api import (
    Call,
    Channel,
    MaskedTexts,
    MatchAction,
    ModelHandler,
    Phase,
    Reply,
    Rewrite,
    StoreDown,
    TimeSlice,
    Traffic,
    UpstreamError,
    named_by,
    redacted_error,
    wording_of,
)
from handrail.detect.entities import INERT
from handrail.detect.reading import Hit
from handrail.stages.privacy.masking import Masked
from handrail.stages.privacy.names import Names
from handrail.stages.privacy.options import PiiOptions
from handrail.stages.privacy.placeholders import PLACEHOLDERS_ONLY, PlaceholderTable, Value, ValueOwner

_DROPPED_MEDIA = "[An attachment was removed by policy.]"


class Pii(PiiOptions):
    """Keeps personal data and secrets from upstreams that are not `trusted`."""

    use = "pii"
    phase = Phase.MASK
    needs_session = True
    runs_on = Traffic.REQUEST

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        upstream, guards_output = call.target.upstream, "output" in self.apply_to
        if upstream.trusted and not guards_output:
            return await proceed(call)

        owner = ValueOwner(call.request.session.keyring, call.request.session.scope)
        table, named = PlaceholderTable(), self._names(call)
        find_names = named.spans if named else None
        if self.masks_requests:
            stored = await self._stored_values(call)
            unedited = call.view.unedited  # A summary can hold a value in a role or a context that no rule would see.
            earlier = (await self.masker.mask(unedited, owner, stored, {}, find_names)).values if unedited else {}
            masked = await self.masker.mask(call.view, owner, stored, earlier, find_names)
            time_slice, restorable = TimeSlice(), self._restorable(masked.values)
            table = PlaceholderTable([*masked.remembered, *restorable.values()])
            if not upstream.trusted:
                call = self._masked(call, masked)
            if self.mode == "enforce" and call.request.session.lasts:
                call.request.session.remember(owner.seal(restorable, already=stored))
            if time_slice.is_over():
                await time_slice.let_others_in()
        if self.media != "allow" and not upstream.trusted:
            call = self._without_media(call)

        on_hit = partial(self._on_reply_hit, call, owner, table, set())
        if not guards_output:
            return (await proceed(call)).through(Rewrite(PLACEHOLDERS_ONLY, on_hit))
        on_error = partial(self._redacted_error, call, owner, table, named)
        try:
            reply = await proceed(call)
            scanner = await named.scanner_for(reply, self.scanner) if named else self.scanner
        except UpstreamError as error:
            raise await on_error(error) from None
        return reply.through(Rewrite(scanner, on_hit, forbids=partial(_is_models_own, table)), on_error)

    async def _redacted_error(
        self, call: Call, owner: ValueOwner, table: PlaceholderTable, named: Names | None, error: UpstreamError
    ) -> UpstreamError:
        """Placeholders are not restored: clients log errors."""

        def replace(hit: Hit) -> str | MatchAction:
            return owner.value(hit).redacted() if _is_models_own(table, hit) else MatchAction.KEEP

        scanner = await named.scanner_for(wording_of(error), self.scanner) if named and error.answer else self.scanner
        return await redacted_error(error, scanner, replace, partial(self.decide, call, "redact"))

    async def mask_texts(self, call: Call, texts: Sequence[str], for_model: bool) -> MaskedTexts:
        owner = ValueOwner(call.request.session.keyring, call.request.session.scope)
        stored = await self._stored_values(call)
        find_names = named.spans if (named := self._names(call)) else None
        seen = await self.masker.mask(call.view.unedited or call.view, owner, stored, {}, find_names)
        return await self.masker_for_helpers.mask_texts(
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
        actions = {entity: self.action_for(entity) for entity in counts}
        # Refusing an old message too would block its conversation for good.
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
        self, call: Call, owner: ValueOwner, table: PlaceholderTable, counted: set[str], channel: Channel, hit: Hit
    ) -> str | MatchAction:
        if _is_models_own(table, hit):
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
            return MatchAction.KEEP
        meant = table.find(hit)
        if meant is None:
            self.decide(call, "unknown_placeholder")
        elif channel.call is None or self._restores_in(channel.tool):
            self.decide(call, "restore")
            self._restored(call)[meant.digest] = meant._replace(masked_everywhere=True, needs_full_search=True)
            return meant.in_place_of(hit)
        return MatchAction.KEEP

    def _restores_in(self, tool: str) -> bool:
        tools = self.restore_in_tools
        return tools if isinstance(tools, bool) else named_by(tools, [tool])


def _is_models_own(table: PlaceholderTable, hit: Hit) -> bool:
    """A value that the client sent is no news to it."""
    return hit.entity != INERT and not table.holds(hit.value)
