"""A turn that Anthropic pauses while it runs its own tools, and that goes on when it is sent back."""

from handrail import jsonio
from handrail.dialects.endings import stop_reason
from handrail.dialects.events import Batch, Finish
from handrail.dialects.view import View
from handrail.jsonio import Json, Path


def is_paused(events: Batch) -> bool:
    return any(type(event) is Finish and stop_reason(event) == "pause_turn" for event in events)


class PausedTurn:
    """The replies that make up one turn."""

    def __init__(self, view: View, *, is_streamed: bool) -> None:
        assert view.dialect.tools
        self._view, self._tools, self._is_streamed = view, view.dialect.tools, is_streamed
        self._replies: list[Json] = []

    def add(self, events: Batch) -> None:
        writer = self._view.dialect.writer("")
        if not self._is_streamed:
            self._replies.append(jsonio.loads(writer.whole(events)))
            return
        assembler = self._tools.splice()
        for frame in writer.frames(events):
            if frame.data:
                assembler.feed(frame.data)
        self._replies.append(assembler.end_turn()[0])

    @property
    def whole(self) -> Json:
        """The replies so far, as one."""
        return self._tools.joined(self._replies)

    def continuation(self) -> dict[Path, Json]:
        """The edits that ask for the rest of the turn."""
        tools, body = self._tools, self._view.body
        history = [*tools.items(body), *tools.said(self.whole, body)]
        return {(tools.history_key,): history, **tools.carried_over(self._replies[-1], body)}
