"""A reply filter for texts that come in blocks or parts, so that a match may span several.

While the end of a part could still begin a match, the event that closes it waits, and so does all that follows.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from handrail.api.filters.endings import Buffer
from handrail.api.filters.frames import with_late_events
from handrail.api.filters.holdback import MatchAction
from handrail.api.filters.joined_text import JoinedText, TextPart
from handrail.detect.reading import Hit
from handrail.detect.scanner import Scanner
from handrail.dialects.events import Batch, CallPart, Channel, Close, End, Event, Finish, Text

Replace = Callable[[Channel, Hit], str | MatchAction]


class RewriteParts:
    """Rewrites the channels that have a `part`, and leaves other events as they are."""

    def __init__(self, scanner: Scanner, replace: Replace) -> None:
        self.waits_for: TextPart | None = None
        self._scanner = scanner
        self._replace = replace
        self._incomplete: dict[Hashable, JoinedText] = {}  # Those that may get more parts, by their kind.
        self._parts: dict[Channel, tuple[JoinedText, TextPart]] = {}
        self._named: dict[Hashable, list[TextPart]] = {}
        self._repeats: dict[Channel, Sequence[TextPart]] = {}
        self._waiting = Buffer()

    def __call__(self, batch: Batch) -> Batch:
        # A shortcut for a single piece of text. It saves 4% of `paced` in Messages for each filter.
        if len(batch) == 1 and type(event := batch[0]) is Text and event.channel in self._parts and not self.waits_for:
            joined, part = self._parts[event.channel]
            joined.add(part, event.text)
            text = part.release(event.text)
            return batch if text == event.text else [event.with_text(text)]

        self._read(batch)
        if not self._named:
            return batch
        if self.waits_for and not self.waits_for.is_settled:
            return self._waiting(batch)
        batch = self._waiting.release() + batch
        ready = self._count_ready(batch)
        self._waiting(batch[ready:])
        return self._rewritten(batch[:ready])

    def _read(self, batch: Batch) -> None:
        changed: list[JoinedText] = []
        for event in batch:
            if type(event) is Text:
                channel = event.channel
                if channel.part is not None and event.text and channel not in self._parts:
                    changed += self._begin(event)
                if channel in self._parts:
                    joined, part = self._parts[channel]
                    part.pieces.append(event.text)
                    changed.append(joined)
            elif type(event) is Close and event.channel in self._parts:
                joined, part = self._parts[event.channel]
                part.is_closed = True
                changed.append(joined)
            elif type(event) in (CallPart, Finish, End) and self._incomplete:
                changed += self._complete(excluding=("content",) if type(event) is CallPart else ())
        if self._incomplete:  # A text that belongs to one frame ends with it.
            changed += self._complete(excluding=("content", "reasoning", "other"))
        for joined in dict.fromkeys(changed):
            joined.advance()

    def _begin(self, event: Text) -> list[JoinedText]:
        """Records a new part, or a repeat of one. Returns the texts that this completes."""
        channel = event.channel
        earlier = self._named.setdefault(channel.part, [])
        is_repeat = bool(earlier) and channel.template is None
        for parts in (earlier[-1:], earlier) if is_repeat else ():
            were_scanned_together = len({part.kind for part in parts}) == 1
            if were_scanned_together and "".join(piece for part in parts for piece in part.pieces) == event.text:
                self._repeats[channel] = list(parts)
                return []
        # A repeat that says something new is joined only to others in its frame.
        key = (event.frame, channel.kind) if is_repeat else channel.kind
        if key not in self._incomplete:
            self._incomplete[key] = JoinedText(self._scanner, partial(self._replace, channel))
        joined, part = self._parts[channel] = self._incomplete[key], TextPart(channel.kind)
        joined.parts.append(part)
        if is_repeat:
            return []
        earlier.append(part)
        return self._complete(excluding=("content", channel.kind))  # An answer must not wait for more reasoning.

    def _complete(self, excluding: Sequence[str]) -> list[JoinedText]:
        texts = [self._incomplete.pop(key) for key in list(self._incomplete) if key not in excluding]
        for joined in texts:
            joined.is_complete = True
        return texts

    def _count_ready(self, batch: Batch) -> int:
        """How many events can go on: those before the first frame that closes or repeats an unsettled part."""
        for index, event in enumerate(batch):
            if type(event) is Close:
                own = self._parts.get(event.channel)
                for part in own[1:] if own else self._repeats.get(event.channel, ()):
                    if not part.is_settled:
                        self.waits_for = part
                        return next(at for at in range(index + 1) if batch[at].frame is event.frame)
        self.waits_for = None
        return len(batch)

    def _rewritten(self, batch: Batch) -> Batch:
        out: list[Event | None] = list(batch)
        late: list[tuple[int, Event]] = []
        for index, event in enumerate(batch):
            if type(event) is Text:
                text = event.text
                if own := self._parts.get(event.channel):
                    text = own[1].release(text)
                elif event.channel in self._repeats:
                    text = "".join(part.rewritten() for part in self._repeats.pop(event.channel))
                if text != event.text:
                    out[index] = event.with_text(text)
            elif type(event) is Close and event.channel in self._parts:
                _, part = self._parts.pop(event.channel)
                if rest := part.release(""):
                    late.append((index, Text(None, (), True, event.channel, rest)))
        return with_late_events(batch, out, late)
