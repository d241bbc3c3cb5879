"""A reply filter that rewrites every text, and keeps second copies from giving away what it removed."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace as changed
from functools import partial

from handrail.detect.reading import Hit, Reading
from handrail.detect.scanner import Scanner
from handrail.dialects.events import Batch, Channel, Close, Copy, Event, Finish, Text, Thinking
from handrail.pipeline.endings import Buffer
from handrail.pipeline.holdback import HoldBack, Verdict
from handrail.pipeline.late import with_late_events

__all__ = ["Channel", "Rewrite"]

Replace = Callable[[Channel, Hit], str | Verdict]


class Rewrite:
    def __init__(self, scanner: Scanner, replace: Replace, forbids: Callable[[Hit], bool] | None = None) -> None:
        """Give `forbids` to guard, not only to rewrite: it says which hits the client must never learn.

        Second copies then wait for their choice to finish, and go out only if they are clean.
        """
        self._scanner = scanner
        self._replace = replace
        self._forbids = forbids
        self._holds: dict[Channel, HoldBack] = {}
        self._copies: dict[int, list[Copy]] = defaultdict(list)
        self._tainted: set[int] = set()
        self._finished: set[int] = set()
        self._thinking: set[Channel] = set()  # Blocks that have begun and not closed.
        self._waiting = Buffer()

    def __call__(self, batch: Batch) -> Batch:
        # The usual case, for a live model.
        if len(batch) == 1 and type(event := batch[0]) is Text and not self._thinking:
            (text,) = self._hold(event.channel).feed((event.text,), final=False)
            return batch if text == event.text else [event.saying(text)]

        if self._forbids:
            batch = self._with_whole_thinking(batch)
        texts: dict[Channel, list[tuple[int, Text]]] = defaultdict(list)
        closes: dict[Channel, int] = {}
        for index, event in enumerate(batch):
            if type(event) is Text:
                texts[event.channel].append((index, event))
            elif type(event) is Close:
                closes[event.channel] = index

        out: list[Event | None] = list(batch)
        late: list[tuple[int, Event]] = []
        dropped = set()
        for channel, events in texts.items():
            if channel.kind == "thinking" and (channel.signed or not self._forbids):
                if self._forbids and self._objects_to(channel, "".join(event.text for _, event in events)):
                    dropped.add(channel)
                continue
            shares = self._hold(channel).feed([event.text for _, event in events], final=channel in closes)
            for (index, event), share in zip(events, shares, strict=True):
                if share != event.text:
                    out[index] = event.saying(share)
        for channel, index in closes.items():
            hold = self._holds.pop(channel, None)
            if hold and channel not in texts and (rest := hold.feed([""], final=True)[0]):
                late.append((index, Text(None, (), True, channel, rest)))
        for index, event in enumerate(batch) if dropped else ():
            if isinstance(event, Text | Thinking) and event.channel in dropped:
                out[index] = None
        if self._forbids:
            self._guard_copies(batch, out, late)
        return with_late_events(batch, out, late)

    def _hold(self, channel: Channel) -> HoldBack:
        if channel not in self._holds:
            is_json = True if channel.kind == "arguments" else None
            self._holds[channel] = HoldBack(self._scanner, partial(self._on_hit, channel), is_json=is_json)
        return self._holds[channel]

    def _on_hit(self, channel: Channel, hit: Hit) -> str | Verdict:
        forbidden = self._forbids is not None and self._forbids(hit)
        if channel.kind == ("echo" if forbidden else "thinking"):
            return Verdict.KEEP
        if forbidden:
            self._tainted.add(channel.choice)
        return self._replace(channel, hit)

    def _with_whole_thinking(self, batch: Batch) -> Batch:
        """Whether thinking is signed shows only at its end, and signed thinking can be dropped but not edited."""
        was_waiting = bool(self._thinking)
        for event in batch:
            if type(event) is Thinking:
                self._thinking.add(event.channel)
            elif type(event) is Close:
                self._thinking.discard(event.channel)
        if self._thinking:
            return self._waiting(batch)
        return self._waiting.release() + batch if was_waiting else batch

    def _objects_to(self, channel: Channel, text: str) -> bool:
        """The stage hears of each hit, so that it can count it or refuse the reply."""
        assert self._forbids
        hits = [hit for hit in self._hits(text) if self._forbids(hit)]
        for hit in hits:
            self._on_hit(channel, hit)
        return bool(hits)

    def _guard_copies(self, batch: Batch, out: list[Event | None], late: list[tuple[int, Event]]) -> None:
        finishes = {event.choice: index for index, event in enumerate(batch) if type(event) is Finish}
        self._finished.update(finishes)
        places = {event: index for index, event in enumerate(batch) if type(event) is Copy}
        for copy, index in places.items():
            out[index] = None
            if copy.choice is not None:  # A copy of the prompt cannot be checked.
                self._copies[copy.choice].append(copy)
        for choice in self._finished.intersection(self._copies):
            for copy in self._clean(choice, self._copies.pop(choice)):
                if copy in places:
                    out[places[copy]] = copy
                else:
                    late.append((0, changed(copy, frame=None)))

    def _clean(self, choice: int, copies: list[Copy]) -> list[Copy]:
        clean = []
        for standalone in (True, False):
            alike = [copy for copy in copies if copy.standalone == standalone]
            said = "".join(copy.text for copy in alike) + "\n" + "\n".join(copy.asides for copy in alike)
            if (standalone or choice not in self._tainted) and not self._holds_forbidden(said):
                clean += alike
        return clean

    def _holds_forbidden(self, text: str) -> bool:
        assert self._forbids
        return any(map(self._forbids, self._hits(text)))

    def _hits(self, text: str) -> Iterator[Hit]:
        reading = Reading(text)
        return reading.hits(self._scanner.scan(reading.plain).spans)
