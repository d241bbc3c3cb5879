"""A reply filter that rewrites every text, and keeps second copies from giving away what it removed."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace as changed

from handrail.api.filters.early_finishes import EarlyFinishes
from handrail.api.filters.endings import Buffer
from handrail.api.filters.frames import with_late_events
from handrail.api.filters.holdback import HoldBack, MatchAction
from handrail.api.filters.parts import Replace, RewriteParts
from handrail.detect.reading import Hit, Reading
from handrail.detect.scanner import Scanner
from handrail.dialects.events import Batch, Channel, Close, Copy, End, Event, Finish, Reopen, Text, Thinking, is_last
from handrail.errors import Unavailable


class Rewrite:
    def __init__(self, scanner: Scanner, replace: Replace, forbids: Callable[[Hit], bool] | None = None) -> None:
        """Give `forbids` to guard, not only to rewrite: it says which hits the client must never learn.

        Second copies then wait for their choice to finish, and go out only if they are clean.
        """
        self._scanner = scanner
        self._replace = replace
        self._forbids = forbids
        self._holds: dict[Channel, HoldBack] = {}
        self._copies: dict[int, list[Copy]] = {}
        self._tainted: set[int] = set()
        self._finished: set[int] = set()
        self._closed: set[tuple[int, str]] = set()  # The choice and kind of each text that has ended.
        self._thinking: set[Channel] = set()  # Blocks that have begun and not closed.
        self._waiting: Buffer | None = None
        self._finishes: EarlyFinishes | None = None  # Only while a finish waits.
        self._parts = RewriteParts(scanner, self._on_hit) if forbids else None

    def __call__(self, batch: Batch) -> Batch:
        parts = self._parts
        # A shortcut for a single piece of text. It saves 4% of `paced` for each filter.
        is_waiting = self._thinking or self._finishes or (parts and parts.waits_for)
        if len(batch) == 1 and type(event := batch[0]) is Text and not is_waiting:
            if not event.text:  # An inner stage is holding it.
                return batch
            if parts and event.channel.part is not None:
                return parts(batch)
            if self._finished:
                self._refuse_if_late(event.channel)
            text = (self._holds.get(event.channel) or self._new_hold(event.channel)).feed_one(event.text)
            return batch if text == event.text else [event.with_text(text)]

        batch = parts(batch) if parts else batch
        if is_last(batch):
            self._parts = None  # It leads back here, and a cycle would keep the request in memory.
        kinds = set(map(type, batch))
        if self._finishes or Reopen in kinds or (Finish in kinds and End not in kinds):
            kinds = set(map(type, batch := self._without_early_finishes(batch)))
        if self._forbids and (self._thinking or Thinking in kinds):
            kinds = set(map(type, batch := self._with_whole_thinking(batch)))
        texts: dict[Channel, dict[int, Text]] = defaultdict(dict)
        closes: dict[Channel, int] = {}
        for index, event in enumerate(batch):
            if type(event) is Text:
                texts[event.channel][index] = event
                if self._finished:
                    self._refuse_if_late(event.channel)
            elif type(event) is Close:
                closes[event.channel] = index
                self._closed.add((event.channel.choice, event.channel.kind))
            elif type(event) is Finish:
                self._finished.add(event.choice)

        out: list[Event | None] = list(batch)
        late: list[tuple[int, Event]] = []
        dropped = set()
        for channel, events in texts.items():
            if parts and channel.part is not None:
                continue
            pieces = [event.text for event in events.values()]
            if channel.kind == "thinking" and (channel.signed or not self._forbids):
                if self._forbids and self._report_forbidden(channel, "".join(pieces)):
                    dropped.add(channel)
                continue
            rewritten = (self._holds.get(channel) or self._new_hold(channel)).feed(pieces, final=channel in closes)
            for index, piece, new in zip(events, pieces, rewritten, strict=True):
                if new != piece:
                    out[index] = events[index].with_text(new)
        for channel, index in closes.items():
            hold = self._holds.pop(channel, None)
            if hold and channel not in texts and (rest := hold.feed([""], final=True)[0]):
                late.append((index, Text(None, (), True, channel, rest)))
        for index, event in enumerate(batch) if dropped else ():
            if isinstance(event, Text | Thinking) and event.channel in dropped:
                out[index] = None
        if self._forbids and (self._copies or Copy in kinds):
            self._guard_copies(batch, out, late)
        return with_late_events(batch, out, late)

    def _without_early_finishes(self, batch: Batch) -> Batch:
        finishes = self._finishes or EarlyFinishes()
        batch = finishes(batch)
        self._finishes = finishes if finishes.is_waiting else None
        return batch

    def _refuse_if_late(self, channel: Channel) -> None:
        """Refuses text after a finish that stood. What a client would join it to has gone out unchecked against it."""
        goes_on = channel.is_joined and (channel.choice, channel.kind) in self._closed and not channel.repeat
        if self._forbids and goes_on and channel.choice in self._finished:
            raise Unavailable("the upstream sent more text after it had finished its reply")

    def _new_hold(self, channel: Channel) -> HoldBack:
        if self._forbids and channel.is_late:
            raise Unavailable("the upstream sent more of a block after it had finished it")
        is_json = True if channel.kind == "arguments" else None
        hold = self._holds[channel] = HoldBack(self._scanner, partial(self._on_hit, channel), is_json=is_json)
        return hold

    def _on_hit(self, channel: Channel, hit: Hit) -> str | MatchAction:
        forbidden = self._forbids is not None and self._forbids(hit)
        if channel.kind == ("echo" if forbidden else "thinking"):
            return MatchAction.KEEP
        if forbidden:
            self._tainted.add(channel.choice)
        return self._replace(channel, hit)

    def _with_whole_thinking(self, batch: Batch) -> Batch:
        """Holds events until a thinking block ends. Only then is it known if it is signed, and so can't be edited."""
        self._waiting = self._waiting or Buffer()
        for event in batch:
            if type(event) is Thinking:
                self._thinking.add(event.channel)
            elif type(event) is Close:
                self._thinking.discard(event.channel)
        if self._thinking:
            return self._waiting(batch)
        return self._waiting.release() + batch

    def _report_forbidden(self, channel: Channel, text: str) -> bool:
        """Whether the text has a forbidden hit. The stage is told of each, so that it can count it or refuse."""
        assert self._forbids
        hits = [hit for hit in self._hits(text) if self._forbids(hit)]
        for hit in hits:
            self._on_hit(channel, hit)
        return bool(hits)

    def _guard_copies(self, batch: Batch, out: list[Event | None], late: list[tuple[int, Event]]) -> None:
        indexes = {event: index for index, event in enumerate(batch) if type(event) is Copy}
        for copy, index in indexes.items():
            out[index] = None
            if copy.choice is not None:  # A copy of the prompt cannot be checked.
                self._copies.setdefault(copy.choice, []).append(copy)
        for choice in self._finished.intersection(self._copies):
            for copy in self._clean(choice, self._copies.pop(choice)):
                if copy in indexes:
                    out[indexes[copy]] = copy
                else:
                    late.append((0, changed(copy, frame=None)))

    def _clean(self, choice: int, copies: list[Copy]) -> list[Copy]:
        clean = []
        for standalone in (True, False):
            alike = [copy for copy in copies if copy.standalone == standalone]
            text = "".join(copy.text for copy in alike) + "\n" + "\n".join(copy.alternatives for copy in alike)
            if (standalone or choice not in self._tainted) and not self._has_forbidden(text):
                clean += alike
        return clean

    def _has_forbidden(self, text: str) -> bool:
        assert self._forbids
        return any(map(self._forbids, self._hits(text)))

    def _hits(self, text: str) -> list[Hit]:
        reading = Reading(text, skips_colours=self._scanner.skips_colours)
        return reading.hits(self._scanner.scan(reading.plain).spans)
