"""One MCP server: its connection, which is kept and made again when it breaks, and its list of tools."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from handrail.api import ToolSpec, log
from handrail.jsonio import Json

if TYPE_CHECKING:
    from handrail.stages.toolsets.mcp_client import Connection

_PAUSE_AFTER_FAILURE = 1.0


class ServerDown(Exception):
    """The server cannot be used. The message completes "The server …", and quotes no user's text."""


class NotSent(ServerDown):
    """The server cannot have acted on the call."""


@dataclass(frozen=True)
class ServerAddress:
    name: str
    command: tuple[str, ...]
    env: tuple[tuple[str, str], ...] = field(repr=False)
    cwd: str
    url: str = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    connect_timeout: float

    def open(self) -> "Server":
        return Server(self)

    def check(self) -> None:
        """Checks nothing at load: a server that is down only loses its tools."""


class Server:
    def __init__(self, address: ServerAddress) -> None:
        from handrail.stages.toolsets.mcp_client import Connection  # The SDK costs a second and 20 MB.

        self._new_connection = partial(Connection, address)
        self._connection = self._new_connection()
        self._retired: list[Connection] = []
        self._name = address.name
        self._known: Sequence[ToolSpec] = ()
        self.hints: Mapping[str, Mapping[str, bool]] = {}  # The annotations of those tools, by name.
        self._list_timeout: float | None = None  # How long a request waits for its first list.

    async def tools(self) -> Sequence[ToolSpec]:
        """The server's tools, or while it is down its last ones, so the prompt stays the same. Else ServerDown."""
        connection = self._current()
        if not (connection.is_ready or self._known):
            await asyncio.wait([connection.settled], timeout=self._list_timeout)
        if connection.is_ready:
            self._known, self.hints = connection.tools, connection.hints
        elif not self._known:
            raise ServerDown("has not been reached")
        return self._known

    async def call(self, name: str, arguments: dict[str, Json]) -> tuple[str, bool]:
        """Calls a tool. Returns its text, and whether that is an error. Raises ServerDown."""
        try:
            return await self._current(at_once=True).call(name, arguments)
        except NotSent:
            return await self._current(at_once=True).call(name, arguments)

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in (self._connection, *self._retired)))

    def _current(self, *, at_once: bool = False) -> "Connection":
        old = self._connection
        if old.has_ended and (old.tools or at_once or monotonic() - old.ended_at > _PAUSE_AFTER_FAILURE):
            log.info("mcp_reconnecting", server=self._name)
            self._known, self.hints = old.tools or self._known, old.hints or self.hints
            self._list_timeout = _PAUSE_AFTER_FAILURE if old.ended_at - old.started_at < _PAUSE_AFTER_FAILURE else 0
            self._retired = [each for each in (*self._retired, old) if not each.is_closed]
            self._connection = self._new_connection()
        return self._connection
