import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from typing import Annotated, Self

from pydantic import Field, model_validator

from handrail import jsonio
from handrail.api import (
    Call,
    Duration,
    Folder,
    Globs,
    Headers,
    Name,
    OfferedTool,
    Options,
    OutputSize,
    Result,
    SpecFromOptions,
    StageSpec,
    ToolCall,
    Toolset,
    Url,
    mask_outbound,
    masked_json,
    named_by,
)
from handrail.stages.toolsets.mcp_server import ServerAddress, ServerDown
from handrail.stages.toolsets.output import Output, ToolRun, as_result

Argument = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class ServerOptions(Options):
    command: list[Argument] | None = Field(None, min_length=1, repr=False)
    """A program and its arguments, to talk to over stdio."""
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Argument] = Field({}, repr=False)
    """All of that program's environment."""
    cwd: Folder = Field(".", validate_default=True)
    """Where it runs, from the policy's folder."""
    url: Url | None = Field(None, repr=False)
    """An endpoint for streamable HTTP."""
    headers: Headers = Field({}, repr=False)
    """Sent to `url`."""
    trusted: bool | None = None
    """It gets real values, not placeholders. Default: true for a `command`, and false for a `url`."""
    connect_timeout: Duration = 30
    """To start or reach it, and to list its tools."""

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("needs either command or url")
        if stray := self.model_fields_set & ({"headers"} if self.command else {"env", "cwd"}):
            other = "url" if self.command else "command"
            raise ValueError(f"has '{stray.pop()}', which is for a server with a {other}")
        return self

    def address(self, name: str) -> ServerAddress:
        env, headers = tuple(sorted(self.env.items())), tuple(sorted(self.headers.items()))
        return ServerAddress(
            name, tuple(self.command or ()), env, self.cwd, self.url or "", headers, self.connect_timeout
        )


class Mcp(Toolset, SpecFromOptions, use="mcp"):
    """Gives the model the tools of MCP servers, and runs its calls to them."""

    servers: dict[Name, ServerOptions] = Field(min_length=1)
    """By name. Of two tools with one name, the earlier server's keeps it."""
    tools: Globs = ["*"]
    """Globs of the tools to offer, as `tool` or `server__tool`."""
    timeout: Duration = 60
    """For each call."""
    max_output: OutputSize = 32 << 10
    """The most of a result that the model gets."""

    @cached_property
    def addresses(self) -> dict[str, ServerAddress]:
        return {name: server.address(name) for name, server in self.servers.items()}

    def adjust(self, spec: StageSpec) -> StageSpec:
        return replace(spec, resources=list(self.addresses.values()))

    def prepare(self) -> None:
        import_module("handrail.stages.toolsets.mcp_client")  # Now, so that the slow import delays no request.

    async def offers(self, call: Call) -> Sequence[OfferedTool]:
        listed = await asyncio.gather(*(self._offers_of(call, name) for name in self.servers))
        return [offer for offers in listed for offer in offers]

    async def _offers_of(self, call: Call, name: str) -> list[OfferedTool]:
        try:
            server = call.resource(self.addresses[name])
            tools = await server.tools()
        except ServerDown:  # A missing tool is no hole in the policy, so the request goes on.
            self.decide(call, "server_down")
            return []
        wanted = (tool for tool in tools if named_by(self.tools, [tool.name, f"{name}__{tool.name}"]))
        return [OfferedTool(self.name, name, tool, server.hints.get(tool.name, {})) for tool in wanted]

    async def run(self, tool: ToolCall, offer: OfferedTool) -> Result:
        options, output = self.servers[offer.owner], Output(int(self.max_output))
        trusted = bool(options.command) if options.trusted is None else options.trusted
        arguments, restore = await mask_outbound(tool.call, partial(masked_json, tool.args), trusted=trusted)
        try:
            async with asyncio.timeout(self.timeout):
                text, failed = await tool.call.resource(self.addresses[offer.owner]).call(offer.spec.name, arguments)
            ran = ToolRun(output.add(jsonio.utf8(restore(text), "replace")), failed=failed)
        except TimeoutError:
            ran = ToolRun(output, f"The tool timed out after {self.timeout:g} s. It may have acted all the same.", True)
        except ServerDown as error:
            ran = ToolRun(output, f"The tool failed: its server {error}.", True)
        return await as_result(tool.call, ran)
