"""Stands in for everything outside Handrail, from one request's tape. No connection is opened."""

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
from handrail.errors import NotRecorded, UpstreamError
from handrail.jsonio import Json
from handrail.sessions.approvals import Decision
from handrail.stages.toolsets.mcp_server import ServerTool
from handrail.telemetry.record import Record
from handrail.telemetry.recording import ASKER, Take, Tape
from handrail.testing.stand_ins import ToolResult
from handrail.upstream.client import Client, Exchange
from handrail.upstream.echo import echo_model
from handrail.upstream.routing import Upstream
from handrail.upstream.stand_in import Answer

_NOT_RECORDED = "[Not recorded.]"
_PATIENCE = 1  # For the gateway to see that its client has left.


class World(Client):
    def __init__(self) -> None:
        super().__init__()
        self.tools: dict[str, ToolResult] = {}
        self.specs: dict[str, ServerTool] = {}
        self.load(Tape(), None)

    def load(self, tape: Tape, leave: Callable[[], None] | None) -> None:
        """If the client left, `leave` has it do so again, where the tape ends."""
        self._leave = leave
        self.gaps: dict[str, None] = {}  # What was asked for, and is not on the tape.
        # One server answers for all of an upstream's, so a call that went on to the next has only its outcome.
        self._takes = [
            take
            for take, after in pairwise([*tape.takes, Take("", "", "")])
            if not (take.failure == "unsent" and take.upstream == after.upstream)
        ]
        self._tape = tape
        self._failing: dict[str, Take] = {}  # Upstreams that have failed since the last reply.
        self.tools.clear()
        self.specs.clear()
        for name, owner, *spec in tape.offers:
            key = spec[0] if owner == "handrail" else f"{owner}__{spec[0]}"
            self.tools[key], self.specs[key] = partial(self._result_of, name), ServerTool(*spec)

    def exchange(self, upstream: Upstream, record: Record | None = None, *, stream: bool = False) -> Exchange:
        return super().exchange(replace(upstream, stand_in=partial(self._answer, upstream)), record, stream=stream)

    def decision_on(self, tool: str, place: str) -> Decision:
        for name, where, decision in self._tape.approvals:
            if (name, where) == (tool, place):
                return Decision(*decision)
        self.gaps["a person's decision, taken to be yes"] = None
        return Decision("approve")

    def _result_of(self, tool: str, _: Json) -> str:
        recorded = next((each for each in self._tape.results if each[0] == tool), None)
        if recorded is None:
            self.gaps["a tool's result"] = None
            return _NOT_RECORDED
        self._tape.results.remove(recorded)
        _, text, failed = recorded
        if failed:
            raise RuntimeError(text)
        return str(text)

    async def _answer(self, upstream: Upstream, path: str, body: bytes) -> Answer:
        asker = ASKER.get()
        if take := self._helpers_take(asker, upstream, body) if asker else self._models_take(upstream.name):
            return await self._response(take)
        if asker:
            self.gaps[f"what '{asker}' asked"] = None
            raise NotRecorded("the recording does not hold what it asked")
        self.gaps["the model's reply"] = None
        if (dialect := BY_PATH.get(path)) and dialect.traffic is Traffic.MODEL_TURN:
            return Answer.of(200, dialect.answer(jsonio.loads(body), _NOT_RECORDED))
        return await echo_model(path, body)

    def _helpers_take(self, asker: str, upstream: Upstream, body: bytes) -> Take | None:
        """A helper model's answer to another question would prove nothing. A webhook's question has ids and times."""
        questions = ("", xxh3_128_hexdigest(body))
        for take in self._takes:
            if take.asker == asker and (take.question in questions or not upstream.api):
                self._takes.remove(take)
                return take
        return None

    def _models_take(self, upstream: str) -> Take | None:
        """The candidate may try an upstream more often, or go elsewhere and so get the reply that worked."""
        takes = [take for take in self._takes if not take.asker]
        if upstream in self._failing and not (takes and takes[0].upstream == upstream):
            return self._failing[upstream]
        for take in takes:
            self._takes.remove(take)
            if take.upstream == upstream or take.status == 200:
                self._failing = {} if take.status == 200 else {**self._failing, upstream: take}
                return take
        return None

    async def _response(self, take: Take) -> Answer:
        if not take.status:
            await self._break_off(take)

        async def body() -> AsyncIterator[bytes]:
            for chunk in filter(None, take.chunks):
                yield chunk
            if take.failure:
                await self._break_off(take)

        return Answer(take.status, take.content_type, body())

    async def _break_off(self, take: Take) -> NoReturn:
        if take.failure == "abandoned" and self._leave:
            self._leave()
            await asyncio.sleep(_PATIENCE)
        error = UpstreamError(take.upstream, "timeout" if take.failure == "timeout" else "connection", "had failed")
        error.is_unsent = take.failure == "unsent"
        raise error
