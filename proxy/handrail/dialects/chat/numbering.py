"""Tells which tool call a piece of a Chat stream belongs to."""

from handrail.jsonio import Json


class CallNumbers:
    def __init__(self) -> None:
        self.names: list[str] = []
        self._numbers: dict[int | str, int] = {}

    def number_of(self, index: Json, call_id: str, name: str) -> int:
        """The number of a piece's call. Gemini gives no `index`, or always the same: a new id or name starts a call."""
        next_number, numbers = len(self.names), self._numbers
        if not isinstance(index, int):
            if call_id and not name:
                return self.add_name(numbers.setdefault(call_id, next_number), name)
            number = next_number if name else max(0, next_number - 1)
        elif index not in numbers or (name and call_id and call_id not in numbers):
            number = numbers[index] = next_number
        else:
            number = numbers[index]
        numbers[call_id] = number
        return self.add_name(number, name)

    def add_name(self, number: int, name: str) -> int:
        if number == len(self.names):
            self.names.append("")
        if name != self.names[number]:  # Some servers repeat the name, and some send it in pieces.
            self.names[number] += name
        return number
