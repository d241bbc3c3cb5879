import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from handrail.api import (
    Call,
    Duration,
    LargeSize,
    NonEmptyText,
    OfferedTool,
    OutputSize,
    Result,
    SpecFromOptions,
    StageSpec,
    ToolCall,
    Toolset,
    ToolSpec,
    folder_of,
    skipped,
)
from handrail.stages.toolsets.output import as_result
from handrail.stages.toolsets.sandbox import WORKSPACE, Sandbox
from handrail.stages.toolsets.shell_pool import ShellSpec

_MAX_COMMAND = 1 << 20
_PARAMETERS = {
    "type": "object",
    "properties": {
        "command": {"type": "string", "description": "The command line or script to run."},
        "restart": {"type": "boolean", "description": "In place of a command: start a new shell. Files stay."},
    },
}
_NEW_SHELL = "(This ran in a new shell. The files and variables of earlier commands are gone.)"


class Shell(Toolset, SpecFromOptions, use="shell"):
    """Gives the model `shell(command)`: one persistent, sandboxed shell a session."""

    sandbox: Literal["bubblewrap", "docker"] = "bubblewrap"
    """What confines it."""
    image: Annotated[str, Field(pattern=r"^\w[\w./:@-]*$")] | None = None
    """For `docker`."""
    network: bool = False
    """It can reach the network."""
    startup: list[Annotated[str, Field(pattern=r"^[^\x00]+$")]] = Field([], repr=False)
    """Commands that each new shell runs first."""
    timeout: Duration = 30
    """For each command."""
    max_output: OutputSize = 32 << 10
    """The most of a command's output that the model gets."""
    memory: LargeSize = 1 << 30
    """For each process; in `docker`, for all of them."""
    processes: int = Field(128, ge=8, le=1 << 20)
    """The most processes and threads."""
    disk: LargeSize = 256 << 20
    """For the workspace, and as much again for /tmp. Both are in memory."""
    idle_timeout: Duration = 900
    """A shell that is not used for this long is removed, with its files."""
    max_shells: int = Field(32, ge=1, le=10_000)
    """For each worker. Past it, the caller that has most loses the one that has been idle longest."""
    tool_name: Literal["shell", "bash"] = "shell"
    """The tool's name. Rules about effects know both."""
    description: NonEmptyText | None = None
    """The tool's description. Default: one that states its limits."""

    _folder: str = PrivateAttr(".")

    @model_validator(mode="after")
    def _image_is_for_docker(self, info: ValidationInfo) -> Self:
        if (self.sandbox == "docker") != bool(self.image):
            raise ValueError("needs 'sandbox: docker' and an 'image' together, or neither")
        self._folder = folder_of(info)
        return self

    @cached_property
    def shell_spec(self) -> ShellSpec:
        limits = int(self.memory), self.processes, int(self.disk)
        private = (self._folder, os.getcwd(), os.path.expanduser("~"))
        sandbox = Sandbox(self.sandbox, self.image or "", self.network, *limits, private)
        return ShellSpec(self.name, sandbox, tuple(self.startup), self.idle_timeout, self.max_shells)

    def adjust(self, spec: StageSpec) -> StageSpec:
        return replace(spec, resources=[self.shell_spec])

    async def offers(self, call: Call) -> Sequence[OfferedTool]:
        about = (
            f"Runs a command in a sandboxed Linux shell and gives its output. Files in {WORKSPACE}, the directory and "
            f"variables last between calls. There is no terminal or input{'' if self.network else ', and no network'}. "
            f"A command is stopped after {self.timeout:g} seconds."
        )
        return [OfferedTool(self.name, "handrail", ToolSpec(self.tool_name, self.description or about, _PARAMETERS))]

    async def run(self, tool: ToolCall, offer: OfferedTool) -> Result:
        command, session = tool.args.get("command"), tool.call.request.session
        if tool.args.get("restart") is True:
            if command:
                return skipped("Give either 'command' or 'restart', not both.")
            command = None
        elif not isinstance(command, str) or "\0" in command or len(command) > _MAX_COMMAND:
            return skipped(f"Its 'command' must be a string of at most {_MAX_COMMAND} characters, with no NUL.")
        notes, request = await session.notes(), tool.call.request
        owner, limits = (session.scope, session.agent), (self.timeout, int(self.max_output))
        ran, shell = await tool.call.resource(self.shell_spec).run(owner, command, *limits, request.cleanup)
        note = f"shell:{self.name}{session.subagent}"
        earlier, in_new_shell = notes.get(note), request.locals.get(self.name, set[str])
        if shell and shell != earlier:
            notes.set(note, shell)
            in_new_shell.update([tool.place] if earlier else [])
        if tool.place in in_new_shell:  # Also on a retry, whose result is the one that the model gets.
            ran = ran._replace(note=f"{ran.note}\n{_NEW_SHELL}".strip())
        return await as_result(tool.call, ran)
