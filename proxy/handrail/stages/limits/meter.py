"""What `rate_limit` and `budget` share: reserve before each attempt, and settle when it ends, however it ends."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from pydantic import Field

from handrail.api import (
    Batch,
    Call,
    Draw,
    HandrailError,
    ModelHandler,
    Phase,
    Quota,
    Reply,
    SpecFromOptions,
    Spent,
    Stage,
    StageSpec,
    StoreDown,
    Tokens,
    Traffic,
    UsageTracker,
    Window,
    is_last,
    spec_of,
)
from handrail.jsonio import utf8
from handrail.periods import bounds

_LONGEST = {"day": 86400, "week": 7 * 86400, "month": 31 * 86400}


class MeterStage(Stage, SpecFromOptions, phase=Phase.METER, runs_on=Traffic.REQUEST):
    window: Window
    per: Literal["key", "user", "session", "team"] = "key"
    """Who has a limit of their own. Users and sessions are within one key. A key with no team counts as its own."""
    reserve: int = Field(4096, ge=1, le=10**9)
    """The output tokens to set aside for a call that has no limit of its own."""

    def draws(self, call: Call, least: Tokens, most: Tokens, *, is_first: bool) -> Sequence[Draw]:
        """What to reserve on each meter. `is_first` says that no other call has counted this request."""
        raise NotImplementedError

    def output_cap(self, call: Call, prompt: int, draws: Sequence[Draw], spent: Spent) -> int | None:
        """The most that a call with no limit of its own may write, given what it has reserved."""
        return None

    def used(self, call: Call, tokens: Tokens, reserved: Sequence[int]) -> Sequence[int]:
        """What stays on each meter for a call that was sent."""
        raise NotImplementedError

    def refusal(self, call: Call, draws: Sequence[Draw], spent: Spent) -> HandrailError:
        raise NotImplementedError

    def too_many_requests(self, call: Call, message: str, headers: dict[str, str]) -> HandrailError:
        self.decide(call, "deny")
        call.request.record.explain(self.name, "deny", message)
        headers = {**headers, "x-handrail-action": "deny"}
        return HandrailError(429, "rate_limit_error", spec_of(self).use, message, headers)

    @property
    def counts_tokens(self) -> bool:
        return True

    @property
    def longest_window(self) -> float:
        """In seconds."""
        return _LONGEST[self.window] if isinstance(self.window, str) else self.window

    @property
    def resets_at(self) -> float | None:
        return bounds(self.window, time.time())[1] if isinstance(self.window, str) else None

    def quota(self, owner: str) -> Quota:
        """A period of the calendar is a quota of its own, in which nothing lapses before the period ends."""
        period = f":{self.window}:{self.resets_at:.0f}" if isinstance(self.window, str) else ""
        return Quota(f"{spec_of(type(self)).use}:{self.name}:{owner}{period}", self.longest_window)

    def adjust(self, spec: StageSpec) -> StageSpec:
        return replace(spec, needs_session=self.per == "session")

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        request, dialect = call.request, call.view.dialect
        is_billed = self.counts_tokens and dialect.is_billed
        prompt, output = (max(1, call.view.tokens), dialect.max_output_tokens(call.view.body)) if is_billed else (0, 0)
        guesses = self._output_range(call) if output is None else (output, output)
        least, most = (Tokens(prompt, guess) for guess in guesses)
        scope = request.caller.team_scope if self.per == "team" else request.caller.scope
        quota = self.quota(await self._quota_owner(call))
        reservation = _Reservation(self, call, scope, quota, prompt if is_billed else None)
        counted = request.locals.get(self.name, _RequestCount)
        async with counted.lock:
            draws = self.draws(call, least, most, is_first=counted.by is None)
            if needs_any := any(draw.most for draw in draws):
                request.cleanup.push_async_callback(reservation.settle)
                if (spent := await reservation.take(draws)).short >= 0:
                    wait = spent.wait if self.resets_at is None else self.resets_at - time.time()
                    raise self.refusal(call, draws, spent._replace(wait=wait))
                counted.by = counted.by or reservation.key
        if not needs_any:
            return await proceed(call)

        try:
            cap = call.output_cap
            if output is None and dialect.traffic is Traffic.MODEL_TURN:
                own = self.output_cap(call, prompt, draws, spent)
                cap = cap if own is None else min(own, cap or own)
            limited = call._replace(output_cap=cap, needs_usage=call.needs_usage or is_billed)
            reply = await proceed(limited.with_listener(reservation.track))
        except Exception:
            await reservation.settle()  # Now, or a fallback would find the reservation in its way.
            raise

        async def read() -> Batch:
            if is_last(batch := await reply.read()):
                await reservation.settle()  # Before the client can send its next request.
            return batch

        return reply.read_by(read)

    def _output_range(self, call: Call) -> tuple[int, int]:
        """The least and the most to reserve for a call that has no output limit of its own."""
        shortest = (16 if call.route == "responses" else 1) * call.view.choices  # The lowest limit that providers take.
        return shortest, max(self.reserve, shortest + 1)

    async def _quota_owner(self, call: Call) -> str:
        if self.per == "session":
            await call.request.session.values()  # Until the store has been asked, its account is only a guess.
            return call.request.session.account
        if self.per in ("key", "team"):
            return self.per
        # Not keyed, so that rotating the secret clears no one's count.
        user = f"{call.request.caller.scope}:{call.request.view.user}"
        return hashlib.sha256(utf8(user)).hexdigest()[:32]


class _RequestCount:
    """Which of a request's calls has counted it. Calls can run side by side, and only one may count it."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.by: object = None  # A reservation's key.


class _Reservation:
    def __init__(self, stage: MeterStage, call: Call, scope: str, quota: Quota, prompt: int | None) -> None:
        """With no `prompt`, tokens are not counted."""
        self._stage, self._call, self._quota, self._prompt = stage, call, quota, prompt
        self.key = object()  # If the request held the reservation itself, the cycle would keep both in memory.
        self._store, self._scope = call.request.session.store, scope
        self._attempts: list[UsageTracker] = []
        self._taking: asyncio.Task[Spent] | None = None

    async def take(self, draws: Sequence[Draw]) -> Spent:
        """Reserves the amounts. Shielded: if the client leaves, the store may still take them, and we must know."""
        self._taking = asyncio.create_task(self._store.spend(self._scope, self._quota, draws))
        try:
            return await asyncio.shield(self._taking)
        except StoreDown as error:
            self._call.request.record.store_failed(str(error))
            raise

    def track(self, attempt: UsageTracker) -> None:
        self._attempts.append(attempt)

    async def settle(self) -> None:
        taking, self._taking = self._taking, None
        if taking:
            await asyncio.shield(self._settle(taking))

    async def _settle(self, taking: "asyncio.Task[Spent]") -> None:
        with suppress(Exception):  # `take` has reported it.
            await taking
        if taking.exception() or (spent := taking.result()).short >= 0:
            return
        used: Sequence[int] = [0] * len(spent.amounts)
        if self._attempts:  # Only the last can have used tokens: any before it was refused, or never connected.
            tokens = Tokens(0, 0) if self._prompt is None else self._attempts[-1].tokens(self._prompt)
            used = self._stage.used(self._call, tokens, spent.amounts)
        elif (counted := self._call.request.locals.get(self._stage.name, _RequestCount)).by is self.key:
            counted.by = None
        changes = [Draw(None, 0, kept - held, settled=held) for kept, held in zip(used, spent.amounts, strict=True)]
        try:
            if self._prompt is not None or any(change.most for change in changes):
                await self._store.spend(self._scope, self._quota, changes, spent.slice)
        except StoreDown as error:  # The reservation then stands until its window has passed.
            self._call.request.record.store_failed(str(error))
