"""What a scanner looks for, and the spans that it finds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from handrail.detect.source import Source

CONTEXT = 64


class Span(NamedTuple):
    start: int
    end: int
    entity: str


Refine = Callable[[str, int, int], Iterable[Span]]


@dataclass(frozen=True)
class Rule:
    """A pattern that finds candidates, and `refine`, which turns a candidate into spans inside it, in order.

    `refine` may read CONTEXT characters before the candidate and one after. A stream keeps no more than that.
    """

    candidates: str
    refine: Refine | None  # Without one, the rule is off until `Scanner.refined_by` gives it one.
    longest: bool = True
    # Long counts multiply the states that RE2 builds for streams. Without them, this rule still holds little back.
    ends_soon: bool = False
    opening: str = ""  # What every candidate starts with. A stream pays for the rest only once this has come.
    # A short pattern that every candidate holds. The first pass looks for it, and so has fewer states to keep at hand.
    holds: str = ""
    group: str = ""  # For a large pattern, which slows the others if it shares their first pass.


# A reader gives this entity to a value that is harmless. It cancels a rule's span on the same text.
HARMLESS = "-"


class Found(NamedTuple):
    spans: Sequence[Span] = ()
    resume: int = 0  # The reader has dealt with its anchors before this offset.


@dataclass(frozen=True)
class Reader:
    """A pattern that finds an anchor, such as a label or a table's header, and `read`, which reads on from it.

    The spans may lie any way after the anchor's start. A stream is held from there to the last of them.
    """

    candidates: str
    read: Callable[[Source, int, int], Found]
    follows: str = ""  # What must come next, and is then part of the anchor. Apart, the two cost RE2 far fewer states.
    only_if: Callable[[bytes], bool] | None = None  # Of the text that `candidates` matched.


class Finder(Protocol):
    """Finds values by other means than a pattern. It may read CONTEXT characters before `start`."""

    def find(self, text: str, start: int) -> Iterable[Span]: ...

    def settled(self, text: str, start: int) -> int:
        """The first offset at which more text could add a span or change one."""


def labelled(entity: str) -> Refine:
    return lambda _, start, end: [Span(start, end, entity)]


def without_overlaps(spans: Iterable[Span]) -> list[Span]:
    """Spans that do not overlap. The earliest, then longest, wins; the rest of a loser stays, so it cannot leak."""
    kept: list[Span] = []
    reached = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.end > reached:
            kept.append(span if span.start >= reached else span._replace(start=reached))
            reached = span.end
    return kept
