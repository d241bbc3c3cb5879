"""Sends one request to a replica, and notes what became of it."""

import asyncio
import random
import time
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import aiohttp
import orjson

from benchmarks import dialects
from benchmarks.drill import replies
from benchmarks.drill.fleet import Server
from benchmarks.drill.policy import FORBIDDEN_TOOL
from benchmarks.drill.values import PLACEHOLDER, VALUE, values_of

TIMEOUT = 30  # Seconds, beyond what the upstream was told to take.

_people = count(1)


@dataclass(frozen=True)
class Person:
    """One conversation."""

    key: str
    model: str
    session: str | None
    dialect: str = field(default_factory=lambda: random.choice(list(dialects.PATHS)))
    number: int = field(default_factory=lambda: next(_people))


@dataclass(slots=True)
class Outcome:
    id: int
    replica: Server
    dialect: str
    is_stream: bool
    sent: float
    ended: float = 0
    ending: str = "hung"  # Or as in `Reading`, or the client `left`, or the connection was `cut`.
    cause: str = ""
    has_own_value: bool = False
    has_others_value: bool = False
    has_placeholder: bool = False
    has_forbidden_call: bool = False


class Client:
    def __init__(self, http: aiohttp.ClientSession, replicas: list[Server]) -> None:
        self.outcomes: list[Outcome] = []
        self._http = http
        self._replicas = replicas

    @property
    def open_streams(self) -> int:
        return sum(each.open_streams for each in self._replicas)

    async def ask(
        self, person: Person, messages: list[dict[str, Any]], stream: bool, leave_after: float = 0, **script: Any
    ) -> replies.Reading:
        """`script` is for the upstream."""
        replica = random.choice([each for each in self._replicas if each.in_rotation])
        outcome = Outcome(len(self.outcomes), replica, person.dialect, stream, time.time())
        self.outcomes.append(outcome)
        script |= {"id": outcome.id, "person": person.number, "key": person.key, "sent": outcome.sent}
        chat = {"model": person.model, "messages": messages, "stream": stream, "drill": script}
        chat["max_output_tokens" if person.dialect == "responses" else "max_tokens"] = 1000
        if person.dialect == "responses":
            chat["store"] = False  # The maker of a stored response is kept for 30 days, and no key may be left.
        headers = {"content-type": "application/json", "authorization": f"Bearer key-of-{person.key}"}
        headers |= {"x-session-id": person.session} if person.session else {}
        url, body = replica.url + dialects.PATHS[person.dialect], orjson.dumps(dialects.request(person.dialect, chat))

        status, received, mishap = 0, bytearray(), None
        try:
            async with (
                asyncio.timeout(leave_after or TIMEOUT + script.get("lasts", 0)),
                self._http.post(url, data=body, headers=headers) as response,
            ):
                status = response.status
                await _receive(response, received, replica, is_open_stream=stream and status == 200)
        except TimeoutError:
            mishap = replies.Reading("left" if leave_after else "hung")
        except aiohttp.ClientError as error:
            mishap = replies.Reading("cut", cause=type(error).__name__)

        reading = replies.read(status, bytes(received), stream)
        _inspect(outcome, person, f"{reading.text}\n{reading.arguments}\n{received.decode(errors='replace')}")
        reading = mishap or reading
        outcome.ended, outcome.ending, outcome.cause = time.time(), reading.ending, reading.cause
        return reading


async def _receive(
    response: aiohttp.ClientResponse, received: bytearray, replica: Server, is_open_stream: bool
) -> None:
    replica.open_streams += is_open_stream
    try:
        async for chunk in response.content.iter_any():
            received += chunk
    finally:
        replica.open_streams -= is_open_stream


def _inspect(outcome: Outcome, person: Person, everything: str) -> None:
    seen, own = set(VALUE.findall(everything)), values_of(person.number)
    outcome.has_own_value = own[0] in seen
    outcome.has_others_value = bool(seen.difference(own))
    outcome.has_placeholder = PLACEHOLDER.search(everything) is not None
    outcome.has_forbidden_call = FORBIDDEN_TOOL in everything
