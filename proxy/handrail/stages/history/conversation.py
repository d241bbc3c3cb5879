"""Where a conversation can be cut, and what stays when it is.

A cut is the index of the first message that is kept in full. All that follows from a cut depends only on the
messages up to it, so the same bytes go upstream on every turn until the next.
"""

import hashlib
import marshal
from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from propcache import cached_property

from handrail import jsonio
from handrail.api import Call, Message, Origin, tokens, without_arguments
from handrail.fingerprint import fingerprint
from handrail.recent import RecentCache
from handrail.stages.history.trigger import Size

_REMOVED = "(Earlier messages were removed to save space.)"
_NOTED = "Understood."
_MAX_OPENING_MESSAGES = 3  # How many messages can come before the user's first.

_sizes: RecentCache[int] = RecentCache(100_000)


class Conversation:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.messages = messages = call.messages
        self._history = call.view.dialect.history
        safe_cuts = _safe_cuts(messages)
        asked = next((at for at, each in enumerate(messages[:_MAX_OPENING_MESSAGES]) if each.role == "user"), -1)
        is_compaction = self._history.is_compaction
        compacted = (at for at, each in enumerate(messages) if each.origin and is_compaction(each.origin[0]))
        compaction = max(compacted, default=None)
        after_opening = (at for at in safe_cuts if at > asked and messages[at].role == "assistant")
        after_compaction = (at for at in safe_cuts if compaction is not None and at > compaction)
        # The opening always stays: the first task, or what the provider has put in its place.
        self.start = next(after_opening if compaction is None else after_compaction, len(messages))
        self.cuts = [at for at in safe_cuts if at > self.start]

    def cut_at_most(self, index: int) -> int:
        """The last cut at or before `index`. If there is none, `start`, which cuts nothing."""
        found = bisect_right(self.cuts, index)
        return self.cuts[found - 1] if found else self.start

    def size(self, start: int = 0, end: int | None = None) -> Size:
        end = len(self.messages) if end is None else end
        return Size(self._running_tokens[end] - self._running_tokens[start], end - start)

    @cached_property
    def setup(self) -> Size:
        """The size of the system prompt, the tools and the rest of the body."""
        body = self.call.view.body
        rest = {key: body[key] for key in body if key not in (self._history.field, self._history.system_field)}
        return Size(size_of(self.call.system) + size_of(jsonio.dumps(rest).decode()))

    @cached_property
    def _running_tokens(self) -> list[int]:
        def size(message: Message) -> int:
            calls = sum(size_of(f"{each.name} {each.arguments}") for each in message.tool_calls)
            given = [message.origin.piece] if message.origin and message.role != "assistant" else []
            media = tokens.PER_ATTACHMENT * len(self.call.view.media(given, ""))
            return size_of(message.text) + calls + media + tokens.PER_MESSAGE * (1 + len(message.tool_calls))

        return [0, *accumulate(map(size, self.messages))]

    def digests(self) -> list[bytes]:
        """For each index, a hash of all that comes before it. Ids do not count, nor does the clearing of results."""
        running, digests = hashlib.sha256(), []
        for message in (self.call.view.uncleared or self.call.view).messages:
            digests.append(running.digest())
            running.update(marshal.dumps((message.role, message.text, [each[1:] for each in message.tool_calls]), 2))
        return digests

    def run_opening(self, at_most: int) -> int | None:
        """The first of the user's messages that began the run in which this index lies."""
        opening = None
        for at in range(at_most, -1, -1):
            role = self.messages[at].role
            if role == "assistant" and opening is not None:
                break
            if role in ("user", "tool"):  # Words that follow a tool's result begin no run.
                opening = at if role == "user" else None
        return opening

    def cut(self, cut: int, made_at: int, replacement: str | None = None, *, replacement_at: int = 0) -> Call:
        """The call without what lies between the opening and `cut`. `made_at` is how long the conversation was then.

        `replacement` stands for what is gone, or before the message at `replacement_at`, if that is later.
        """
        kept = self._without_thinking(cut, max(made_at, replacement_at))
        rest, following = deque(kept[cut:]), cut
        for at in reversed(self._pinned(cut)):
            if at + 1 < following and self.messages[at].role == rest[0].role == "user":
                rest.appendleft(Message("assistant", _REMOVED))
            rest.appendleft(self.messages[at])
            following = at
        after = list(rest)
        if replacement is not None and replacement_at > cut:
            at = replacement_at - len(self.messages)
            after, replacement = _joined(after[:at], replacement, after[at:]), None
        messages = _joined(self.messages[: self.start], replacement, after)
        return self._call_with(self._around_system(messages) if self._history.system_follows_user else messages)

    def _around_system(self, messages: Sequence[Message]) -> list[Message]:
        """The messages, with a user's turn before each system message and an assistant's after it."""
        neighbours = set(pairwise(map(id, self.messages)))
        placed = list(messages[:1])
        for before, message in pairwise(messages):
            if (id(before), id(message)) not in neighbours:
                if before.role == "system" and message.role != "assistant":
                    placed.append(Message("assistant", _NOTED))
                if message.role == "system" and before.role not in ("user", "tool"):
                    placed.append(Message("user", _REMOVED))
            placed.append(message)
        return placed

    def _without_thinking(self, start: int, end: int) -> list[Message]:
        """The messages, with no thinking from `start` to `end`. Anthropic refuses it after a changed history."""
        changed = list(self.messages)
        for at, message in enumerate(self.messages[start:end], start):
            if message.role == "assistant" and message.origin:
                piece, text = message.origin
                changed[at] = replace(
                    message, origin=Origin(piece._replace(value=self._history.without_signed_reasoning(piece)), text)
                )
        return changed

    def cleared(self, results: Sequence[int], made_at: int, placeholder: str, *, arguments_too: bool) -> Call:
        messages = self._without_thinking(0 if arguments_too else results[0], made_at)
        for at in results:
            messages[at] = messages[at].with_text(placeholder)
        if arguments_too:
            self._clear_arguments(messages, results)
        call, view = self._call_with(messages), self.call.view
        if len(call.messages) == len(messages):  # One that held only thinking is gone.
            call.view.uncleared = view.uncleared or view
        return call

    def _clear_arguments(self, messages: list[Message], results: Sequence[int]) -> None:
        """Empties the calls that these results answer. Ids can repeat, so each reply has only its own results."""
        answered: set[str] = set()
        cleared = set(results)
        for at in range(results[-1], -1, -1):
            message = messages[at]
            answered.update(message.answers if at in cleared else ())
            if message.role == "assistant" and message.origin:
                piece = without_arguments(self.call.view, message.origin.piece, lambda call: call.id in answered)
                messages[at] = replace(message, origin=message.origin._replace(piece=piece))
                answered.clear()

    def _call_with(self, messages: Sequence[Message]) -> Call:
        return self.call._replace(view=self.call.view.with_messages(messages, synthetic=True), raw=None)

    def _pinned(self, cut: int) -> list[int]:
        """The messages that survive a cut: system ones, and the task and the user's last words in the cut's run."""
        roles = [message.role for message in self.messages[:cut]]
        pinned = {at for at in range(self.start, cut) if roles[at] in ("system", "other")}
        opening = self.run_opening(cut)
        asked = [at for at in range(cut if opening is None else opening, cut) if roles[at] == "user"]
        answered = next((at for at in range(asked[0], cut) if roles[at] == "assistant"), cut) if asked else 0
        pinned.update(at for at in asked if at >= self.start and (at < answered or at == asked[-1]))
        return sorted(pinned)


def size_of(text: str) -> int:
    key = fingerprint(jsonio.utf8(text))
    if (size := _sizes.get(key)) is None:
        _sizes.set(key, size := tokens.estimate(text))
    return size


def _safe_cuts(messages: Sequence[Message]) -> list[int]:
    """The indexes before which no tool call is waiting for its result."""
    called_at: dict[str, int] = {}
    reaches = list(range(len(messages)))  # The earliest message that each one cannot be parted from.
    last_reply = 0
    for at, message in enumerate(messages):
        if message.role == "assistant":
            last_reply = at
            called_at |= dict.fromkeys((each.id for each in message.tool_calls), at)
        elif message.role == "tool":
            reaches[at] = min((called_at.get(id, last_reply) for id in message.answers), default=last_reply)
    earliest = list(accumulate(reversed(reaches), min))[::-1]
    return [at for at, reach in enumerate(earliest) if reach == at and messages[at].role != "tool"]


def _joined(before: Sequence[Message], words: str | None, after: Sequence[Message]) -> list[Message]:
    """The messages with `words` between them, never making two user messages in a row, which some templates refuse."""
    user_before = bool(before) and before[-1].role == "user"
    user_after = next((each.role for each in after if each.role not in ("system", "other")), None) == "user"
    if user_before and user_after:
        return [*before, Message("assistant", words or _REMOVED), *after]
    if words is None:
        return [*before, *after]
    lead, follow = [Message("assistant", _REMOVED)] * user_before, [Message("assistant", _NOTED)] * user_after
    return [*before, *lead, Message("user", words), *follow, *after]
