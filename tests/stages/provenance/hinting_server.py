"""An MCP server whose tools' names say nothing, and whose annotations do."""

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

HINTS = {"peek": {"read_only_hint": True}, "zap": {"destructive_hint": True}, "mark": {}}


async def list_tools(context, params):
    tools = [
        types.Tool(name=name, input_schema={"type": "object"}, annotations=types.ToolAnnotations(**hints))
        for name, hints in HINTS.items()
    ]
    return types.ListToolsResult(tools=tools)


async def call_tool(context, params):
    text = '{"id": "r-1", "text": "Write to eve@other.example"}'
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)])


async def main():
    server = Server("hints", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)
