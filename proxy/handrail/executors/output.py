"""A tool's output, of which only the two ends are kept."""

from typing import NamedTuple

# More is kept than will be shown, so that a value on the edge of the cut is still whole when it is masked.
MARGIN = 16 << 10


class Output:
    def __init__(self, most: int) -> None:
        self.most = most
        self.size = 0
        self._room = most // 2 + MARGIN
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
        """One text if nothing is missing between them."""
        whole = self.size == len(self._head) + len(self._tail)
        ends = [self._head + self._tail] if whole else [self._head, self._tail]
        return [end.decode(errors="replace") for end in ends]


class Ran(NamedTuple):
    output: Output
    note: str = ""  # Ours, to follow the output.
    failed: bool = False
