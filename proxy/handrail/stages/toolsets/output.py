"""A tool's output, of which only the two ends are kept."""

from typing import NamedTuple

from handrail.api import Call, Result, mask_outbound

# More is kept than will be shown, so that a value on the edge of the cut is still whole when it is masked.
MARGIN = 16 << 10


class Output:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.size = 0
        self._room = limit // 2 + MARGIN
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, data: bytes) -> "Output":
        self.size += len(data)
        room = self._room - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self._room]
        return self

    def ends(self) -> list[str]:
        """The start and the end of the output, or one text if nothing is missing between them."""
        whole = self.size == len(self._head) + len(self._tail)
        ends = [self._head + self._tail] if whole else [self._head, self._tail]
        return [end.decode(errors="replace") for end in ends]


class ToolRun(NamedTuple):
    output: Output
    note: str = ""  # Ours, to follow the output.
    failed: bool = False


async def as_result(call: Call, ran: ToolRun) -> Result:
    text = await _capped(call, ran.output)
    return Result("\n".join(filter(None, (text.rstrip("\n"), ran.note))) or "(no output)", ran.failed, ran=True)


async def _capped(call: Call, output: Output) -> str:
    """The output, cut to its limit. It is cut while masked, so that no half of a value is left for masking to miss."""
    ends = output.ends()
    if output.size <= output.limit:
        return ends[0]
    hidden, restore = await mask_outbound(
        call, lambda mask: [mask(end).encode(errors="replace") for end in ends], trusted=False
    )
    head, tail = hidden[0], hidden[-1]
    room = (min(len(head), len(tail)) - MARGIN // 2) if len(ends) > 1 else len(head) // 2
    kept = max(1, min(output.limit // 2, room))
    first, last = (restore(end.decode(errors="ignore")) for end in (head[:kept], tail[-kept:]))
    return f"{first}\n[Truncated: the output had {output.size} bytes. Only its start and end are shown.]\n{last}"
