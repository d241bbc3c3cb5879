"""One suite for the memory store, the local store and Redis in each topology."""

import asyncio

import pytest

from handrail.store.base import (
    MAX_FIELDS,
    MAX_LIST_ITEMS,
    MAX_SESSION_VALUES,
    Charge,
    LinkQuery,
    SessionPosition,
    SessionQuery,
    SessionUpdate,
)
from handrail.store.memory import MemoryStore

TTL = 60
START = SessionPosition("new", "new", {}, {})
LEFT = SessionPosition("s", "r", {"calls": 4}, {"calls": 2})


async def follow(store, *lookups, continuation="a", named=False, continues_run=True, scope="me", charge=None):
    query = SessionQuery(
        [LinkQuery(*lookup) for lookup in lookups or [("link", True)]], continuation, "new", named, continues_run
    )
    return await store.load_session(scope, START._replace(session="named" if named else "new"), query, charge, TTL)


async def test_charges_are_exact_and_a_refused_one_costs_nothing(store):
    charge = Charge("calls", 1, per_session=8, per_run=5)
    entries = await asyncio.gather(*(store.load_session("me", START, None, charge, TTL) for _ in range(100)))
    assert sorted(entry.exceeded for entry in entries) == [""] * 5 + ["run"] * 95
    next_run = [(await store.load_session("me", START._replace(run="2"), None, charge, TTL)).exceeded for _ in range(4)]
    assert next_run == ["", "", "", "session"]
    assert not (await store.load_session("another", START, None, charge, TTL)).exceeded


async def test_a_refund_makes_room_and_stops_at_zero(store):
    for amount in (-1, 1, -1):
        await store.load_session("me", START, None, Charge("calls", amount), TTL)
    assert (await store.load_session("me", START, None, Charge("calls"), TTL)).position.session_tallies == {"calls": 1}


async def test_the_first_continuation_inherits_the_session_and_another_forks(store):
    await store.save_session("me", LEFT, SessionUpdate("s", ["link", "other"], {"field": b"\xff\x00"}), TTL)
    assert (await follow(store, ("missing", True), ("link", True)))[:4] == (LEFT, "", {"field": b"\xff\x00"}, {})
    assert (await follow(store, continues_run=False)).position == SessionPosition("s", "new", {"calls": 4}, {})

    fork = await follow(store, ("other", True), continuation="b", charge=Charge("calls"))
    assert fork.position.session not in ("s", "new")
    assert (fork.position.session_tallies, fork.position.run_tallies, fork.values) == ({"calls": 5}, {"calls": 3}, {})
    assert (await follow(store, continuation="b")).position.session == fork.position.session
    assert (await follow(store, scope="another")).position == START


@pytest.mark.parametrize(("owners", "sure"), [(["s"], False), (["t", "s"], True), (["t", "s", "s"], True)])
async def test_a_doubt_passes_on_counts_and_nothing_else(store, owners, sure):
    for owner in owners:
        await store.save_session("me", LEFT, SessionUpdate(owner, ["link"], {"field": b"x"}), TTL)
    assert (await follow(store, ("link", sure)))[:4] == (LEFT._replace(session="new", run="new"), "", {}, {})


async def test_a_spent_link_gives_way_to_a_newer_one_but_not_to_a_strangers_session(store):
    later = LEFT._replace(session_tallies={"calls": 9})
    await store.save_session("me", LEFT, SessionUpdate("s", ["start"], {}), TTL)
    await store.save_session("me", later, SessionUpdate("s", ["latest"], {}), TTL)
    await store.save_session("me", later._replace(session="t"), SessionUpdate("t", ["strangers"], {}), TTL)
    assert (await follow(store, ("start", True))).position == LEFT
    assert [(await follow(store, ("start", True), ("latest", True))).position for _ in range(2)] == [later, LEFT]
    assert (await follow(store, ("start", True), ("strangers", True))).position.session == "new"


async def test_in_a_named_session_a_link_gives_only_the_run(store):
    await store.save_session("me", LEFT, SessionUpdate("r", ["link"], {}), TTL)
    assert (await follow(store, named=True)).position[:2] == ("named", "r")
    await store.save_session("me", LEFT, SessionUpdate("another run", ["link"], {}), TTL)
    assert (await follow(store, named=True)).position[:2] == ("named", "new")


async def test_a_sessions_values_are_capped(store):
    for prefix in "ab":
        await store.save_session(
            "me", LEFT, SessionUpdate("s", ["link"], {f"{prefix}{n}": b"x" for n in range(MAX_SESSION_VALUES - 1)}), TTL
        )
    await store.save_session("me", LEFT, SessionUpdate("s", [], {"c": b"x", "a7": b"replaced"}), TTL)
    values = (await follow(store)).values
    assert (len(values), values["a7"]) == (MAX_SESSION_VALUES, b"replaced")


async def test_the_values_of_many_replies_are_all_kept_and_the_latest_counts(store):
    expected = {}
    for turn in range(40):
        values = {f"v{turn * 7 % 50 + each}": b"%d" % turn for each in range(1 + turn * turn % 9)}
        await store.save_session("me", LEFT, SessionUpdate("s", ["link"], values), TTL)
        expected |= values
    assert (await follow(store)).values == expected


async def test_notes_are_replaced_and_deleted_and_a_fork_gets_a_copy(store):
    await store.save_session("me", LEFT, SessionUpdate("s", ["link"], notes={"a": b"1", "b": b"2", "c": b"3"}), TTL)
    await store.save_session("me", LEFT, SessionUpdate("s", [], notes={"a": b"\xff", "b": b""}), TTL)
    assert (await follow(store)).notes == {"a": b"\xff", "c": b"3"}
    fork = await follow(store, continuation="b")
    assert fork.notes == {"a": b"\xff", "c": b"3"}
    await store.save_session("me", fork.position, SessionUpdate(fork.position.session, [], notes={"c": b""}), TTL)
    assert list((await follow(store, continuation="b")).notes) == ["a"]
    assert sorted((await follow(store)).notes) == ["a", "c"]


async def test_a_memo_goes_to_the_request_that_continues_the_run(store):
    await store.save_session("me", LEFT._replace(memo="seen"), SessionUpdate("s", ["link"]), TTL)
    assert [(await follow(store, continues_run=goes_on)).position.memo for goes_on in (True, False)] == ["seen", ""]


async def test_one_of_many_swaps_wins(store):
    won = await asyncio.gather(*(store.swap("key", "field", b"", b"%d" % n, TTL) for n in range(50)))
    winner = b"%d" % won.index(True)
    assert (sum(won), await store.fields("key")) == (1, {"field": winner})
    assert [await store.swap("key", "field", old, b"", TTL) for old in (b"other", winner)] == [False, True]
    assert await store.fields("key") == {}


async def test_a_full_hash_takes_changes_but_no_new_field(store):
    for number in range(MAX_FIELDS):
        await store.swap("key", str(number), b"", b"x", TTL)
    assert not await store.swap("key", "new", b"", b"x", TTL)
    assert await store.swap("key", "0", b"x", b"y", TTL)
    await store.drop("key", "1")
    assert await store.swap("key", "new", b"", b"x", TTL)


async def test_a_short_life_does_not_cut_a_hashs_longer_one(store):
    await store.swap("key", "long", b"", b"x", TTL)
    await store.swap("key", "short", b"", b"x", 0.05)
    await store.swap("brief", "short", b"", b"x", 0.05)
    await store.push("list", [b"x"], 0.05)
    await asyncio.sleep(0.15)
    assert "long" in await store.fields("key")
    assert (await store.fields("brief"), list(await store.latest("list"))) == ({}, [])


async def test_a_list_keeps_its_newest_items(store):
    items = [b"%d" % number for number in range(MAX_LIST_ITEMS + 50)]
    await store.push("list", items[:100], TTL)
    await store.push("list", items[100:], TTL)
    assert list(await store.latest("list")) == items[:49:-1]


async def test_everything_expires(store):
    await store.load_session("me", START, None, Charge("calls"), 0.05)
    await store.save_session("me", START._replace(run="old"), SessionUpdate("s", ["link"], {"field": b"x"}), 0.05)
    await asyncio.sleep(0.15)
    assert (await follow(store, charge=Charge("calls")))[:4] == (
        SessionPosition("new", "new", {"calls": 1}, {"calls": 1}),
        "",
        {},
        {},
    )


async def test_memory_forgets_idle_sessions_before_busy_ones():
    store, busy = MemoryStore(), SessionPosition("busy", "busy", {}, {})
    for number in range(100_000):
        position = busy if number % 1000 == 0 else SessionPosition(str(number), "r", {}, {})
        await store.load_session("me", position, None, Charge("calls"), TTL)
    counts = [
        await store.load_session("me", SessionPosition(name, "r", {}, {}), None, Charge("calls", 0), TTL)
        for name in ("busy", "1")
    ]
    assert [entry.position.session_tallies["calls"] for entry in counts] == [100, 0]


async def test_items_are_per_scope_and_last_from_their_last_use_only_if_asked(store):
    await store.put("me", {"a": b"1", "b": b"2"}, 1)
    assert await store.fetch("another", ["a"], TTL) == [b""]
    assert await store.fetch("me", ["none", "a"], TTL) == [b"", b"1"]
    await store.fetch("me", ["a", "b"], 0)
    await asyncio.sleep(1.1)
    assert await store.fetch("me", ["a", "b"], 0) == [b"1", b""]


async def test_replies_with_one_turn_id_have_one_heir(store):
    for link in ("link", "sibling"):
        await store.save_session("me", LEFT, SessionUpdate("s", [link], turn="same"), TTL)
    first, second = await follow(store), await follow(store, ("sibling", True), continuation="b")
    assert (first.followed, first.position.session, second.position.session != "s") == ("same", "s", True)
