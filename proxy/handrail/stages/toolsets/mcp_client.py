"""One connection to an MCP server, through the official SDK, whose contexts must stay in one task."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from time import monotonic

import mcp_types as types
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from handrail import jsonio
from handrail.api import ToolSpec, first_of, log
from handrail.jsonio import Json
from handrail.stages.toolsets.input_schemas import for_providers
from handrail.stages.toolsets.mcp_server import NotSent, ServerAddress, ServerDown
from handrail.stages.toolsets.mcp_transport import Transport

MAX_TOOLS = 1000

_LIST_EVERY = 60

for _name in ("mcp", "client"):  # The SDK's messages can quote a tool's arguments and results.
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class Connection:
    def __init__(self, address: ServerAddress) -> None:
        self.tools: Sequence[ToolSpec] = ()
        self.hints: dict[str, dict[str, bool]] = {}  # Each tool's annotations.
        self.started_at, self.ended_at = monotonic(), 0.0
        self.settled: asyncio.Future[None] = asyncio.get_running_loop().create_future()  # It is ready, or has ended.
        self._address = address
        self._client: Client | None = None
        self._ended, self._changed = asyncio.Event(), asyncio.Event()
        self._problem = "closed the connection"
        self._transport = Transport(address, self._on_exit)
        self._task = asyncio.create_task(self._run())

    @property
    def has_ended(self) -> bool:
        return bool(self.ended_at)

    @property
    def is_ready(self) -> bool:
        return self._client is not None and not self.has_ended

    @property
    def is_closed(self) -> bool:
        return self._task.done()

    async def ready(self) -> Client:
        await asyncio.wait([self.settled])
        if self._client is None or self.has_ended:
            raise ServerDown(self._problem)
        return self._client

    async def call(self, name: str, arguments: dict[str, Json]) -> tuple[str, bool]:
        client = await self.ready()
        try:
            result = await client.call_tool(name, jsonio.well_formed(arguments))  # Or the SDK drops the connection.
        except SessionNotFoundError:
            self._end()
            raise NotSent("has forgotten its session") from None
        except ConnectionClosedError:  # The transport sees a process end. Over HTTP, other calls can go on.
            raise ServerDown("could not be reached, or closed the connection") from None
        except MCPError as error:
            return error.message, True
        except Exception as error:
            raise ServerDown(f"gave an answer that could not be read ({type(error).__name__})") from None
        return _text_of(result), result.is_error

    async def close(self) -> None:
        self._end()
        if self._client is None:
            self._task.cancel()
        await asyncio.wait([self._task])

    def _end(self) -> None:
        self.ended_at = self.ended_at or monotonic()
        self._ended.set()
        if not self.settled.done():
            self.settled.set_result(None)

    async def _run(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                try:
                    await self._serve(stack)
                except TimeoutError:
                    self._fail("did not answer within its connect_timeout")
        except Exception as failure:
            error = first_of(failure)
            refused = isinstance(error, MCPError) and self._client is None  # It can quote no user yet.
            self._fail(f"failed ({str(error)[:200] if refused else type(error).__name__})")
        finally:
            self._end()

    async def _serve(self, stack: AsyncExitStack) -> None:
        ours = types.Implementation(name="handrail", version=version("handrail"))
        client = Client(
            self._transport.streams(),
            client_info=ours,
            message_handler=self._on_message,
            cache=None,
            validate_tool_results=False,
        )
        async with asyncio.timeout(self._address.connect_timeout):
            await stack.enter_async_context(client)
            self.tools, self.hints = await _list_tools(client)
        self._client = client
        if not self.settled.done():
            self.settled.set_result(None)
        tasks = [asyncio.create_task(each) for each in (self._listen(client), self._keep_listing(client))]
        try:
            await self._ended.wait()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _listen(self, client: Client) -> None:
        """Subscribes to changes of the tool list. Servers before the 2026 protocol send them to `_on_message`."""
        while not self.has_ended:
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._changed.set()
            await asyncio.sleep(_LIST_EVERY)

    async def _keep_listing(self, client: Client) -> None:
        """Refreshes the tool list. A server that is too busy to answer keeps its old list, and its calls."""
        while not self.has_ended:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LIST_EVERY):  # On Python 3.11, `wait_for` can swallow a cancellation.
                    await self._changed.wait()
            self._changed.clear()
            try:
                async with asyncio.timeout(self._address.connect_timeout):
                    self.tools, self.hints = await _list_tools(client)
            except SessionNotFoundError:
                self._end()
            except Exception as error:
                log.warning("mcp_listing_failed", server=self._address.name, cause=type(error).__name__)

    def _fail(self, problem: str) -> None:
        self._problem = problem
        # Only until its first call is a server's own output free of users' text.
        output = self._transport.last_output if self._client is None else b""
        said = {"said": output.decode(errors="replace")} if output else {}
        log.warning("mcp_server_failed", server=self._address.name, cause=problem, **said)
        self._end()

    def _on_exit(self) -> None:
        if self.is_ready:
            self._fail("has exited")

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._changed.set()


async def _list_tools(client: Client) -> tuple[list[ToolSpec], dict[str, dict[str, bool]]]:
    tools: dict[str, ToolSpec] = {}
    hints = {}
    cursor = None
    for _ in range(MAX_TOOLS):
        page = await client.list_tools(cursor=cursor)
        for each in page.tools:
            tools[each.name] = ToolSpec(each.name, each.description or "", for_providers(each.input_schema))
            stated = each.annotations.model_dump(by_alias=True) if each.annotations else {}
            hints[each.name] = {name: value for name, value in stated.items() if isinstance(value, bool)}
        cursor = page.next_cursor
        if not cursor or len(tools) >= MAX_TOOLS:
            break
    return list(tools.values())[:MAX_TOOLS], hints


def _text_of(result: types.CallToolResult) -> str:
    texts = []
    for block in result.content:
        if isinstance(block, types.TextContent):
            texts.append(block.text)
        elif isinstance(block, types.ResourceLink):
            texts.append(f"{block.name}: {block.uri}")
        elif isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
            texts.append(block.resource.text)
        else:
            texts.append(f"[A part of type '{block.type}' was left out, as only text is passed on.]")
    has_text = any(isinstance(each, types.TextContent) for each in result.content)
    if result.structured_content is not None and not has_text:
        texts.append(jsonio.dumps(result.structured_content).decode())
    return "\n".join(texts)
