"""The arithmetic of a sliding window. spend.lua does the same in Redis."""

from collections.abc import Sequence

from msgspec import Struct

from handrail.store.base import RESERVATION_SECONDS, SLICES, Draw, Spent


class Slice(Struct, array_like=True):
    charged_at: float  # The last time.
    amounts: list[int]  # One for each meter.
    reserved: list[int]  # How much of each amount is not settled yet.


Slices = dict[int, Slice]


def spend(slices: Slices, now: float, window: float, draws: Sequence[Draw], correcting: int | None) -> Spent:
    """`Store.spend`, on one quota's `slices`, which it changes in place."""
    for id in [id for id, each in slices.items() if each.charged_at + window <= now]:
        del slices[id]
    spent = _granted(slices, now, window, draws) if correcting is None else Spent(0, [each.most for each in draws])
    if spent.short >= 0:
        return spent

    id = correcting if correcting is not None and correcting in slices else int(now * SLICES / window)
    own = slices.setdefault(id, Slice(now, [0] * len(draws), [0] * len(draws)))
    own.charged_at = own.charged_at if id == correcting else now
    for meter, amount in enumerate(spent.amounts):
        reservation = amount
        if id == correcting:
            reservation = -draws[meter].settled
        elif correcting is not None:  # A refund to a slice that has lapsed is dropped.
            amount, reservation = max(0, amount), 0
        own.amounts[meter] = max(0, own.amounts[meter] + amount)
        own.reserved[meter] = max(0, own.reserved[meter] + reservation)
    return spent._replace(slice=id)


def _granted(slices: Slices, now: float, window: float, draws: Sequence[Draw]) -> Spent:
    amounts, reserved = [draw.most for draw in draws], [0] * len(draws)
    is_last = [False] * len(draws)
    short, left, wait = -1, 0, 0.0
    recent = [each for each in slices.values() if each.charged_at > now - RESERVATION_SECONDS]
    for meter, draw in enumerate(draws):
        if draw.limit is None or not draw.most:
            continue
        room = draw.limit - sum(each.amounts[meter] for each in slices.values())
        reserved[meter] = sum(each.reserved[meter] for each in recent)
        if room < max(draw.most, draw.ample):
            amounts[meter], is_last[meter] = room, True
        if room >= draw.least:
            continue
        if short < 0:
            short, left = meter, room
        for each in sorted(slices.values(), key=lambda each: each.charged_at):
            if room < draw.least:
                room += each.amounts[meter]
                wait = max(wait, each.charged_at + window - now)
    return Spent(0, amounts if short < 0 else (), short, left, wait, reserved, is_last)
