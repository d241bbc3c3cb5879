"""Stands in for everything outside Handrail, from one request's recording. No connection is opened."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NoReturn

from xxhash import xxh3_128_hexdigest

from handrail import jsonio
from handrail.dialects.base import Traffic
from handrail.dialects.registry import BY_PATH
from handrail.dialects.tools import ToolSpec
from handrail.errors import NotRecorded, UpstreamError
from handrail.jsonio import Json
from handrail.sessions.approvals import Decision
from handrail.telemetry.record import Record
from handrail.telemetry.recording import CALLING_STAGE, RecordedExchange, Recording
from handrail.testing.stand_ins import ToolResult
from handrail.upstream.client import Client, Exchange
from handrail.upstream.echo import echo_model
from handrail.upstream.routing import Upstream
from handrail.upstream.stand_in import Answer

_NOT_RECORDED = "[Not recorded.]"
_DISCONNECT_WAIT = 1  # For the gateway to see that its client has left.


class Playback(Client):
    def __init__(self) -> None:
        super().__init__()
        self.tools: dict[str, ToolResult] = {}
        self.specs: dict[str, ToolSpec] = {}
        self.load(Recording(), None)

    def load(self, recording: Recording, disconnect: Callable[[], None] | None) -> None:
        """Starts on a request's recording. If its client left, `disconnect` is called where the recording ends."""
        self._disconnect = disconnect
        self.gaps: dict[str, None] = {}  # What was asked for, and is not in the recording.
        # One server answers for all of an upstream's, so a call that went on to the next has only its outcome.
        self._exchanges = [
            exchange
            for exchange, after in pairwise([*recording.exchanges, RecordedExchange("", "", "")])
            if not (exchange.failure == "unsent" and exchange.upstream == after.upstream)
        ]
        self._recording = recording
        self._failing: dict[str, RecordedExchange] = {}  # Upstreams that have failed since the last reply.
        self.tools.clear()
        self.specs.clear()
        for name, owner, *spec in recording.offers:
            key = spec[0] if owner == "handrail" else f"{owner}__{spec[0]}"
            self.tools[key], self.specs[key] = partial(self._result_of, name), ToolSpec(*spec)

    def exchange(self, upstream: Upstream, record: Record | None = None, *, stream: bool = False) -> Exchange:
        return super().exchange(replace(upstream, stand_in=partial(self._answer, upstream)), record, stream=stream)

    def decision_on(self, tool: str, place: str) -> Decision:
        for name, where, decision in self._recording.approvals:
            if (name, where) == (tool, place):
                return Decision(*decision)
        self.gaps["a person's decision, taken to be yes"] = None
        return Decision("approve")

    def _result_of(self, tool: str, _: Json) -> str:
        recorded = next((each for each in self._recording.results if each[0] == tool), None)
        if recorded is None:
            self.gaps["a tool's result"] = None
            return _NOT_RECORDED
        self._recording.results.remove(recorded)
        _, text, failed = recorded
        if failed:
            raise RuntimeError(text)
        return str(text)

    async def _answer(self, upstream: Upstream, path: str, body: bytes) -> Answer:
        asker = CALLING_STAGE.get()
        if exchange := self._helper_exchange(asker, upstream, body) if asker else self._model_exchange(upstream.name):
            return await self._response(exchange)
        if asker:
            self.gaps[f"what '{asker}' asked"] = None
            raise NotRecorded("the recording does not hold what it asked")
        self.gaps["the model's reply"] = None
        if (dialect := BY_PATH.get(path)) and dialect.traffic is Traffic.MODEL_TURN:
            return Answer.of(200, dialect.answer(jsonio.loads(body), _NOT_RECORDED))
        return await echo_model(path, body)

    def _helper_exchange(self, asker: str, upstream: Upstream, body: bytes) -> RecordedExchange | None:
        """A stage's recorded exchange. The question must match, except a webhook's, which has ids and times."""
        questions = ("", xxh3_128_hexdigest(body))
        for exchange in self._exchanges:
            if exchange.asker == asker and (exchange.question in questions or not upstream.api):
                self._exchanges.remove(exchange)
                return exchange
        return None

    def _model_exchange(self, upstream: str) -> RecordedExchange | None:
        """The model's next exchange. A candidate may retry more, or go elsewhere and get the reply that worked."""
        exchanges = [exchange for exchange in self._exchanges if not exchange.asker]
        if upstream in self._failing and not (exchanges and exchanges[0].upstream == upstream):
            return self._failing[upstream]
        for exchange in exchanges:
            self._exchanges.remove(exchange)
            if exchange.upstream == upstream or exchange.status == 200:
                self._failing = {} if exchange.status == 200 else {**self._failing, upstream: exchange}
                return exchange
        return None

    async def _response(self, exchange: RecordedExchange) -> Answer:
        if not exchange.status:
            await self._break_off(exchange)

        async def body() -> AsyncIterator[bytes]:
            for chunk in filter(None, exchange.chunks):
                yield chunk
            if exchange.failure:
                await self._break_off(exchange)

        return Answer(exchange.status, exchange.content_type, body())

    async def _break_off(self, exchange: RecordedExchange) -> NoReturn:
        if exchange.failure == "abandoned" and self._disconnect:
            self._disconnect()
            await asyncio.sleep(_DISCONNECT_WAIT)
        is_timeout = exchange.failure == "timeout"
        error = UpstreamError(exchange.upstream, "timeout" if is_timeout else "connection", "had failed")
        error.is_unsent = exchange.failure == "unsent"
        raise error
