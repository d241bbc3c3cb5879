"""Rewrites one text that arrives in pieces, with the same result wherever it was cut.

Text is held only while more of it could change a match. What is held stays as it was written, and is
scanned again with the text before it as context.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from copy import copy
from enum import Enum, auto
from functools import partial
from itertools import accumulate, groupby

from handrail.detect.colours import may_have_codes
from handrail.detect.folding import fold
from handrail.detect.reading import Edit, Hit, JsonReading, Reading, apply_edits, edits_for, starts_like_json
from handrail.detect.scanner import Scanner
from handrail.errors import Unavailable

MAX_HELD = 8 << 20
_SHORT_HOLD = 256


class MatchAction(Enum):
    KEEP = auto()
    STOP = auto()  # Drop the match and all that follows it.


class HoldBack:
    def __init__(self, scanner: Scanner, replace: Callable[[Hit], str | MatchAction], *, is_json: bool | None) -> None:
        """With `is_json` None, the start of the text decides."""
        self._scanner = scanner
        self._replace = replace
        self.is_json = is_json
        self._held = ""
        self._unread: list[str] = []  # What has come since a long hold was last scanned.
        self._unread_length = 0
        self._rescan_after = 0
        self._context = ""
        self._in_string = False
        self._stopped = False
        self._can_shortcut = False  # The text is not JSON, and little of it is held.

    def fork(self) -> "HoldBack":
        """A copy, which can be told that the text ends here while this one reads on."""
        clone = copy(self)
        clone._unread = list(self._unread)
        return clone

    def feed_one(self, piece: str) -> str:
        """As `feed`, for a stream's next few characters. The shortcut saves 1% of `paced` for each filter."""
        if self._can_shortcut:
            new, start = self._held + piece, len(self._context)
            if len(new) <= _SHORT_HOLD and (new.isascii() or fold(new) == new) and not may_have_codes(new):
                scan = self._scanner.scan(text := self._context + new, start, final=False)
                if not scan.spans:
                    done, self._held = text[: scan.settled], text[scan.settled :]
                    self._context = done[-self._scanner.lookback :]
                    return done[start:]
        return self.feed((piece,), final=False)[0]

    def feed(self, pieces: Sequence[str], *, final: bool) -> list[str]:
        """Returns the text that can go out now, in as many pieces as came in. Untouched ones come back equal.

        Nothing may follow the `final` pieces.
        """
        if self._stopped:
            return [""] * len(pieces)
        carried = len(self._held) + self._unread_length
        self._unread += pieces
        if self._rescan_after and not final:
            self._unread_length += sum(map(len, pieces))
            if self._unread_length < self._rescan_after:
                return [""] * len(pieces)

        text = self._held + "".join(self._unread)
        edits, settled = self._scan(text, final)
        self._held, self._unread, self._unread_length = text[settled:], [], 0
        held = len(text) - settled
        if held > MAX_HELD:
            raise Unavailable(f"over {MAX_HELD >> 20} MB of the reply could still be a single match")
        # Scanning a long hold again for every piece would take quadratic time.
        self._rescan_after = held // 8 if held > _SHORT_HOLD else 0
        self._can_shortcut = self.is_json is False and not (self._rescan_after or self._stopped)
        return _split_like(text[:settled], edits, carried, pieces)

    def _scan(self, text: str, final: bool) -> tuple[list[Edit], int]:
        if self.is_json is None:
            self.is_json = starts_like_json(text, final=final)
            if self.is_json is None:
                return [], 0
        read = partial(JsonReading, in_string=self._in_string) if self.is_json else Reading
        reading = read(text, self._context, final=final, skips_colours=self._scanner.skips_colours)
        scan = self._scanner.scan(reading.plain, reading.start, final=final)
        if final:
            settled = len(text)
        else:
            if isinstance(reading, JsonReading):
                if not reading.in_string_at(reading.written_offset(scan.settled)):
                    scan = self._scanner.keeping_tokens_whole.scan(reading.plain, reading.start, final=False)
                self._in_string = reading.in_string_at(reading.written_offset(scan.settled))
            settled = reading.written_offset(scan.settled)
            self._context = reading.plain[max(0, scan.settled - self._scanner.lookback) : scan.settled]
        if not scan.spans:
            return [], settled

        replacements: list[tuple[Hit, str]] = []
        for hit in reading.hits(scan.spans):
            verdict = self._replace(hit)
            if verdict is MatchAction.STOP:
                self._stopped = True
                return edits_for(replacements), hit.start
            if isinstance(verdict, str):
                replacements.append((hit, verdict))
        return edits_for(replacements), settled


def _split_like(text: str, edits: Sequence[Edit], carried: int, pieces: Sequence[str]) -> list[str]:
    """Splits the edited text into pieces. The first gets what was carried over; an edit goes where it starts."""
    starts = list(accumulate(map(len, pieces), initial=carried))
    starts[0], count = 0, len(pieces)
    shares = list(pieces)
    for index in (0, *range(bisect_right(starts, len(text)) - 1, count)):  # These grow, and these are held back.
        shares[index] = text[starts[index] : starts[index + 1]]
    reached = 0
    for index, own in groupby(edits, lambda edit: bisect_right(starts, edit[0], 0, count) - 1):
        low = max(reached, starts[index])
        shifted = [(start - low, end - low, new) for start, end, new in own]
        shares[index] = apply_edits(text[low : starts[index + 1]], shifted)
        reached = low + shifted[-1][1]
        for covered in range(index + 1, bisect_right(starts, reached, 0, count)):
            shares[covered] = text[reached : starts[covered + 1]]
    return shares
