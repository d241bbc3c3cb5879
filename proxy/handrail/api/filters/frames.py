"""Keeps the events of one frame together, where a batch is cut or added to."""

from collections import defaultdict

from handrail.dialects.events import Batch, Event


def frame_start(batch: Batch, index: int) -> int:
    """The index of the first event in the frame of the event at `index`."""
    while index and batch[index - 1].frame is batch[index].frame:
        index -= 1
    return index


def with_late_events(batch: Batch, kept: list[Event | None], late: list[tuple[int, Event]]) -> Batch:
    """`kept`, with each late event put before the frame of the event at its index: a frame stays in one piece."""
    if not late:
        return [event for event in kept if event is not None]
    before: dict[int, list[Event]] = defaultdict(list)
    for index, event in late:
        before[index if not index or batch[index].frame is None else frame_start(batch, index)].append(event)
    return [each for index, event in enumerate(kept) for each in (*before.get(index, ()), event) if each is not None]
