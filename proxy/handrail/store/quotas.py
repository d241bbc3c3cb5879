"""Sliding windows in memory. spend.lua does the same in Redis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from handrail.errors import Unavailable
from handrail.store.base import SLICES, Draw, Quota, Spent

MAX_QUOTAS = 100_000


@dataclass(slots=True)
class _Slice:
    lapses: float
    amounts: list[int]


class Quotas:
    """None is forgotten before its time: a caller could otherwise clear its own by making many others."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._quotas: dict[str, dict[int, _Slice]] = {}
        self._next_sweep = 0.0

    def spend(self, scope: str, quota: Quota, draws: Sequence[Draw], correcting: int | None) -> Spent:
        now, key = self._clock(), f"{scope}:{quota.key}"
        self._make_room(key, now)
        live = {id: each for id, each in self._quotas.get(key, {}).items() if each.lapses > now}
        amounts = [draw.most for draw in draws]
        refusal = None
        for meter, (limit, least, most) in enumerate(draws if correcting is None else ()):
            if limit is None or not most:
                continue
            room = limit - sum(each.amounts[meter] for each in live.values())
            amounts[meter] = min(most, room)
            if room < least:
                refusal = refusal or Spent(0, (), meter, max(0, room))
                for each in sorted(live.values(), key=lambda each: each.lapses):
                    if room < least:
                        room += each.amounts[meter]
                        refusal = refusal._replace(wait=max(refusal.wait, each.lapses - now))
        if refusal:
            return refusal

        id = correcting if correcting is not None and correcting in live else int(now * SLICES / quota.window)
        own = live.setdefault(id, _Slice(now + quota.window, [0] * len(draws)))
        own.lapses = own.lapses if id == correcting else now + quota.window
        for meter, amount in enumerate(amounts):
            # What is given back to a slice that has lapsed is nobody's.
            own.amounts[meter] = max(0, own.amounts[meter] + (amount if correcting in (None, id) else max(0, amount)))
        self._quotas[key] = live
        return Spent(id, amounts)

    def _make_room(self, key: str, now: float) -> None:
        if now > self._next_sweep:
            self._next_sweep = now + 10
            quotas = self._quotas.items()
            self._quotas = {name: own for name, own in quotas if any(each.lapses > now for each in own.values())}
        if len(self._quotas) >= MAX_QUOTAS and key not in self._quotas:
            raise Unavailable(f"the memory store is full, with {MAX_QUOTAS:,} keys, users and sessions; use Redis")
