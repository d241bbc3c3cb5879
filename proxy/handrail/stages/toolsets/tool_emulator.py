from time import perf_counter

from handrail import jsonio
from handrail.api import (
    Duration,
    Globs,
    Helper,
    HelperFailed,
    ModelName,
    OutputSize,
    Skip,
    Stage,
    TextEdit,
    ToolCall,
    ToolFilter,
    ToolHandler,
    ToolOutcome,
    ToolPhase,
    clipped,
)
from handrail.stages.toolsets.output import Output, ToolRun, as_result

_PROMPT = (
    "You stand in for a tool, so that an agent can be tested. Invent a realistic result for the call that you are "
    "given, in the form that the tool would use. Reply with that result alone."
)
_CONTEXT = 2000


class ToolEmulator(
    Stage, ToolFilter, use="tool_emulator", tool_phase=ToolPhase.EMULATE, can_refuse=False, sees_hosted_tools=True
):
    """Has a model invent tools' results, so that an agent can be tried without side effects."""

    tools: Globs = ["*"]
    """Globs of the tools that are never released or run."""
    model: ModelName | None = None
    """Invents the results. Default: the request's model."""
    timeout: Duration = 60
    """For each call to `model`."""
    max_output: OutputSize = 32 << 10
    """The most of a result that the agent's model gets."""

    def applies_to(self, tool: ToolCall) -> bool:
        return tool.matches(self.tools)

    async def wrap_tool_call(self, tool: ToolCall, proceed: ToolHandler) -> ToolOutcome:
        if tool.hosted:
            return Skip("It would run at the provider.")
        self.decide(tool, "emulate")
        if self.mode == "shadow":
            return await proceed(tool)

        call, definition = tool.call, tool.offer.spec._asdict() if tool.offer else tool.call.view.definition(tool.name)

        def write(mask: TextEdit) -> tuple[str, str]:
            sections = {
                "The tool": mask(jsonio.dumps(definition or {"name": tool.name}).decode()),
                "What the user asked the agent": clipped(mask(call.user_text), _CONTEXT),
                "The call's arguments": mask(tool.arguments or "{}"),
            }
            return _PROMPT, "\n\n".join(f"{title}:\n{text}" for title, text in sections.items())

        helper = Helper(call, self.name, self.model, self.timeout)
        output, started = Output(int(self.max_output)), perf_counter()
        try:
            ran = ToolRun(output.add(jsonio.utf8(await helper.ask(write), "replace")))
        except HelperFailed as error:  # Whatever `on_error` says, the real tool does not run.
            helper.gave_up(error)
            ran = ToolRun(output, "The tool failed: its result could not be emulated.", failed=True)
        name = tool.name if definition else "other"  # The model could have put anything in it.
        call.request.record.tool_ran(self.name, name, "error" if ran.failed else "ok", perf_counter() - started)
        return await as_result(call, ran)
