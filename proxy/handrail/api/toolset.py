"""A stage that gives the model tools of its own, and runs them."""

from collections.abc import Sequence
from time import perf_counter
from typing import ClassVar

from handrail.api.call import Call, OfferedTool
from handrail.api.spec import ToolPhase
from handrail.api.stage import Stage, ToolFilter
from handrail.api.tool_call import Result, ToolCall, ToolHandler, ToolOutcome
from handrail.telemetry.recording import RECORDING


class Toolset(Stage, ToolFilter, tool_phase=ToolPhase.RUN, can_refuse=False):
    acts: ClassVar[bool] = True  # Its tools can change something outside the conversation.

    async def offers(self, call: Call) -> Sequence[OfferedTool]:
        """The tools to give the model. It is asked once for each request."""
        raise NotImplementedError

    async def run(self, tool: ToolCall, offer: OfferedTool) -> Result:
        raise NotImplementedError

    def applies_to(self, tool: ToolCall) -> bool:
        return tool.offer is not None and tool.offer.stage == self.name

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        assert tool.offer
        _ = tool.args  # A call whose arguments cannot be read is skipped.
        self.decide(tool, "run")
        tool.refunds.clear()  # It may act on the world even if its client leaves.
        tool.call.request.record.has_acted |= self.acts
        started, outcome = perf_counter(), "abandoned"
        try:
            result = await self.run(tool, tool.offer)
            if recording := RECORDING.get():
                recording.results.append([tool.name, result.text, result.failed])
            outcome = "error" if result.failed else "ok"
            return result
        except Exception:
            outcome = "error"
            raise
        finally:
            tool.call.request.record.tool_ran(self.name, tool.name, outcome, perf_counter() - started)
