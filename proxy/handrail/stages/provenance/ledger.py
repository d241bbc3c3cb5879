"""Keeps what a session and its subagents have read, so that trimming, a summary or a restart loses none of it.

The ledger is a row of numbered slots. A request takes the next ones with one atomic charge, and stores its new texts
as one encrypted page under the first of them. The same charge counts the strangers' texts, and that count is what
marks the session. Pages are read only when a call has a target, and each process keeps those that it has read.

A page can be lost, and a full ledger takes no more. That is seen, as fewer strangers' texts are found than were
counted, and it only ever holds more calls.
"""

import hashlib
from collections.abc import Sequence
from time import monotonic
from typing import NamedTuple

from handrail import jsonio
from handrail.api import Call, Charge, StageCache
from handrail.recent import RecentCache
from handrail.stages.provenance.sources import Entry, Source

SLOT = 4096  # Bytes.
MOST_SLOTS = 6144
MOST_SLOTS_FOR_RESULTS = 4096  # The rest is for the user, whom no stranger can then crowd out.
LONGEST_TEXT = 4 << 20

_PER_SLOT = 10**6  # The charge is one number: this for each slot, and 1 for each stranger's text.
_FRESH_SECONDS = 300


class Count(NamedTuple):
    slots: int = 0
    strangers: int = 0


class Page(NamedTuple):
    sources: Sequence[Source]
    slots: int
    fresh_until: float


class Contents(NamedTuple):
    sources: Sequence[Source]  # Oldest first.
    has_all_strangers: bool


def page_cache() -> RecentCache[Page]:
    return RecentCache(2 * MOST_SLOTS + 2, lambda page: page.slots)


class Ledger:
    def __init__(self, call: Call, stage: str, pages: RecentCache[Page]) -> None:
        self._session = call.request.session
        self._stage = stage
        self._items = StageCache(call, stage)
        self._pages = pages
        self.count: Count | None = None  # As of this request's last charge.
        self.earlier: list[tuple[str, int]] = []  # The sessions that this one forked from, each with its last slot.

    async def counted(self) -> Count:
        return self.count or await self._charge(Count())

    async def add(self, entries: Sequence[Entry], used: int, repeats: int = 0) -> Count:
        """Stores the entries that fit after `used` slots. `repeats` of the strangers' texts were counted before."""
        kept = _fitting(entries, used)
        page = jsonio.dumps(list(map(tuple, kept))) if kept else b""
        slots = _slots_of(page)
        count = await self._charge(Count(slots, sum(entry.is_strangers for entry in entries) - repeats))
        if page and count.slots <= MOST_SLOTS:
            key = self._key(count.slots - slots)
            self._pages.forget(key)
            await self._items.put({key: page})
        return count

    async def read(self) -> Contents:
        """All that is stored. Reading a page from the store also keeps it from expiring."""
        count, now = await self.counted(), monotonic()
        pages, missing, slot = {}, {}, 0
        while slot < min(count.slots, MOST_SLOTS):
            page = self._pages.get(key := self._key(slot))
            if page and page.fresh_until > now:
                pages[slot] = page
                slot += page.slots
            else:
                missing[key] = slot
                slot += 1
        for key, data in (await self._items.get(list(missing))).items():
            sources = [Source(Entry(*each)) for each in jsonio.parse(data)]
            pages[missing[key]] = page = Page(
                sources, _slots_of(data), now + min(_FRESH_SECONDS, self._session.ttl / 4)
            )
            self._pages.set(key, page)
        sources = [source for slot in sorted(pages) for source in pages[slot].sources]
        found = sum(each.entry.is_strangers and not each.entry.is_partial for each in sources)
        return Contents(sources, found >= count.strangers)

    async def _charge(self, added: Count) -> Count:
        await self._session.charge(Charge(self._stage, added.slots * _PER_SLOT + added.strangers))
        self.count = Count(*divmod(self._session.tally(self._stage), _PER_SLOT))
        return self.count

    def _key(self, slot: int) -> str:
        """It holds no text, so it is not keyed, and rotating the secret loses no page."""
        owner = next((owner for owner, end in self.earlier if slot < end), self._session.family)
        return hashlib.sha256(f"ledger:{self._session.scope}:{self._stage}:{owner}:{slot}".encode()).hexdigest()[:32]


def _slots_of(page: bytes) -> int:
    return -(-len(page) // SLOT)


def _fitting(entries: Sequence[Entry], used: int) -> list[Entry]:
    kept, size = [], used * SLOT
    for entry in entries:
        if len(entry.text) > LONGEST_TEXT:  # Cut at a space, or half a value would stand whole.
            entry = entry._replace(text=entry.text[:LONGEST_TEXT].rpartition(" ")[0], is_partial=True)
        most = MOST_SLOTS if entry.author in ("user", "unsure") else MOST_SLOTS_FOR_RESULTS
        if size + (own := len(jsonio.dumps(tuple(entry))) + 2) <= most * SLOT:
            kept.append(entry)
            size += own
    return kept
