"""Puts events that have no frame into a batch."""

from collections import defaultdict

from handrail.dialects.events import Batch, Event


def with_late_events(batch: Batch, kept: list[Event | None], late: list[tuple[int, Event]]) -> Batch:
    """`kept`, with each late event put before the frame of the event at its index: a frame stays in one piece."""
    if not late:
        return [event for event in kept if event is not None]
    before: dict[int, list[Event]] = defaultdict(list)
    for index, event in late:
        while index and batch[index].frame is not None and batch[index - 1].frame is batch[index].frame:
            index -= 1
        before[index].append(event)
    return [each for index, event in enumerate(kept) for each in (*before.get(index, ()), event) if each is not None]
