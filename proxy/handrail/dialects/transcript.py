"""Puts a reply's events together as messages, one for each choice."""

from collections import defaultdict

from msgspec import Struct

from handrail.dialects.events import Batch, CallPart, Finish, Text
from handrail.dialects.parts import Message, ToolUse


class _Choice(Struct):
    text: list[str] = []
    calls: dict[int, tuple[str, str]] = {}
    arguments: dict[int | None, list[str]] = {}


class Transcript:
    def __init__(self) -> None:
        self._choices: dict[int, _Choice] = defaultdict(_Choice)

    def add(self, batch: Batch) -> list[Finish]:
        """Adds the batch's events, and returns its Finish events."""
        finishes = []
        for event in batch:
            if type(event) is Text and not (channel := event.channel).repeat:
                if channel.kind == "content":
                    self._choices[channel.choice].text.append(event.text)
                elif channel.call is not None and channel.address:
                    self._choices[channel.choice].arguments.setdefault(channel.call, []).append(event.text)
            elif type(event) is CallPart:
                calls = self._choices[event.choice].calls
                known_id, _ = calls.get(event.call, ("", ""))
                calls[event.call] = (known_id or event.id, event.name)
            elif type(event) is Finish:
                self._choices.setdefault(event.choice, _Choice())
                finishes.append(event)
        return finishes

    def message(self, choice: int) -> Message:
        reply = self._choices[choice]
        calls = [ToolUse(*call, "".join(reply.arguments.get(number, ()))) for number, call in reply.calls.items()]
        return Message("assistant", "".join(reply.text), calls)

    def messages(self) -> dict[int, Message]:
        return {choice: self.message(choice) for choice in sorted(self._choices) or [0]}
