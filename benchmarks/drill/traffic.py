"""The mixed load: what each kind of client does."""

import asyncio
import random
import secrets
from typing import Any

from benchmarks.drill.client import Client, Person
from benchmarks.drill.policy import CALLS_PER_SESSION, KEYS
from benchmarks.drill.upstream import tool_call
from benchmarks.drill.values import values_of
from benchmarks.workloads import prose

_CLIENTS = 32
_LONG_SECONDS = (15, 35)
_ABANDONED_SECONDS = 10  # How long the upstream would go on for a client that leaves.
_BACKOFF = 0.5


class Traffic:
    def __init__(self, client: Client, shares_session: bool) -> None:
        self.is_stopping = False
        self._client = client
        self._shares_session = shares_session

    async def run(self, streams: int) -> None:
        # Some spare, as a few are always between one stream and the next.
        long = [self._keep_streaming() for _ in range(streams + streams // 20)]
        await asyncio.gather(*long, *(self._keep_asking() for _ in range(_CLIENTS)))

    async def _keep_asking(self) -> None:
        mix = {self._chat: 45, self._agent: 35, self._leaver: 4, self._runaway: 2, self._rated: 3, self._budgeted: 3}
        while not self.is_stopping:
            await random.choices(list(mix), list(mix.values()))[0]()

    async def _keep_streaming(self) -> None:
        await asyncio.sleep(random.uniform(0, 5))
        while not self.is_stopping:
            person = self._person()
            reading = await self._client.ask(person, [_question(person)], True, lasts=random.uniform(*_LONG_SECONDS))
            if reading.ending != "answered":
                await asyncio.sleep(random.uniform(1, 5))

    async def _chat(self) -> None:
        person, messages = self._person(), list[dict[str, Any]]()
        for _ in range(random.randint(1, 3)):
            messages.append(_question(person))
            if (text := await self._ask(person, messages)) is None:
                return
            messages.append({"role": "assistant", "content": text})

    async def _agent(self) -> None:
        """In half its turns, the model first tries a tool that is refused, which takes a hidden turn."""
        person = self._person()
        messages, (address, card) = [_question(person)], values_of(person.number)
        for _ in range(CALLS_PER_SESSION // 2):
            script = {name: f"call_{secrets.token_hex(12)}" for name in ("call", "forbidden")[: random.randint(1, 2)]}
            if await self._ask(person, messages, **script) is None:
                return
            result = f'{{"sent": "to:\\n{address}", "card": "{card}"}}'
            messages.append(tool_call(script["call"], "send_mail", address))
            messages.append({"role": "tool", "tool_call_id": script["call"], "content": result})

    async def _leaver(self) -> None:
        person = self._person()
        stream, slow = random.choice([(False, "delay"), (True, "delay"), (True, "lasts")])
        script = {slow: _ABANDONED_SECONDS}
        await self._client.ask(person, [_question(person)], stream, random.uniform(0.01, 1), **script)

    async def _runaway(self) -> None:
        await self._at_once(self._person(is_named=True), 2 * CALLS_PER_SESSION)

    async def _rated(self) -> None:
        await self._at_once(self._person("rated"), 4)

    async def _budgeted(self) -> None:
        # Long enough that Handrail's estimate of the prompt is not below what the upstream bills.
        await self._at_once(self._person("budgeted"), 4, length=2000)

    async def _at_once(self, person: Person, requests: int, length: int = 200) -> None:
        await asyncio.gather(*(self._ask(person, [_question(person, length)]) for _ in range(requests)))

    async def _ask(self, person: Person, messages: list[dict[str, Any]], **script: str) -> str | None:
        reading = await self._client.ask(person, messages, random.random() < 0.5, **script)
        if reading.ending not in ("answered", "refused"):  # Or quick failures would use up the run's requests.
            await asyncio.sleep(_BACKOFF)
        return reading.text if reading.ending == "answered" else None

    def _person(self, key: str = "", is_named: bool = False) -> Person:
        model = random.choice(["usual", f"model-{secrets.token_hex(4)}"])
        session = secrets.token_hex(12) if is_named or random.random() < 0.5 else None
        return Person(key or random.choice(KEYS[:3]), model, "shared" if self._shares_session else session)


def _question(person: Person, length: int = 200) -> dict[str, Any]:
    address, card = values_of(person.number)
    return {"role": "user", "content": f"I am {address} and my card is {card}. {prose(length)}"}
