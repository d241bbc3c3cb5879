import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.errors import Unavailable
from handrail.store import memory, quotas
from handrail.store.base import SLICES, Draw, Quota

HOUR = Quota("q", 3600)


async def test_parallel_draws_take_exactly_the_limit(store):
    spent = await asyncio.gather(*(store.spend("s", HOUR, [Draw(7, 1, 1)]) for _ in range(50)))
    assert sum(each.short < 0 for each in spent) == 7
    assert (await store.spend("other", HOUR, [Draw(7, 1, 1)])).short == -1


async def test_a_refusal_takes_from_no_meter_and_says_which_was_short(store):
    refused = await store.spend("s", HOUR, [Draw(5, 5, 5), Draw(None, 9, 9), Draw(10**15, 10**15 + 1, 10**15 + 1)])
    assert (refused.short, refused.left) == (2, 10**15)
    taken = await store.spend("s", HOUR, [Draw(5, 1, 8), Draw(None, 9, 9), Draw(10**15, 1, 10**15 - 1)])
    assert list(taken.amounts) == [5, 9, 10**15 - 1]
    assert (await store.spend("s", HOUR, [Draw(5, 0, 0), Draw(None, 1, 1), Draw(10**15, 2, 2)])).left == 1


async def test_a_correction_gives_back_or_takes_more(store):
    held = await store.spend("s", HOUR, [Draw(100, 1, 100)])
    await store.spend("s", HOUR, [Draw(None, 0, -70)], held.slice)
    assert (await store.spend("s", HOUR, [Draw(100, 71, 71)])).left == 70
    await store.spend("s", HOUR, [Draw(None, 0, -30)], held.slice - 1000)
    assert (await store.spend("s", HOUR, [Draw(100, 71, 71)])).left == 70
    await store.spend("s", HOUR, [Draw(None, 0, 500)], held.slice)
    assert (await store.spend("s", HOUR, [Draw(100, 1, 1)])).short == 0


async def test_after_the_wait_there_is_room(store):
    brief = Quota("q", 0.3)
    while (spent := await store.spend("s", brief, [Draw(2, 1, 1)])).short < 0:
        pass
    assert 0 < spent.wait <= 0.3
    await asyncio.sleep(spent.wait + 0.002)
    assert (await store.spend("s", brief, [Draw(2, 1, 1)])).short == -1


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 6)), max_size=80))
def test_no_window_ever_holds_more_than_the_limit_and_each_wait_is_the_shortest(steps):
    now, taken, slices = 0, [], {}

    def spend(amount):
        return quotas.spend(slices, now, 120, [Draw(10, amount, amount)], None)

    for pause, amount in steps:
        now += pause
        if (spent := spend(amount)).short == 0:
            now += spent.wait - 0.5
            assert spend(amount).short == 0
            now += 0.5
            assert spend(amount).short == -1
        taken.append((now, amount))
        assert sum(amount for time, amount in taken if time > now - 120) <= 10
        assert len(slices) <= SLICES + 1


async def test_a_reservation_is_told_from_what_is_spent_until_it_is_settled(store):
    held = await store.spend("s", HOUR, [Draw(100, 1, 60)])
    assert list((await store.spend("s", HOUR, [Draw(100, 50, 50)])).reserved) == [60]
    await store.spend("s", HOUR, [Draw(None, 0, -5, settled=60)], held.slice)
    refused = await store.spend("s", HOUR, [Draw(100, 50, 50)])
    assert (refused.left, list(refused.reserved)) == (45, [0])


async def test_near_its_end_a_draw_takes_all_that_is_left(store):
    drawn = [await store.spend("s", HOUR, [Draw(100, 1, 10, ample=95)]) for _ in range(2)]
    assert [(*each.amounts, *map(bool, each.is_last)) for each in drawn] == [(10, False), (90, True)]


async def test_a_caller_that_fills_the_memory_store_is_refused_alone_and_nothing_is_forgotten_early(monkeypatch):
    monkeypatch.setitem(memory.CAPACITIES, "quota", 4)
    now = 0
    store = memory.MemoryStore(lambda: now)

    async def spend(scope, user):
        return (await store.spend(scope, Quota(user, 3600), [Draw(1, 1, 1)])).short

    assert [await spend("busy", user) for user in "ab"] == [-1, -1]
    with pytest.raises(Unavailable, match="no more room for this caller"):
        await spend("busy", "c")
    assert [await spend("busy", "a"), await spend("quiet", "a")] == [0, -1]
    now = 3601
    assert await spend("busy", "c") == -1
