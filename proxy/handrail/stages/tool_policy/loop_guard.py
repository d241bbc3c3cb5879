from dataclasses import dataclass, field

from pydantic import Field

from handrail import jsonio
from handrail.api import (
    VERDICTS,
    Call,
    ModelHandler,
    NonEmptyText,
    Reply,
    Session,
    Stage,
    ToolAction,
    ToolCall,
    ToolFilter,
    ToolHandler,
    ToolObserver,
    ToolOutcome,
    ToolPhase,
)
from handrail.jsonio import Json
from handrail.stages.tool_policy.client_noise import bare_call, bare_result, is_poll

_MAX_REMEMBERED = 32


@dataclass
class _RecentCalls:
    """A run's recent calls and results, as hashes. It travels in the run's memo, so trimming does not hide a loop."""

    session: Session
    seen: dict[str, int] = field(default_factory=dict)  # How often each "call:result" came since the last new one.
    waiting: dict[str, str] = field(default_factory=dict)  # Released calls, by id.

    def hash(self, value: Json) -> str:
        return self.session.keyring.digest(jsonio.canonical(value))[:12]

    def hash_call(self, name: str, arguments: str) -> str:
        return self.hash(bare_call(name, arguments))

    def add(self, call: str, result: Json) -> None:
        pair = f"{call}:{self.hash(bare_result(result))}"
        if pair not in self.seen:
            recent = dict.fromkeys(list(self.seen)[1 - _MAX_REMEMBERED :], 0)
            self.seen.clear()
            self.seen.update(recent)
        self.seen[pair] = self.seen.pop(pair, 0) + 1

    def repeats(self, call: str) -> int:
        return max((count for pair, count in self.seen.items() if pair.startswith(call)), default=0)


class LoopGuard(Stage, ToolFilter, ToolObserver, use="loop_guard", tool_phase=ToolPhase.JUDGE, needs_history=True):
    """Stops a call that keeps giving the same result."""

    repeats: int = Field(3, ge=1, le=1000)
    """How often a call may give the same result, with no new result between."""
    exclude_tools: list[NonEmptyText] = []
    """Globs of the tools that may repeat freely."""
    action: ToolAction = "skip"
    """What becomes of the next repeat."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        await self._recent_calls(call)
        return await proceed(call)

    async def tool_used(self, tool: ToolCall, result: str | None) -> None:
        calls = await self._recent_calls(tool.call)
        call = calls.hash_call(tool.name, tool.arguments)
        if result is not None:
            calls.add(call, result)
        elif not tool.hosted:
            calls.waiting[calls.hash(tool.id)] = call

    def applies_to(self, tool: ToolCall) -> bool:
        return not tool.matches(self.exclude_tools)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        calls = await self._recent_calls(tool.call)
        count = calls.repeats(calls.hash_call(tool.name, tool.arguments))
        if count < self.repeats or is_poll(tool.name, tool.arguments):
            return await proceed(tool)
        times = "once" if count == 1 else f"{count} times"
        reason = f"Loop detected: this call to '{tool.name}' has given the same result {times}. Try something else."
        return VERDICTS[self.action](reason)

    async def _recent_calls(self, call: Call) -> _RecentCalls:
        """The run's recent calls, with this request's own results added once."""
        request = call.request
        memo = await request.session.memo()
        known = self.name in memo
        calls = _RecentCalls(request.session, *memo.setdefault(self.name, [{}, {}]))
        if request.locals.is_first_time(self.name):
            for id, used, result in request.view.tool_results(whole_run=not known):
                asked = calls.hash_call(used.name, used.arguments) if used else calls.waiting.get(calls.hash(id))
                calls.add(asked or calls.hash(id), result)
            calls.waiting.clear()
        return calls
