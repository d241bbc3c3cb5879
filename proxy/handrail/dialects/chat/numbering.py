"""Tells which tool call a piece of a Chat stream belongs to."""

from handrail.jsonio import Json


class CallNumbers:
    def __init__(self) -> None:
        self.names: list[str] = []
        self._numbers: dict[int | str, int] = {}

    def of(self, index: Json, call_id: str, name: str) -> int:
        """Gemini gives no `index`, or the same one to every call; then a new id or name starts the next call."""
        following, numbers = len(self.names), self._numbers
        if not isinstance(index, int):
            if call_id and not name:
                return self.named(numbers.setdefault(call_id, following), name)
            number = following if name else max(0, following - 1)
        elif index not in numbers or (name and call_id and call_id not in numbers):
            number = numbers[index] = following
        else:
            number = numbers[index]
        numbers[call_id] = number
        return self.named(number, name)

    def named(self, number: int, name: str) -> int:
        if number == len(self.names):
            self.names.append("")
        if name != self.names[number]:  # Some servers repeat the name, and some send it in pieces.
            self.names[number] += name
        return number
