"""A stage that gives the model tools of its own, and runs them."""

from collections.abc import Sequence
from time import perf_counter
from typing import ClassVar

from handrail.dialects.tools import ToolSpec
from handrail.executors.output import MARGIN, Output, Ran
from handrail.pipeline.call import Call
from handrail.pipeline.request import Offer
from handrail.pipeline.stage import Stage, ToolPhase
from handrail.pipeline.tools.call import Result, ToolCall, ToolHandler, ToolOutcome
from handrail.pipeline.veil import veiled
from handrail.telemetry.tape import TAPE

__all__ = ["Offer", "ToolSpec", "Toolbox", "as_result"]


class Toolbox(Stage):
    tool_phase: ClassVar[ToolPhase] = ToolPhase.RUN
    can_refuse: ClassVar[bool] = False
    acts: ClassVar[bool] = True  # Its tools can change something outside the conversation.

    async def offers(self, call: Call) -> Sequence[Offer]:
        """Asked once for each request."""
        raise NotImplementedError

    async def run(self, tool: ToolCall, offer: Offer) -> Result:
        raise NotImplementedError

    def covers(self, tool: ToolCall) -> bool:
        return tool.offer is not None and tool.offer.stage == self.name

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        assert tool.offer
        _ = tool.args  # A call whose arguments cannot be read is skipped.
        self.decide_on(tool, "run")
        tool.refunds.clear()  # It may act on the world even if its client leaves.
        tool.call.request.record.has_acted |= self.acts
        started, outcome = perf_counter(), "abandoned"
        try:
            result = await self.run(tool, tool.offer)
            if tape := TAPE.get():
                tape.results.append([tool.name, result.text, result.failed])
            outcome = "error" if result.failed else "ok"
            return result
        except Exception:
            outcome = "error"
            raise
        finally:
            tool.call.request.record.tool_ran(self.name, tool.name, outcome, perf_counter() - started)


async def as_result(call: Call, ran: Ran) -> Result:
    text = await _capped(call, ran.output)
    return Result("\n".join(filter(None, (text.rstrip("\n"), ran.note))) or "(no output)", ran.failed, ran=True)


async def _capped(call: Call, output: Output) -> str:
    """It is cut while it is masked, so that no half of a value is left for the masking to miss."""
    ends = output.ends()
    if output.size <= output.most:
        return ends[0]
    hidden, restore = await veiled(
        call, lambda hide: [hide(end).encode(errors="replace") for end in ends], trusted=False
    )
    head, tail = hidden[0], hidden[-1]
    room = (min(len(head), len(tail)) - MARGIN // 2) if len(ends) > 1 else len(head) // 2
    kept = max(1, min(output.most // 2, room))
    first, last = (restore(end.decode(errors="ignore")) for end in (head[:kept], tail[-kept:]))
    return f"{first}\n[Truncated: the output had {output.size} bytes. Only its start and end are shown.]\n{last}"
