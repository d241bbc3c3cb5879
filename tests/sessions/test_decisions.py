"""Stored decisions, which replicas of this release and of earlier ones both read."""

import time

import pytest

from handrail.sessions.approvals import Approvals, Decision
from handrail.sessions.keyring import Keyring
from handrail.store.memory import MemoryStore

KEYRING = Keyring(["a secret"])


@pytest.mark.parametrize(
    ("decision", "for_earlier_releases"),
    [
        (Decision("edit", "{}", "Once.", by="on-call", at=1.0), ["edit", "{}", "Once."]),
        (Decision("edit", "{}", tool="quote", by="on-call"), ["reject", "", "They want a call to quote."]),
    ],
)
async def test_the_first_decision_stands_and_keeps_three_items(decision, for_earlier_releases):
    approvals = Approvals(store := MemoryStore(), KEYRING)
    assert [await approvals.close("1", each) for each in (decision, Decision("reject", by="late"))] == [True, False]
    stored = (await store.fields("decision:1"))["decision"]
    assert (KEYRING.open_json(stored, "decision:1"), await approvals.decision("1")) == (for_earlier_releases, decision)


async def test_an_earlier_releases_decision_is_read():
    approvals = Approvals(store := MemoryStore(), KEYRING)
    await store.swap("decision:1", "decision", b"", KEYRING.seal_json(["approve", "", ""], "decision:1"), 60)
    assert not await approvals.close("1", Decision("reject", by="late"))
    assert await approvals.status("1") == (Decision("approve"), None, False)


@pytest.mark.parametrize(("silent_for", "is_gone"), [(1, False), (30, True)])
async def test_an_agent_whose_replica_was_killed_is_gone(silent_for, is_gone):
    approvals = Approvals(store := MemoryStore(), KEYRING)
    await store.swap("decision:1", "waiter", b"", b"%d" % (time.time() - silent_for), 60)
    assert (await approvals.status("1")).agent_gone is is_gone
