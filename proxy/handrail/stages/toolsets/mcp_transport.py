"""The streams to an MCP server: over HTTP, or to a process of its own."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from typing import Any, TextIO

import anyio
import httpx2
from mcp import StdioServerParameters
from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS, stdio_client
from mcp.client.streamable_http import streamable_http_client

from handrail.proxies import Proxies
from handrail.stages.toolsets.mcp_server import ServerAddress

_STDERR_KEPT = 2000


class Transport:
    def __init__(self, address: ServerAddress, on_exit: Callable[[], None]) -> None:
        self.last_output = b""  # The end of the process's standard error, or the status of an HTTP refusal.
        self._address = address
        self._on_exit = on_exit

    def streams(self) -> AbstractAsyncContextManager[Any]:
        return self._process() if self._address.command else self._http()

    async def _note_refusal(self, response: httpx2.Response) -> None:
        """Keeps the status of an HTTP error, which the SDK's own error leaves out."""
        self.last_output = b"HTTP %d" % response.status_code if response.is_error else b""

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        address = self._address
        timeout = httpx2.Timeout(None, connect=address.connect_timeout)
        hooks = {"response": [self._note_refusal]}
        proxy = Proxies().for_url(address.url)
        async with (
            httpx2.AsyncClient(
                headers=dict(address.headers), timeout=timeout, trust_env=False, proxy=proxy, event_hooks=hooks
            ) as http,
            streamable_http_client(address.url, http_client=http, keep_open_on_network_error=True) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _process(self) -> AsyncIterator[Any]:
        (program, *arguments), env = self._address.command, dict(self._address.env)
        # The SDK adds some of our own variables, so `env` takes them out again.
        unset = [part for name in DEFAULT_INHERITED_ENV_VARS if name not in env for part in ("-u", name)]
        found = program if os.sep in program else shutil.which(program, path=env.get("PATH")) or program
        runner = shutil.which("env", path=os.defpath) or "env"
        server = StdioServerParameters(command=runner, args=[*unset, found, *arguments], env=env, cwd=self._address.cwd)
        with self._stderr_pipe() as stderr:
            async with stdio_client(server, stderr) as (incoming, outgoing), anyio.create_task_group() as tasks:
                to_session, watched = anyio.create_memory_object_stream[Any]()
                tasks.start_soon(self._forward, incoming, to_session)
                with watched:
                    yield watched, outgoing
                tasks.cancel_scope.cancel()

    async def _forward(self, incoming: Any, to_session: Any) -> None:
        """Forwards messages, and reports the process's exit. The SDK would notice only when the next call fails."""
        with to_session, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in incoming:
                await to_session.send(message)
        self._on_exit()

    @contextmanager
    def _stderr_pipe(self) -> Iterator[TextIO]:
        loop, (reading, writing) = asyncio.get_running_loop(), os.pipe()

        def drain() -> None:
            self.last_output = (self.last_output + os.read(reading, 1 << 16))[-_STDERR_KEPT:]

        loop.add_reader(reading, drain)
        try:
            with open(writing, "w") as pipe:
                yield pipe
        finally:
            loop.remove_reader(reading)
            os.close(reading)
