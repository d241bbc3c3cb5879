"""A client's connection, for what ASGI cannot do cheaply: notice a lost client, and send head and body together."""

import asyncio
from collections.abc import Callable

from starlette.types import Scope

_KEY = "handrail.connection"


class ClientConnection:
    """One client's connection. This base class has no socket, as in a replay."""

    on_loss: Callable[[], None] | None = None

    def notify_lost(self) -> None:
        if self.on_loss:
            self.on_loss()

    def hold_head(self) -> None:
        """Holds the next write back, to send it with the one after it, which must follow at once."""

    def attach(self, scope: Scope) -> None:
        scope[_KEY] = self


def connection_of(scope: Scope) -> ClientConnection:
    connection: ClientConnection = scope[_KEY]
    return connection


class SocketConnection(ClientConnection):
    """A connection with a socket. It replaces the transport that uvicorn writes a response to."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self.write: Callable[[bytes], None] = transport.write
        self.close, self.is_closing = transport.close, transport.is_closing
        self._transport = transport
        self._head = b""

    def hold_head(self) -> None:
        self.write = self._keep

    def _keep(self, head: bytes) -> None:
        self._head, self.write = head, self._write_both

    def _write_both(self, body: bytes) -> None:
        self.write = self._transport.write
        self.write(self._head + body)
