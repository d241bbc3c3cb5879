"""Rewrites a text that comes in several parts, which a client may show joined or one by one.

It is scanned both ways. A replacement goes to the part in which its match starts, and all other text stays in its part.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from copy import copy

from handrail.api.filters.holdback import HoldBack, MatchAction
from handrail.detect.reading import Edit, Hit, apply_edits, edits_for
from handrail.detect.scanner import Scanner


class TextPart:
    """One part of a JoinedText. Add to `pieces` and set `is_closed`, then call `JoinedText.advance`."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.pieces: list[str] = []
        self.is_closed = False
        self.edits: list[Edit] = []
        self.settled = 0
        self.is_settled = False  # All of it.
        self._held: list[str] = []
        self._offered = self._sent = self._applied = 0

    def release(self, piece: str) -> str:
        """What can go out in place of this piece, which is the next in order."""
        sent = self._sent
        self._offered += len(piece)
        # A shortcut for an untouched piece. It saves 2% of `burst` in Messages for each filter.
        if not self._held and self._offered <= self.settled and self._applied == len(self.edits):
            self._sent = self._offered
            return piece
        self._held.append(piece)
        end, edits = min(self._offered, self.settled), []
        while self._applied < len(self.edits):
            low, high, new = self.edits[self._applied]
            if high > end:
                end = min(end, low)
                break
            edits.append((low - sent, high - sent, new))
            self._applied += 1
        if end == sent and not edits:
            return ""
        text = "".join(self._held)
        self._held, self._sent = [text[end - sent :]] if end < self._offered else [], end
        return apply_edits(text[: end - sent], edits) if edits else text[: end - sent]

    def rewritten(self) -> str:
        return apply_edits("".join(self.pieces)[: self.settled], self.edits)


class _Search:
    """Finds the matches in a text that begins at `settled`, and changes nothing."""

    def __init__(self, scanner: Scanner, settled: int) -> None:
        self.settled = settled
        found: list[Hit] = []

        def note(hit: Hit) -> MatchAction:
            found.append(hit)
            return MatchAction.KEEP

        self._found, self._hold = found, HoldBack(scanner, note, is_json=None)

    @property
    def is_json(self) -> bool:
        return bool(self._hold.is_json)

    def fork(self) -> "_Search":
        clone = copy(self)
        clone._hold = self._hold.fork()
        return clone

    def feed(self, text: str, *, final: bool) -> list[Hit]:
        offset = self.settled
        self.settled += len(self._hold.feed([text], final=True)[0] if final else self._hold.feed_one(text))
        hits = [_shifted(hit, offset) for hit in self._found]
        self._found.clear()
        return hits


def _shifted(hit: Hit, by: int) -> Hit:
    number = hit.json_number and (hit.json_number[0] + by, hit.json_number[1] + by)
    return hit._replace(start=hit.start + by, end=hit.end + by, json_number=number)


class JoinedText:
    def __init__(self, scanner: Scanner, replace: Callable[[Hit], str | MatchAction]) -> None:
        self.parts: list[TextPart] = []
        self.is_complete = False  # No part will be added.
        self._scanner = scanner
        self._replace = replace
        self._joined = _Search(scanner, 0)
        self._single: _Search | None = None  # Of the part that is being read, unless that is the first.
        self._hits: list[Hit] = []
        self._ends: list[int] = []  # Of the parts that have been read in full.
        self._pieces_read = 0  # Of the part after those.
        self._length = self._settled = self._parts_settled = 0
        self._is_stopped = False

    def add(self, part: TextPart, piece: str) -> None:
        """Adds a piece and advances. The shortcut for one part saves 1% of `paced` in Messages for each filter."""
        part.pieces.append(piece)
        if self._single or self._is_stopped or part is not self.parts[0]:
            self.advance()
            return
        self._pieces_read, self._length = self._pieces_read + 1, self._length + len(piece)
        self._hits += self._joined.feed(piece, final=False)
        if self._hits:
            self._settle()
        else:
            part.settled = self._settled = self._joined.settled

    def advance(self) -> None:
        """Reads what is new. A part is read only once the one before it has closed."""
        parts = self.parts
        while len(self._ends) < len(parts):
            part = parts[len(self._ends)]
            text = "".join(part.pieces[self._pieces_read :])
            self._pieces_read, self._length = len(part.pieces), self._length + len(text)
            if not part.is_closed:
                self._feed(self._joined, text)
                if self._single:
                    self._feed(self._single, text)
                break
            self._close(text, is_only=self.is_complete and len(parts) == 1)
        else:
            if self.is_complete and self._joined.settled < self._length:
                self._feed(self._joined, "", final=True)
        self._settle()

    def _close(self, text: str, *, is_only: bool) -> None:
        self._feed(self._joined, text, final=is_only)
        if self._single:
            self._feed(self._single, text, final=True)
        elif not is_only:
            self._feed(self._joined.fork(), "", final=True)
        self._single, self._pieces_read = _Search(self._scanner, self._length), 0
        self._ends.append(self._length)

    def _feed(self, search: _Search, text: str, *, final: bool = False) -> None:
        if (text or final) and not self._is_stopped:
            self._hits += search.feed(text, final=final)

    def _settle(self) -> None:
        settled = min(self._joined.settled, self._single.settled) if self._single else self._joined.settled
        if settled > self._settled and not self._is_stopped:
            self._settled = self._replace_hits(settled) if self._hits else settled
        for index in range(self._parts_settled, len(self.parts)):
            part, (start, end) = self.parts[index], self._bounds(index)
            part.settled = max(0, min(self._settled, end) - start)
            part.is_settled = index < len(self._ends) and (self._is_stopped or self._settled >= end)
            if not part.is_settled:
                break
            self._parts_settled += 1

    def _bounds(self, index: int) -> tuple[int, int]:
        ends = self._ends
        return ends[index - 1] if index else 0, ends[index] if index < len(ends) else self._length

    def _replace_hits(self, settled: int) -> int:
        """Turns the hits that both searches have passed into edits, and says how far the text is then settled."""
        for hit in sorted(self._hits, key=lambda hit: hit.start, reverse=True):
            if hit.start < settled < hit.end:
                settled = hit.start
        ready = [hit for hit in self._hits if hit.end <= settled]
        self._hits = [hit for hit in self._hits if hit.end > settled]
        replacements = []
        for hit in self._without_overlaps(ready):
            if self._joined.is_json and not hit.json_number:  # A search of one part cannot know that it is in JSON.
                hit = hit._replace(in_json_string=True)
            verdict = self._replace(hit)
            if verdict is MatchAction.STOP:
                self._is_stopped, settled = True, hit.start
                break
            if isinstance(verdict, str):
                replacements.append((hit, verdict))
        for edit in edits_for(replacements):
            if edit[1] <= settled:
                self._add_edit(*edit)
        return settled

    def _without_overlaps(self, hits: Sequence[Hit]) -> list[Hit]:
        """The earliest, then the longest, wins. Of two readings of one match, JSON's wins: it knows the escapes."""
        ranked = sorted(hits, key=lambda hit: (bool(hit.in_json_string or hit.json_number), -hit.start))
        best = {(bisect_right(self._ends, hit.start), hit.end): hit for hit in ranked}
        kept: list[Hit] = []
        for hit in sorted(best.values(), key=lambda hit: (hit.start, -hit.end)):
            reached = kept[-1].end if kept else 0
            if hit.end > reached:
                kept.append(hit if hit.start >= reached else hit._replace(start=reached))
        return kept

    def _add_edit(self, low: int, high: int, new: str) -> None:
        # An insertion, such as the quote after a number, belongs with the text before it.
        first = bisect_right(self._ends, low - 1 if low == high and low else low)
        for index in range(first, len(self.parts)):
            start, end = self._bounds(index)
            self.parts[index].edits.append((max(low, start) - start, min(high, end) - start, new))
            if end >= high:
                break
            new = ""
