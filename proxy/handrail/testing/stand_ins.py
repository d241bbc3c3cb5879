"""Scripted MCP servers and shells, so that a policy's test starts no program and runs no command."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from handrail.api.resources import ResourcePool, ResourceSpec
from handrail.dialects.tools import ToolSpec
from handrail.jsonio import Json
from handrail.stages.toolsets.input_schemas import for_providers
from handrail.stages.toolsets.mcp_server import ServerAddress
from handrail.stages.toolsets.output import Output, ToolRun

# By `server__tool`, or `shell`: a result, or a function from the arguments to one. An exception is a failure.
ToolResult = str | Callable[[dict[str, Json]], str]
Tools = Mapping[str, ToolResult]
Specs = Mapping[str, ToolSpec]


class StandIns(ResourcePool):
    def __init__(self, tools: Tools, specs: Specs | None = None) -> None:
        super().__init__()
        self._specs = {} if specs is None else specs
        self._tools = tools

    def _opened(self, spec: ResourceSpec[Any]) -> "_StandIn":
        return _StandIn(self._tools, self._specs, f"{spec.name}__" if isinstance(spec, ServerAddress) else "")


class _StandIn:
    def __init__(self, tools: Tools, specs: Specs, prefix: str) -> None:
        self._specs = specs
        self._tools = tools
        self._prefix = prefix
        self.hints: Mapping[str, Mapping[str, bool]] = {}

    async def tools(self) -> Sequence[ToolSpec]:
        own = (name for name in self._tools if name.startswith(self._prefix))
        schema = for_providers({})
        return [self._specs.get(name) or ToolSpec(name.removeprefix(self._prefix), "", schema) for name in own]

    async def call(self, name: str, arguments: dict[str, Json]) -> tuple[str, bool]:
        result = self._tools.get(self._prefix + name, "")
        try:
            return result if isinstance(result, str) else result(arguments), False
        except Exception as error:
            return str(error), True

    async def run(
        self, session: object, command: str | None, timeout: float, max_output: int, request: object
    ) -> tuple[ToolRun, str]:
        text, failed = await self.call("shell", {"restart": True} if command is None else {"command": command})
        return ToolRun(Output(max_output).add(text.encode(errors="replace")), failed=failed), "scripted"

    async def close(self) -> None:
        """There is nothing to close."""
