"""The turn loop: a call that a stage answers becomes a hidden turn, and the client sees one ordinary reply."""

from collections import deque
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce

from handrail.api.call import Call, Turn
from handrail.api.reply import Reply
from handrail.api.spec import ToolPhase
from handrail.api.stage import ModelHandler
from handrail.api.tool_call import NOT_RUN, Release, Result, ToolCall, skipped
from handrail.dialects.base import Traffic
from handrail.dialects.events import Batch, Finish, is_last
from handrail.dialects.parts import Message
from handrail.dialects.tools import Tools
from handrail.dialects.view import View
from handrail.engine.hidden_turns import HiddenTurns
from handrail.engine.notices import Audience, Notices, has_ticket, without_tickets
from handrail.engine.own_tools import with_own_name
from handrail.engine.reviews import keep_review
from handrail.engine.tool_chain import Ended, Settled, ToolChain
from handrail.engine.turn_output import StreamOutput, WholeOutput
from handrail.engine.turn_steps import TurnStep, changed_step
from handrail.errors import BadRequest, HandrailError
from handrail.jsonio import Json
from handrail.sessions.approvals import Outcome
from handrail.sessions.notes import Notes
from handrail.store.base import StoreDown
from handrail.telemetry.recording import RECORDING

_RUN_STOPPED = skipped("A policy stopped the run.")


@dataclass(frozen=True)
class TurnLoop:
    model: ModelHandler
    one_turn: ModelHandler  # `model`, for a request that the loop leaves alone.
    chain: ToolChain
    tools: Tools
    max_hidden_turns: int
    audience: Audience | None

    async def run(self, call: Call) -> Reply:
        request = call.request
        if call.view.body.get("n") not in (None, 1):
            if self.chain.enforces:
                raise BadRequest("The policy governs tool calls, so 'n' must be 1.", "n_unsupported")
            return await self.one_turn(call)
        turns = await self.turns(call)
        if request.view.dialect.method == "GET" and (shown := turns.hidden.stored_reply()):
            return call.reply_of(shown)
        if request.view.dialect.traffic is not Traffic.MODEL_TURN:
            return await self.one_turn(turns.call)
        return await turns.start()

    async def turns(self, call: Call) -> "Turns":
        """The loop for one request, whose call has its hidden turns put back."""
        session = call.request.session
        try:
            notes = await session.notes()
        except StoreDown as error:
            self.chain.report_store_failure(call, error)
            notes = Notes(session.keyring, session.scope, {})
        hidden = HiddenTurns(call, self.tools, notes)
        if call.view.dialect.method != "GET":
            needs_cleaning = self.audience is not None and has_ticket(call)
            call = call.edited(hidden.put_back())
            call = without_tickets(call) if needs_cleaning else call
        return Turns(self, call, hidden, notes)


class Turns:
    def __init__(self, loop: TurnLoop, call: Call, hidden: HiddenTurns, notes: Notes) -> None:
        self._notes = notes
        self._loop, self._chain, self._tools = loop, loop.chain, loop.tools
        self.call = call
        self.hidden = hidden
        self._output = (
            StreamOutput(call, loop.tools, holds_calls=loop.chain.holds_calls)
            if call.request.stream
            else WholeOutput(call, loop.tools)
        )
        self._checkpoint = call.request.checkpoint
        self._notices = Notices(loop.audience, call) if loop.audience and loop.chain.holds_calls else None
        self._steps: list[TurnStep] = []
        self._names: list[str] = []
        self._answered: set[str] = set()
        self._replay: deque[Json] = deque()
        self._open: tuple[Json, Sequence[ToolCall]] | None = None  # The turn that is being judged.
        self._finished = self._is_answered = False

    async def start(self) -> Reply:
        resources = self.call.request.cleanup
        resources.push_async_callback(self.call.request.session.save)
        resources.push_async_callback(self._close)
        if self._chain.asks_people or self._chain.acts:
            with self._needing_the_store():
                self._replay += await self._checkpoint.resume()
        offered = await self._chain.offers(self.call)
        self.call = self.call._replace(turn=Turn(offered, self._chain.enforces, self._chain.holds_calls))
        if recording := RECORDING.get():
            recording.offers = [[name, each.owner, *each.spec] for name, each in offered.items()]
        return self._from(await self._ask())

    def skip(self, batch: Batch) -> None:
        """Takes note of events of the first turn that the client has been sent without the loop."""
        if self.call.request.stream:
            self._output.take(batch)

    def take_over(self, rest: Reply) -> Reply:
        """Goes on with the first turn's reply, of which this much has not been sent."""
        self.call.request.cleanup.push_async_callback(self._close)
        return self._from(rest)

    def _from(self, reply: Reply) -> Reply:
        batches = self._batches(reply)
        self.call.request.cleanup.push_async_callback(batches.aclose)
        return Reply(batches.__anext__, reply.headers)

    async def _ask(self) -> Reply:
        call, tools = self.call, self._tools
        if self._replay:
            return call.reply_of(self._replay[0]["reply"])
        refused = {
            path: names
            for path, names in tools.hosted(call.view.body).items()
            if not await self._chain.may_offer(_hosted(call, names))
        }
        call = call.edited(tools.without(call.view.body, refused)) if refused else call
        ours = [offer.spec._replace(name=name) for name, offer in call.turn.own_tools.items()]
        return await self._loop.model(call.edited(tools.declaring(call.view.body, ours)) if ours else call)

    async def _batches(self, reply: Reply) -> AsyncGenerator[Batch, None]:
        output = self._output
        while True:
            batch: Batch = []
            while not is_last(batch):
                batch = await reply.read()
                self._names += (name for event in batch if type(event) is Finish for name in event.names)
                if flowing := output.take(batch):
                    yield flowing
            whole, plain = output.end_turn()
            settling, blocks = self._settle_or_end(whole, own=reply.is_own), []
            if self._notices:
                async with self._notices.during(settling) as (task, notices):
                    async for notice in notices:
                        blocks.append(self._tools.text_block(notice))
                        if flowing := output.insert(blocks[-1]):
                            yield flowing
            changed, goes_on, closing_message = await (task if self._notices else settling)
            if blocks:
                shown, changed = reduce(self._tools.with_block, blocks, self._steps[-1].shown), True
                self._steps[-1] = self._steps[-1]._replace(shown=shown, has_notices=True)
            if not goes_on:
                yield await self._finish(changed or len(self._steps) > 1 or not (plain or not self._chain.enforces))
                return
            if flowing := output.before_next_turn():
                yield flowing
            reply = await self._next_turn(closing_message)

    async def _settle_or_end(self, whole: Json, *, own: bool) -> tuple[bool, bool, str | None]:
        """What `_settle` says, and the closing message if a stage has ended the run."""
        try:
            return *await self._settle(whole, own=own), None
        except Ended as ended:
            await self._withhold_open_calls()
            return True, True, ended.message

    async def _settle(self, whole: Json, *, own: bool) -> tuple[bool, bool]:
        """Adds the turn's step. Says whether a call was changed, and whether the model must be asked again."""
        call, tools = self.call, self._tools
        said = tools.said(whole, call.view.body)
        for names in (names for item in said for names in tools.hosted_calls(item)):
            await self._chain.used(_hosted(call, names))
        wire = tools.calls_in(said)
        if not wire:
            self._steps.append(TurnStep(whole, said, [], own))
            return False, False

        text, cut_short, turn = self._message(said).text, tools.cut_short(whole), len(self._steps)
        calls = [
            with_own_name(
                ToolCall(
                    call,
                    *each[:3],
                    cut_off=cut_short and each is wire[-1],
                    said=text,
                    place=f"{turn}.{at}",
                    is_function=tools.is_function(each),
                ),
                self._notes,
            )
            for at, each in enumerate(wire)
        ]
        self._open = whole, calls
        replayed = self._replay.popleft() if self._replay else {}
        self._checkpoint.turns.append({**replayed, "reply": whole})
        outcomes: Sequence[Settled] = [Result(*each) for each in replayed.get("results", ())]
        outcomes = outcomes or await self._outcomes(calls, dict(replayed.get("ran", {})))
        reviews = [self._checkpoint.turns[-1].get("reviews", {}).get(each.place, {}) for each in calls]
        if self._notices:
            self._notices.withheld(
                [review.get("tool", each.name) for each, review in zip(calls, reviews, strict=True)], outcomes
            )
        released = [outcome.tool for outcome in outcomes if isinstance(outcome, Release)]
        for tool in released:
            await self._chain.used(tool)
        self._checkpoint.turns[-1]["results"] = [] if released else list(map(list, outcomes))
        self._open = None
        if not any(reviews) and [tool.arguments for tool in released] == [each.arguments for each in wire]:
            self._steps.append(TurnStep(whole, said, [], own))
            return False, False
        self._add_changed_step(whole, outcomes, reviews, own=own)
        return True, not released

    async def _outcomes(self, calls: Sequence[ToolCall], ran: Mapping[str, Json]) -> Sequence[Settled]:
        """Judges and runs the calls. `ran` has the results that an earlier try of this request got, by place."""
        waiting = [each for each in calls if each.place not in ran]
        outcomes = await self._chain.judged(waiting)
        try:
            outcomes = await self._chain.approved(await self._within_turns(outcomes))
        except Exception as error:  # Not a client that left: its retry is to find these approvals.
            await self._consume_decisions()
            reason = error.message if isinstance(error, Ended | HandrailError) else "The request failed."
            await self._report_outcomes(waiting, [skipped(reason)] * len(waiting))
            raise
        await self._consume_decisions()
        outcomes = await self._within_turns(outcomes)
        await self._report_outcomes(waiting, outcomes)
        new = iter(await self._chain.run(outcomes))
        return [Result(*ran[each.place]) if each.place in ran else next(new) for each in calls]

    async def _report_outcomes(self, calls: Sequence[ToolCall], outcomes: Sequence[Settled]) -> None:
        for tool, outcome in zip(calls, outcomes, strict=True):
            reason = outcome.text.removeprefix(NOT_RUN).strip() if isinstance(outcome, Result) else None
            await self._checkpoint.report_outcome(
                tool.place, Outcome("released") if reason is None else Outcome("withheld", reason)
            )

    async def _within_turns(self, outcomes: list[Settled]) -> list[Settled]:
        """Withholds calls to our own tools on the last turn, as the model would never read their results."""
        goes_to_client = any(isinstance(each, Release) and not each.tool.offer for each in outcomes)
        is_last_turn = len(self._steps) >= self._loop.max_hidden_turns and not goes_to_client
        return await self._chain.without_running(outcomes) if is_last_turn else outcomes

    async def _consume_decisions(self) -> None:
        with self._needing_the_store():
            await self._checkpoint.consume_decisions()

    @contextmanager
    def _needing_the_store(self) -> Iterator[None]:
        try:
            yield
        except StoreDown as error:
            self._chain.report_store_failure(
                self.call, error, ToolPhase.APPROVE if self._chain.asks_people else ToolPhase.RUN
            )

    def _add_changed_step(
        self, whole: Json, outcomes: Sequence[Settled], reviews: Sequence[Json], *, own: bool
    ) -> None:
        tools, written = self._tools, self._tools.calls_of(whole)
        calls = zip(written, outcomes, strict=True)
        self._answered.update(call.name for call, outcome in calls if isinstance(outcome, Result))
        self._steps.append(changed_step(tools, self.call.view.body, whole, outcomes, reviews, own))
        for review, before, after in zip(reviews, written, tools.calls_in(self._steps[-1].said), strict=False):
            keep_review(self.call, self._notes, review, before, after, self._steps[0].shown.get("id"))

    async def _withhold_open_calls(self) -> None:
        """Releases none of the calls that are being judged."""
        if self._open:
            (whole, calls), self._open = self._open, None
            self._add_changed_step(whole, [_RUN_STOPPED] * len(calls), [{}] * len(calls), own=False)
            for tool in calls:
                await tool.refund()

    async def _next_turn(self, closing_message: str | None) -> Reply:
        call, tools, step = self.call, self._tools, self._steps[-1]
        body, most = call.view.body, self._loop.max_hidden_turns
        # A conversation at the provider has everything but the results.
        before = [] if call.view.dialect.conversation(body) else [*tools.items(body), *step.said]
        edits = {(tools.history_key,): [*before, *step.results], **tools.without_forced_choice(body, self._answered)}
        edits |= tools.carried_over(step.shown, body)
        if closing_message is None and len(self._steps) > most:
            call.request.record.decide("max_hidden_turns", "end", "enforce")
            closing_message = f"Stopped: the model was still making tool calls after {most} hidden turns."
        turn = Turn(call.turn.own_tools, may_be_hidden=True, can_withhold=True, closing_message=closing_message)
        self.call = call.edited(edits)._replace(turn=turn)
        if closing_message is not None:
            return await self._loop.model(self.call)
        call.request.record.hidden_turn()
        return await self._ask()

    async def _finish(self, changed: bool) -> Batch:
        steps, tools = self._steps, self._tools
        joined = tools.joined([step.shown for step in steps]) if changed else None
        reply = self._message(tools.said(joined, self.call.view.body) if changed else steps[0].said)
        self.hidden.keep(steps, reply)
        self.hidden.keep_for_provider(steps, joined)
        self._finished = True
        session = self.call.request.session
        await session.save([(reply, self._names)])
        if session.failure and reply.tool_calls:  # The guards would not know the request that brings the results.
            self._chain.report_store_failure(self.call, session.failure)
        with suppress(StoreDown):
            await self._checkpoint.end()
        self._is_answered = True
        return self._output.ending(joined) if changed else self._output.as_it_came()

    async def _close(self) -> None:
        """Cleans up after a failure or a client that left. The provider may hold calls that were never released."""
        if self._is_answered:
            return
        with suppress(StoreDown):
            await self._checkpoint.leave_for_retry(list(self._replay))
        await self._withhold_open_calls()
        if (
            self._steps
            and not self._finished
            and self._chain.holds_calls
            and self._tools.is_stored(self.call.view.body)
        ):
            self.hidden.keep_for_provider(self._steps, self._tools.joined([step.shown for step in self._steps]))
            await self.call.request.session.save([(None, self._names)])

    def _message(self, items: list[Json]) -> Message:
        view = View(self.call.view.dialect, {self._tools.history_key: items})
        return view.message(view.turns[-1]) if view.turns else Message("assistant", "")


def _hosted(call: Call, names: Sequence[str]) -> ToolCall:
    return ToolCall(call, "", names[0], "", aliases=list(filter(None, names[1:])), hosted=True)
