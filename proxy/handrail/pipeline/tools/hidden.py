"""Keeps the turns that a client never saw, and puts them back into its later requests.

The session's notes hold them:

- `turns:…`: what really happened in a reply, to stand in its place in a history that the client resends.
- `after:ID`: where a provider's own history stands after the reply that the client knows as ID.
- `owed:NAME`: the results that a provider's conversation is still waiting for.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from handrail.dialects.tools import Tools
from handrail.dialects.view import Message, mapping, sequence, string
from handrail.jsonio import Json, Path
from handrail.pipeline.call import Call
from handrail.pipeline.sessions.links import Marks
from handrail.pipeline.sessions.notes import Notes
from handrail.pipeline.tools.steps import Step


class HiddenTurns:
    def __init__(self, call: Call, tools: Tools, notes: Notes) -> None:
        self._view = call.view
        self._tools = tools
        self._notes = notes
        self._marks = Marks(call.view)
        self._conversation = call.view.dialect.conversation(call.view.body)
        self._previous = string(call.view.body.get("previous_response_id"))

    def stored_reply(self) -> Json:
        """The reply that the request names, if the client got something other than what the provider has."""
        return mapping(self._notes.get(f"after:{self._previous}")).get("shown")

    def put_back(self) -> dict[Path, Json]:
        """The edits that make the request's history the true one."""
        tools = self._tools
        replies = self._replies_to_replace()
        after = mapping(self._notes.get(f"after:{self._previous}"))
        owed = after.get("owed") or self._notes.get(f"owed:{self._conversation}")
        edits: dict[Path, Json] = {("previous_response_id",): after["last"]} if after else {}
        if not (replies or owed):
            return edits
        items = list(tools.items(self._view.body))
        for index, note in sorted(replies.items(), reverse=True):
            part = self._view.turns[index]
            start, count = int(part.path[1]), len(sequence(part.value)) or 1
            if items[start : start + count] == (sequence(part.value) or [part.value]):
                ids = [call.id for call in tools.calls_in(note["items"])]
                self._add_results(items, start + count, note["owed"], ids)
                items[start : start + count] = note["items"]
        self._add_results(items, 0, owed or [], [])
        return {**edits, (tools.history_key,): items}

    def _add_results(self, items: list[Json], at: int, owed: list[Json], ids: Sequence[str]) -> None:
        if owed:
            given = list(takewhile(self._tools.results_in, items[at:]))
            items[at : at + len(given)] = self._tools.in_order([*owed, *given], ids)

    def _replies_to_replace(self) -> dict[int, Json]:
        """A trimmed history has moved a reply towards its start, and an anchor may fit several."""
        notes = self._notes.starting_with("turns:")
        places = defaultdict(list)
        for index, part in enumerate(self._view.turns if notes else ()):
            if part.role == "assistant":
                places[self._marks.anchor(self._view.message(part), index)].append(index)
        found = {}
        for note in sorted(notes, key=lambda note: -note["index"]):
            candidates = places[note["anchor"]]
            while candidates and candidates[-1] > note["index"] and not note["anchor"].startswith("id"):
                candidates.pop()
            if candidates:
                found[candidates.pop()] = note
        return found

    def keep(self, steps: Sequence[Step], reply: Message) -> None:
        """For a client that resends `reply`, its one view of these steps."""
        if len(steps) == 1 and not steps[0].results and not self._notes.starting_with("turns:"):
            return
        index = len(self._view.turns)
        anchor = self._marks.anchor(reply, index)
        *hidden, last = steps
        if not (hidden or last.results):
            self._notes.forget(f"turns:{anchor}:{index}")  # An earlier try may have said the same.
            return
        items = [*(item for step in hidden for item in (*step.said, *step.results)), *last.said]
        self._notes.set(
            f"turns:{anchor}:{index}", {"anchor": anchor, "index": index, "items": items, "owed": last.results}
        )

    def keep_for_provider(self, steps: Sequence[Step], shown: Json | None) -> None:
        """For a client that continues from the provider's history. `shown` is None if nothing was changed."""
        last = next((step for step in reversed(steps) if not step.own), None)
        if last is None or not self._tools.is_kept(self._view.body):
            return
        if shown is not None:
            after = {"last": last.shown.get("id"), "owed": last.results, "shown": shown}
            self._notes.set(f"after:{shown.get('id')}", after)
        if self._conversation and last.results:
            self._notes.set(f"owed:{self._conversation}", last.results)
        else:
            self._notes.forget(f"owed:{self._conversation}")
