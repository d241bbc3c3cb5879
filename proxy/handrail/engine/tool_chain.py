"""Takes a reply's tool calls through the phases: rewrite, inspect, judge, approve, run."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter

from handrail.api.approving import ask_person
from handrail.api.arguments import Unreadable
from handrail.api.call import Call, Masker, OfferedTool
from handrail.api.refusals import report_failure, withhold
from handrail.api.spec import ToolPhase
from handrail.api.stage import Stage, ToolObserver, record_decision
from handrail.api.tool_call import Edited, Release, Result, Stop, ToolCall, ToolDecision, ToolHandler, skipped
from handrail.api.toolset import Toolset
from handrail.engine.own_tools import with_own_name, with_unique_names
from handrail.engine.runner import LoadedStage
from handrail.engine.tool_runner import ToolRunner, release
from handrail.errors import HandrailError, Unavailable, first_of

Settled = Release | Result

_OUT_OF_TURNS = skipped("This reply has had all of its turns.")
_INTERRUPTED = Result("The call was interrupted, and its result is lost. It may have acted all the same.", True, True)


class Ended(Exception):
    def __init__(self, message: str) -> None:
        self.message = message


class ToolChain:
    def __init__(self, stages: Sequence[LoadedStage], most_parallel: int, restoring: Sequence[Stage]) -> None:
        """`restoring` has the stages that put masked values back into calls."""
        self._restoring = restoring
        self._most_parallel = most_parallel
        self._stages = stages
        self._toolsets = [(stage, when) for stage, _, when in stages if isinstance(stage, Toolset)]
        self._observers = [stage for stage, _, _ in stages if isinstance(stage, ToolObserver)]
        enforced = {spec.tool_phase for stage, spec, _ in stages if stage.mode == "enforce"}
        self.enforces = bool(enforced)
        self.holds_calls = self.enforces or bool(restoring)
        self._asking = {stage.name: stage for stage, spec, _ in stages if spec.asks_people and stage.mode == "enforce"}
        self.asks_people = ToolPhase.APPROVE in enforced or bool(self._asking)
        self._acting = {stage.name for stage, _ in self._toolsets if stage.acts and stage.mode == "enforce"}
        self.acts = bool(self._acting)

        def nest(*phases: ToolPhase, end: ToolHandler = release) -> ToolHandler:
            return _nested([each for phase in phases for each in stages if each.spec.tool_phase is phase], end)

        self._judge = nest(ToolPhase.INSPECT, ToolPhase.JUDGE)
        self._rewrite_and_judge = nest(ToolPhase.REWRITE, end=self._judge)
        self._approve = nest(ToolPhase.APPROVE, end=self._settle_doubts if self._asking else _release_undoubted)
        last = _release_unless_ours if self._toolsets else release
        self._run = nest(ToolPhase.EMULATE, ToolPhase.RETRY, ToolPhase.RUN, end=last)
        self._offer = _nested([each for each in stages if each.spec.sees_hosted_tools], release)

    async def offers(self, call: Call) -> dict[str, OfferedTool]:
        offers: list[OfferedTool] = []
        for stage, when in self._toolsets:
            try:
                if when and not when.is_about_tools and not await when(call):
                    continue
                if stage.mode == "shadow":
                    record_decision(stage, call, "offer")
                else:
                    offers += await stage.offers(call)
            except HandrailError:
                raise
            except Exception as error:
                report_failure(stage, call, error)
        return with_unique_names(offers, list(call.tools)) if offers else {}

    async def may_offer(self, hosted: ToolCall) -> bool:
        return isinstance(await self._offer(hosted), Release)

    async def judged(self, tools: Sequence[ToolCall]) -> list[Settled]:
        """Judges the calls one by one, so that a limit takes the first. Like the next steps, it can raise Ended."""
        return [await _settled(tool, self._unrestored(tool) or await self._rewrite_and_judge(tool)) for tool in tools]

    def _unrestored(self, tool: ToolCall) -> ToolDecision | None:
        for stage in self._restoring:
            assert isinstance(stage, Masker)
            if reason := stage.reason_to_withhold(tool.call, tool.name_for_model, tool.arguments):
                return withhold(stage, tool, "skip", "A masked value could not be put back into it safely.", reason)
        return None

    async def without_running(self, outcomes: list[Settled]) -> list[Settled]:
        """Withholds the calls that would run here."""
        return [
            await _settled(each.tool, _OUT_OF_TURNS) if isinstance(each, Release) and each.tool.offer else each
            for each in outcomes
        ]

    async def approved(self, outcomes: list[Settled]) -> list[Settled]:
        has_doubts = any(each.tool.doubts for each in outcomes if isinstance(each, Release))
        return (
            outcomes
            if self._approve is _release_undoubted and not has_doubts
            else await _together(self._approved, outcomes)
        )

    async def run(self, outcomes: list[Settled]) -> list[Settled]:
        if self._run is release:
            return outcomes
        return await _together(partial(self._ran, asyncio.Semaphore(self._most_parallel)), outcomes)

    async def used(self, tool: ToolCall, result: str | None = None) -> None:
        tool.refunds.clear()
        for stage in self._observers:
            try:
                await stage.tool_used(tool, result)
            except HandrailError:
                raise
            except Exception as error:
                report_failure(stage, tool.call, error)

    def report_store_failure(self, call: Call, error: Unavailable, phase: ToolPhase | None = None) -> None:
        """Raises unless every stage that depends on it lets the request go on."""
        for stage, spec, _ in self._stages:
            if phase in (None, spec.tool_phase) or (phase is ToolPhase.APPROVE and spec.asks_people):
                report_failure(stage, call, error)

    async def _settle_doubts(self, tool: ToolCall) -> ToolDecision:
        stage = next((self._asking[each.stage] for each in tool.doubts if each.stage in self._asking), None)
        if stage is None:
            return await _release_undoubted(tool)
        try:
            return await ask_person(stage, tool, release, tool.call.request.services.approval_terms)
        except Unreadable as error:
            return withhold(stage, tool, "skip", f"Its arguments {error}, so a person could not review them.")
        except Unavailable as error:
            report_failure(stage, tool.call, error)
            return Release(tool)

    async def _approved(self, tool: ToolCall) -> Settled:
        outcome = await self._approve(tool)
        while isinstance(outcome, Edited):
            await tool.refund()
            tool, judge = replace(outcome.tool, place=f"{outcome.tool.place}+", edited=True), self._judge
            if outcome.other_tool:  # No stage has yet rewritten a call to that tool.
                renamed = replace(tool, name=outcome.other_tool, aliases=(), offer=None)
                tool, judge = with_own_name(renamed, await tool.call.request.session.notes()), self._rewrite_and_judge
            review = tool.call.request.checkpoint.review(tool.first_place)
            review |= {"tool": tool.name_for_model, "arguments": tool.arguments}
            outcome = await judge(tool)
            if isinstance(outcome, Release):
                review["arguments"] = outcome.tool.arguments
                unchanged = outcome.tool.arguments == tool.arguments  # A person approves exactly what will run.
                outcome = await self._approve(
                    outcome.tool if unchanged else replace(outcome.tool, approved_by=frozenset())
                )
        return await _settled(tool, outcome)

    async def _ran(self, room: asyncio.Semaphore, tool: ToolCall) -> Settled:
        checkpoint, place = tool.call.request.checkpoint, tool.first_place
        acts = tool.offer is not None and tool.offer.stage in self._acting
        async with room:
            if acts:
                try:
                    await checkpoint.save_tool_result(place, list(_INTERRUPTED))
                except Unavailable as error:
                    self.report_store_failure(tool.call, error, ToolPhase.RUN)
            outcome = await _settled(tool, await self._run(tool))
        if isinstance(outcome, Result) and outcome.ran:
            await self.used(tool, outcome.text)
            outcome = outcome._replace(edited_arguments=tool.arguments if tool.edited else "")
        if acts and isinstance(outcome, Result):
            with suppress(Unavailable):  # This request has the result, and its retry would be told that it is lost.
                await checkpoint.save_tool_result(place, list(outcome))
        return outcome


def _nested(stages: Sequence[LoadedStage], handler: ToolHandler) -> ToolHandler:
    for each in reversed(stages):
        handler = ToolRunner(each, handler).run
    return handler


async def _release_undoubted(tool: ToolCall) -> ToolDecision:
    """Releases a call, unless a stage asks about it without having said in its spec that it would."""
    return skipped("It needs a person's approval, and there is no way to ask.") if tool.doubts else Release(tool)


async def _release_unless_ours(tool: ToolCall) -> ToolDecision:
    """Releases a call, unless it is to a tool of ours that no stage ran: no client has that tool."""
    return skipped("The tool is not available for this call.") if tool.offer else Release(tool)


async def _settled(tool: ToolCall, outcome: ToolDecision) -> Settled:
    assert not isinstance(outcome, Edited)
    if isinstance(outcome, Stop):
        raise Ended(outcome.message)
    if isinstance(outcome, Result) and not outcome.ran:
        await tool.refund()
    return outcome


async def _together(step: Callable[[ToolCall], Awaitable[Settled]], outcomes: list[Settled]) -> list[Settled]:
    """Takes each call that is still going through `step`. The first to raise cancels the rest."""
    going = {place: each.tool for place, each in enumerate(outcomes) if isinstance(each, Release)}
    if not going:
        return outcomes
    record = next(iter(going.values())).call.request.record
    outcomes, started, waited = list(outcomes), perf_counter(), record.waited

    async def advance(place: int) -> None:
        outcomes[place] = await step(going[place])

    try:
        async with asyncio.TaskGroup() as group:
            for place in going:
                group.create_task(advance(place))
    except ExceptionGroup as failures:
        raise first_of(failures) from None
    finally:
        record.waited = waited + perf_counter() - started
    return outcomes
