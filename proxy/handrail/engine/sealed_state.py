"""Sends signatures, encrypted reasoning and ids back to the upstream that made them, and to no other.

What can be left out of a request is left out for every other upstream. What stands for the history itself, such as a
`previous_response_id`, leads the request to its maker. State that we have no record of is taken to come from the
upstream that the client asked for.
"""

from collections import defaultdict
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress

from handrail.api.call import Call
from handrail.api.reply import Reply
from handrail.api.stage import ModelHandler
from handrail.dialects.base import Traffic
from handrail.dialects.events import Batch, is_last
from handrail.dialects.parts import sequence
from handrail.dialects.seals import ReplyTokens, Seal, is_ours
from handrail.engine.dispatch import dispatch
from handrail.engine.makers import Maker, Makers
from handrail.engine.prefix_edits import PrefixEdits
from handrail.engine.stored_responses import StoredResponses, lacks_history
from handrail.errors import BadRequest


class _Destinations(list[str]):
    """The upstreams that stages have sent one turn to, in their order."""


class SealedState:
    def __init__(self, makers: Makers, *, has_stages: bool) -> None:
        self._makers = makers
        self._has_stages = has_stages

    async def at_maker(self, call: Call) -> Call:
        """The call, addressed to the upstream that holds its history."""
        tried = call.turn.locals.get("", _Destinations)
        tried.append(call.target.upstream.name)
        if not (_has_several_upstreams(call) and (token := call.view.dialect.history_token(call.view.body))):
            return call
        if not (maker := (await self._makers.of(call.request, [token])).get(token)):
            return call
        # Where a stage has chosen the destination, only that one's own backup may take its place.
        is_as_asked = call.model == call.request.view.body.get("model", "")
        if maker.upstream != tried[-1] and (is_as_asked or maker.first_tried == tried[0] == tried[-1]):
            with suppress(BadRequest):  # The policy no longer has that model.
                call = call.with_model(maker.model)
        if maker.upstream != call.target.upstream.name:
            raise lacks_history(call)
        return call.as_if_asked()

    async def send(self, call: Call) -> Reply:
        dialect, is_shared = call.view.dialect, _has_several_upstreams(call)
        is_translated = call.upstream_dialect != call.route
        is_bound = dialect.has_history and call.may_go_to_claude and (self._has_stages or is_translated)
        seals, prefix = dialect.seals(call.view.body), ""
        makers = await self._makers.of(call.request, {each.token for each in seals}) if is_shared or is_bound else {}
        unfit = [seal for seal in seals if not _is_for(call, seal, makers.get(seal.token))]
        if is_bound:
            stale, prefix = _stale(call, seals, unfit, makers)
            unfit += stale
            if stale:
                call.request.record.decide("thinking", "drop_thinking", "enforce", len(stale))
        if unfit or not is_translated:
            call = call.edited(dialect.without_seals(call.view.body, unfit))
        reply = await dispatch(call)
        if (is_shared or is_bound) and dialect.has_history and dialect.traffic > Traffic.REQUEST:
            first_tried = next(iter(call.turn.locals.get("", _Destinations)), "")
            return self._watched(call, reply, Maker(call.target.upstream.name, call.model, prefix, first_tried))
        return reply

    def _watched(self, call: Call, reply: Reply, maker: Maker) -> Reply:
        """The reply, whose sealed state is on record before the client sees its end."""
        tokens = ReplyTokens(is_stored=call.view.body.get("store") is not False)

        async def keep() -> None:
            await self._makers.keep(call.request, tokens.take(), maker)

        async def read() -> Batch:
            tokens.add(batch := await reply.read())
            if is_last(batch):
                await keep()
            return batch

        call.request.cleanup.push_async_callback(keep)  # A client that leaves may keep what it has seen.
        return reply.read_by(read)


def with_history(proceed: ModelHandler, call: Call) -> Awaitable[Reply]:
    """Sends a call on, with the history that it names if we are the ones who keep that."""
    if not call.goes_where_asked and call.view.dialect.needs_providers_history(call.view.body):
        raise lacks_history(call)
    return proceed(call) if call.upstream_dialect in ("responses", None) else StoredResponses(call).send(proceed)


def _has_several_upstreams(call: Call) -> bool:
    routing = call.request.services.routing
    return any(each.upstream is not routing.default for each in routing.aliases.values())


def _is_for(call: Call, seal: Seal, maker: Maker | None) -> bool:
    if is_ours(seal.token):  # A translation unwraps it, which works only for its maker.
        return call.upstream_dialect != call.route
    return maker.upstream == call.target.upstream.name if maker else call.goes_where_asked


def _stale(
    call: Call, seals: Sequence[Seal], unfit: Sequence[Seal], makers: Mapping[str, Maker]
) -> tuple[list[Seal], str]:
    """The thinking that was signed after another prefix than it has now, and the hash of the prefix of the reply."""
    dialect, body = call.view.dialect, call.view.body
    asked = call.request.view.body if call.upstream_dialect == call.route else {}
    edits = PrefixEdits(asked, body, dialect.input_field, call.view.cache)
    by_index: dict[int, list[Seal]] = defaultdict(list)
    for seal in seals:
        by_index[int(seal.path[1])].append(seal)
    stale: list[Seal] = []
    foreign, before, items = set(unfit), "", sequence(body.get(dialect.input_field))
    for at, item in enumerate(items):
        if not (at and dialect.is_same_reply(items[at - 1], item)):
            before = edits.digest
        removed = []
        for seal in by_index.get(at, ()):
            signed_after = makers[seal.token].prefix if seal.token in makers and seal.is_signed else ""
            if seal not in foreign and signed_after in ("", before):
                continue
            removed.append(seal.token)
            stale += [] if seal in foreign else [seal]
        edits.add(item, removed)
    return stale, edits.digest
