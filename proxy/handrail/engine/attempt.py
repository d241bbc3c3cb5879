"""One attempt at one of an upstream's servers.

It returns at the first content. Until then a failure is an UpstreamError that retry and fallback can
catch; from then on it surfaces when the reply is read, where nothing can start a second answer.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, takewhile

from handrail import jsonio
from handrail.api.call import Call
from handrail.api.reply import Reply
from handrail.dialects.error_text import edited_answer
from handrail.dialects.events import Batch, BrokenReply, CallPart, Copy, Event, Finish, ReportedError, Text, is_last
from handrail.dialects.sse import Framer
from handrail.dialects.translate.translation import Translation
from handrail.errors import UpstreamAnswer, UpstreamError
from handrail.upstream.credentials import credential_remover
from handrail.upstream.headers import headers_for
from handrail.upstream.servers import Outcome, ServerLease

_MAX_PREAMBLE_EVENTS = 10_000
_IN_A_BLOCK = ("item", "part", "content_block")


class Attempt:
    def __init__(self, call: Call, lease: ServerLease, translation: Translation | None) -> None:
        request, upstream = call.request, call.target.upstream
        self._call = call
        self._lease = lease
        self._name = upstream.name
        server = upstream if lease.url == upstream.url else replace(upstream, url=lease.url)
        self._exchange = request.services.client.exchange(server, request.record, stream=request.stream)
        self._reader = call.view.dialect.reader()
        self._translation = translation
        self._translator = translation.reader() if translation else None
        if translation:
            self._path, self._body = translation.path, jsonio.dumps(translation.body)
        else:
            has_body = call.view.dialect.method != "GET"
            self._path, self._body = request.path, call.raw or call.view.written() if has_body else b""
        self._usage = call.begin_attempt()
        self._span = request.record.trace.attempt(call.route, call.target.model, upstream.name, upstream.api, lease.url)
        self._framer = Framer()
        self._first: Batch = []
        self._opening: Batch = []  # `_first`, once it has been read.
        self._failure: UpstreamError | None = None
        self._has_begun = False

    async def start(self) -> Reply:
        self._call.request.cleanup.push_async_callback(self._close)
        try:
            await self._until_content()
        except UpstreamError as error:
            self._span.end(error.kind)
            self._usage.is_void = error.is_unsent or error.answer is not None
            self._report(error.kind)
            self._exchange.close()
            raise
        except asyncio.CancelledError:
            self._call.request.record.attempted(self._name, "abandoned")
            raise
        self._has_begun = True
        self._exchange.content_began()
        return Reply(self._read, self._headers())

    def _report(self, outcome: Outcome) -> None:
        self._lease.report(
            self._call.request.record, outcome, is_retry=self._lease.url in self._call.turn.failed_servers
        )

    async def _until_content(self) -> None:
        call, exchange = self._call, self._exchange
        headers = {**headers_for(exchange.upstream, call.request.headers), "content-type": "application/json"}
        self._span.inject_headers(headers)
        await exchange.send(call.view.dialect.method, self._path, headers, self._body)
        if not 200 <= exchange.status < 300:
            body = await exchange.read_all()
            raise self._own_error(exchange.status, body, body)
        if not call.request.stream:
            self._whole(await exchange.read_all())
            return
        # Servers mislabel their replies, so the first character says whether this is a stream.
        while (chunk := await exchange.read()).isspace():
            pass
        if chunk.lstrip().startswith((b"{", b"[")):
            self._whole(chunk + await exchange.read_all())
            return
        while True:
            self._first += (batch := self._events_in(chunk))
            if any(map(_is_content, batch)):
                return
            if self._failure:
                raise self._failure
            if len(self._first) > _MAX_PREAMBLE_EVENTS:
                raise UpstreamError(self._name, "server_error", "sent endless events and no content")
            if self._translator and self._translator.has_content:  # It holds back what it can only give whole.
                exchange.content_began()
            chunk = await exchange.read()

    def _whole(self, body: bytes) -> None:
        try:
            self._first = self._call.events_of(self._translator.whole(body) if self._translator else body)
        except (BrokenReply, ReportedError) as error:
            raise self._as_upstream_error(error, b"") from None
        self._clean_errors_in(self._first)
        self._note(self._first)

    async def _read(self) -> Batch:
        if self._first:
            self._opening, self._first = self._first, []
            return list(self._opening)
        if not self._failure:
            try:
                return self._events_in(await self._exchange.read())
            except UpstreamError as error:
                self._failure = error
        self._report(self._failure.kind)
        raise self._failure

    def _events_in(self, chunk: bytes) -> Batch:
        """The events in a chunk. A failure in it is kept until the events before it have been read."""
        batch: Batch = []
        try:
            frames: Iterable[bytes] = self._framer.feed(chunk) if chunk else self._unterminated()
            self._reader.frames(
                chain.from_iterable(map(self._translator.frames, frames)) if self._translator else frames, batch
            )
            if not chunk and self._translator:
                self._reader.frames(self._translator.end_of_stream(), batch)
            if not chunk and not is_last(batch):
                self._reader.end_of_stream(batch)
        except (BrokenReply, ReportedError) as error:
            self._failure = self._as_upstream_error(error, _replayable(self._opening or [*self._first, *batch]))
        if len(batch) > 1:  # An error never comes as a lone piece of text.
            self._clean_errors_in(batch)
        self._note(batch)
        return batch

    def _clean_errors_in(self, batch: Batch) -> None:
        """Removes our credentials from an error that a failed reply holds beside its output."""
        for index, event in enumerate(batch):
            if "error" in event.path and type(event) is Text and event.channel.kind == "other":
                remove = credential_remover(self._call.target.upstream)
                if remove and (text := remove(event.text)) != event.text:
                    batch[index] = event.with_text(text)

    def _unterminated(self) -> list[bytes]:
        rest = self._framer.rest
        if not rest.strip() or rest.rstrip().endswith(b"[DONE]"):
            return [rest] if rest else []
        return [rest.rstrip() + b"\n\n"]  # Clients drop a last event that lacks its blank line.

    def _note(self, batch: Batch) -> None:
        self._usage.add(batch)
        if self._usage.is_complete:
            self._record_usage()
            self._span.end()
            self._report("ok")

    def _record_usage(self) -> None:
        """Records the tokens and their cost, by an estimate if the upstream reported none."""
        call, usage = self._call, self._usage
        record, price = call.request.record, call.target.price
        if reported := usage.reported:
            record.used(call.model, *reported, price.of(*reported) if price else 0)
            self._span.used(reported.input, reported.output)
        if usage.is_void or not call.view.dialect.is_billed:
            return
        counted = usage.tokens(0 if reported else max(1, call.view.tokens))
        cost = price.of(*counted) if price else 0
        record.spent(call.model, counted.input, counted.output, cost, is_helper=call.turn.is_helper)
        if not reported and record.unreported is not None:
            record.unreported.update(input=counted.input, output=counted.output)
        if not reported and price:
            record.used(call.model, 0, 0, 0, 0, cost)

    def _headers(self) -> dict[str, str]:
        return {**self._exchange.headers, "x-handrail-upstream": self._name}

    def _as_upstream_error(self, error: BrokenReply | ReportedError, preamble: bytes) -> UpstreamError:
        if isinstance(error, ReportedError):
            return self._own_error(error.status, error.raw and preamble + error.raw, error.payload)
        return UpstreamError(self._name, "server_error", str(error))

    def _own_error(self, meaning: int, body: bytes, payload: bytes) -> UpstreamError:
        """The upstream's error, which stands for the status `meaning`. With no `body`, `payload` is sent alone."""
        status, headers = self._exchange.status, self._headers()
        if 300 <= status < 400:
            return UpstreamError(self._name, "server_error", f"redirected ({status}); check its url")
        kind = self._call.target.upstream.provider.error_kind(meaning, payload)
        if self._translation:
            payload = self._translation.error(meaning, payload, is_overflow=kind == "context_overflow")
        if self._translator or (payload and not body):
            status, body, headers["content-type"] = meaning, payload, "application/json"
        answer = UpstreamAnswer(status, headers, body, payload)
        if remove := credential_remover(self._call.target.upstream):
            answer = edited_answer(answer, remove)
        return UpstreamError(self._name, kind, f"answered {meaning}", answer)

    async def _close(self) -> None:
        is_cut_short = self._has_begun and not (self._usage.is_complete or self._failure)
        if is_cut_short and (unread := self._exchange.arrived()):
            self._events_in(unread)  # A stage may have dropped the reply, which is billed all the same.
        if self._failure and self._has_begun:
            self._report(self._failure.kind)
        elif self._has_begun and self._lease.is_held:  # Its reader left, which says nothing of the server's health.
            self._call.request.record.attempted(self._name, "ok")
        self._lease.release()
        try:
            if not self._usage.is_complete:
                self._record_usage()
                self._span.end(self._failure.kind if self._failure else "abandoned")
            elif self._call.request.stream:
                await self._exchange.drain()
        finally:
            self._exchange.close()


def _is_content(event: Event) -> bool:
    """Whether the model has begun to answer. Texts that only describe the reply or its prompt do not count."""
    if type(event) is Text:
        kind, is_streamed = event.channel.kind, bool(event.channel.address)
        return kind != "echo" and (kind != "other" or is_streamed or event.path[0] in _IN_A_BLOCK)
    return isinstance(event, CallPart | Finish) or (type(event) is Copy and event.standalone)


def _replayable(events: Batch) -> bytes:
    """The frames that open a stream, to go before its error. No stage sees them there, so none has any text."""
    unchecked = {event.frame for event in events if _says_something(event)}
    frames = dict.fromkeys(event.frame for event in takewhile(lambda event: not _is_content(event), events))
    return b"".join(frame.raw for frame in frames if frame and frame not in unchecked)


def _says_something(event: Event) -> bool:
    return isinstance(event, Copy | CallPart | Finish) or (type(event) is Text and event.channel.kind != "echo")
