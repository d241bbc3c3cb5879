"""One request in the upstream's dialect, and the way back for its reply."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from handrail.dialects.base import Dialect
from handrail.dialects.frames import error_in
from handrail.dialects.parts import string
from handrail.dialects.responses.dialect import Compaction
from handrail.dialects.translate.chat import requests as chat
from handrail.dialects.translate.chat.replies import ChatReader, ChatWriter
from handrail.dialects.translate.errors import error_for, message_of
from handrail.dialects.translate.messages import read_request as read_messages
from handrail.dialects.translate.messages import write_request as write_messages
from handrail.dialects.translate.messages.replies import MessagesReader, MessagesWriter
from handrail.dialects.translate.refusals import after_refusal
from handrail.dialects.translate.reply import Reader, Writer
from handrail.dialects.translate.request import Request, Sealer
from handrail.dialects.translate.responses import read_request as read_responses
from handrail.dialects.translate.responses import write_request as write_responses
from handrail.dialects.translate.responses.read_reply import ResponsesReader
from handrail.dialects.translate.responses.write_reply import CompactionWriter, CompactRouteWriter, ResponsesWriter
from handrail.jsonio import Json

Body = dict[str, Json]


class _ClientSide(NamedTuple):
    fields: Collection[str]
    read: Callable[[Body, Sealer], Request]
    writer: type[Writer]


class _UpstreamSide(NamedTuple):
    path: str
    write: Callable[[Request], Body]
    reader: type[Reader]


_CLIENTS = {
    "chat": _ClientSide(chat.FIELDS, chat.read, ChatWriter),
    "responses": _ClientSide(read_responses.FIELDS, read_responses.read, ResponsesWriter),
    "messages": _ClientSide(read_messages.FIELDS, read_messages.read, MessagesWriter),
}
_UPSTREAMS = {
    "chat": _UpstreamSide("/v1/chat/completions", chat.write, ChatReader),
    "responses": _UpstreamSide("/v1/responses", write_responses.write, ResponsesReader),
    "messages": _UpstreamSide("/v1/messages", write_messages.write, MessagesReader),
}


class Translation:
    def __init__(
        self,
        dialect: Dialect,
        body: Body,
        route: str,
        sealer: Sealer,
        *,
        set: Collection[str] = (),
        drop: Collection[str] = (),
    ) -> None:
        """Translates a client's `body` for an upstream of this `route`, or raises Untranslatable.

        An alias may `set` and `drop` fields by the upstream's names too.
        """
        client, self._upstream = _CLIENTS[dialect.route], _UPSTREAMS[route]
        own = {name: body[name] for name in set if name in body and name not in client.fields}
        self._request = client.read({name: body[name] for name in body if name not in own}, sealer)
        self._writer = CompactionWriter if self._request.compacts else client.writer
        if isinstance(dialect, Compaction):
            read_responses.ask_for_summary(self._request)
            self._writer = CompactRouteWriter
        self._given, self._route, self._sealer = body, route, sealer
        self._client_route, self._refusal = dialect.route, ("", False)
        self.path = self._upstream.path
        written = self._upstream.write(self._request)
        self.body = {name: value for name, value in written.items() if name not in drop or name in set} | own

    def reader(self) -> Reader:
        """What translates the reply of one attempt."""
        return self._upstream.reader(self._writer(self._given, self._request, self._sealer))

    def error(self, status: int, payload: bytes, *, is_overflow: bool) -> bytes:
        """The upstream's error in the client's dialect."""
        self._refusal = f"{message_of(payload)} ({string(error_in(payload).get('param'))})", is_overflow
        return error_for(self._client_route, status, payload, is_overflow=is_overflow)

    def adapt(self) -> bool:
        """Changes `body` if the last error refused something that it can do without. Says whether it did."""
        message, is_overflow = self._refusal
        adapted = after_refusal(self._route, self.body, message, is_overflow=is_overflow)
        self.body = adapted or self.body
        return adapted is not None
