"""Keeps the turns that a client never saw, and puts them back into its later requests.

The session's notes hold them:

- `turns:…`: what really happened in a reply, to stand in its place in a history that the client resends.
- `after:ID`: where a provider's own history stands after the reply that the client knows as ID.
- `owed:NAME`: the results that a provider's conversation is still waiting for.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, takewhile

from propcache import cached_property

from handrail.api.call import Call
from handrail.dialects.parts import Message, mapping, sequence, string
from handrail.dialects.tools import Tools
from handrail.engine.turn_steps import TurnStep
from handrail.jsonio import Json, Path
from handrail.sessions.links import ConversationHashes
from handrail.sessions.notes import Notes
from handrail.sessions.sender import system_prompt_of


class HiddenTurns:
    def __init__(self, call: Call, tools: Tools, notes: Notes) -> None:
        self._view = call.view
        self._tools = tools
        self._notes = notes
        self._is_named = bool(call.request.session.given_name)
        self._subagent = call.request.session.subagent
        self._marks = ConversationHashes(call.view)
        self._conversation = call.view.dialect.conversation(call.view.body)
        self._previous = string(call.view.body.get("previous_response_id"))

    @staticmethod
    def are_in(notes: Notes) -> bool:
        return any(map(notes.starting_with, ("turns:", "after:", "owed:")))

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
        """The stored turns, by the index of the reply that each replaces. Trimming moves a reply up."""
        notes = self._notes.starting_with("turns:")
        places = defaultdict(list)
        for index, part in enumerate(self._view.turns if notes else ()):
            if part.role == "assistant":
                places[self._marks.anchor(self._view.message(part), index)].append(index)
        found = {}
        asked = self._marks.user_hashes_before(chain.from_iterable(places.values())) if self._is_named else {}
        # A note for the very place and task comes before one that would have moved there.
        for note in sorted(
            notes, key=lambda note: ("asked" in note and asked.get(note["index"]) != note["asked"], -note["index"])
        ):
            candidates = places[note["anchor"]]
            at = len(candidates) if note["anchor"].startswith("id") else bisect_right(candidates, note["index"])
            if at and self._is_this_branch(note, candidates[at - 1], asked):
                found[candidates.pop(at - 1)] = note
        return found

    def _is_this_branch(self, note: Json, index: int, asked: Mapping[int, str]) -> bool:
        """Whether a stored turn is this subagent's. Several can share a session, and say the same words."""
        if "asked" not in note:
            return True
        if note.get("subagent", "") not in ("", self._subagent):  # It may have a copy of the main agent's history.
            return False
        is_trimmed = index < note["index"] and self._marks.hash_before(index) == note["before"]
        return bool(note["prompt"] == self._prompt and (asked.get(index) == note["asked"] or is_trimmed))

    @cached_property
    def _prompt(self) -> str:
        return system_prompt_of(self._view).hex()[:16]

    def keep(self, steps: Sequence[TurnStep], reply: Message) -> None:
        """Stores the steps for a client that will resend `reply`, which is all that it saw of them."""
        *hidden, last = steps
        is_as_shown = not (hidden or last.results or last.has_notices)
        if is_as_shown and not self._notes.starting_with("turns:"):
            return
        index = len(self._view.turns)
        anchor = self._marks.anchor(reply, index)
        branch = {}
        if self._is_named and not anchor.startswith("id"):
            asked = self._marks.user_hashes_before([index])[index]
            branch = {"prompt": self._prompt, "asked": asked, "before": self._marks.hash_before(index)}
            branch |= {"subagent": self._subagent} if self._subagent else {}
        name = ":".join(["turns", anchor, str(index), *branch.values()])
        if is_as_shown:
            self._notes.forget(name)  # An earlier try may have said the same.
            return
        items = [*(item for step in hidden for item in (*step.said, *step.results)), *last.said]
        self._notes.set(name, {"anchor": anchor, "index": index, "items": items, "owed": last.results, **branch})

    def keep_for_provider(self, steps: Sequence[TurnStep], shown: Json | None) -> None:
        """Stores what a client that goes on from the provider's history needs. `shown` is None if unchanged."""
        last = next((step for step in reversed(steps) if not step.own), None)
        if last is None or not self._tools.is_stored(self._view.body):
            return
        if shown is not None:
            after = {"last": last.shown.get("id"), "owed": last.results, "shown": shown}
            self._notes.set(f"after:{shown.get('id')}", after)
        if self._conversation and last.results:
            self._notes.set(f"owed:{self._conversation}", last.results)
        else:
            self._notes.forget(f"owed:{self._conversation}")
