"""The hashes (marks) by which a conversation is recognised when its client names no session.

Each reply leaves links: hashes of the conversation's end, from the most telling to the least. The next
request is looked up by the same hashes, so it is found however much of its history was trimmed.
"""

import hashlib
import re
from collections.abc import Iterable
from enum import IntEnum

from handrail import jsonio
from handrail.dialects.parts import Message
from handrail.dialects.view import View

_WINDOW = 4
_MAX_CALLS = 16
_DISTINCTIVE_LENGTH = 200
_ID_PREFIX = re.compile(r".*[_:.]")

Mark = bytes


class Evidence(IntEnum):
    """What a mark says about whose conversation this is."""

    WEAK = 0  # Too little to hand a session over.
    WORDS = 1  # Anyone can say the same, so the person and the system prompt must be the same too.
    RANDOM_ID = 2  # No other conversation has it, so the system prompt may have been rewritten.


class ConversationHashes:
    def __init__(self, view: View) -> None:
        self._view = view
        self._hashes: dict[int, bytes] = {}

    def marks_for(self, reply: Message, sender: bytes, *, named: bool) -> list[Mark]:
        """The marks to store for a reply. One includes `sender`, to tell apart conversations that read alike."""
        end = len(self._view.turns)
        tail = [*self._window(end, _WINDOW - 1), _fingerprint(reply)]
        marks = [self._whole(end + 1, tail), self._asked(end)]
        if named and reply.tool_calls:  # The provider may keep the history, so that only results come back.
            marks.append(b"result" + jsonio.utf8(reply.tool_calls[0].id))
        if random_ids := _random_ids(reply):
            return [*random_ids, *marks]  # No window says more than these do.
        windows = [b"tail" + b"".join(tail[-size:]) for size in range(1, len(tail) + 1)]
        with_task = [self._with_task(tail[-size:]) for size in (2, 1) if end > 1]
        return [*marks, *windows, *with_task, sender + marks[0]]

    def lookups(self, sender: bytes) -> list[tuple[Mark, Evidence]]:
        """Marks to look for, the most telling first."""
        end = self._view.answered
        if not end:
            results = (id for part in self._view.turns[:_MAX_CALLS] for id in self._view.message(part).answers)
            marks = [b"result" + jsonio.utf8(id) for id in results] if self._view.continues_run else []
            return [(mark, Evidence.WORDS) for mark in marks]
        reply = self._message(end - 1)
        tail = self._window(end, _WINDOW)
        distinctive = len(reply.text) >= _DISTINCTIVE_LENGTH
        ids, whole = _random_ids(reply)[:1], self._whole(end, tail)
        lookups = [(sender + whole, True)] if sender and not ids else []
        lookups.append((whole, True))
        if end > 1:
            lookups.append((b"tail" + b"".join(tail), True))
            lookups.append((self._with_task(tail[1:][-2:]), end > 2 or distinctive))
        # Many conversations end in "yes" and "Done." Older messages that did not match speak against it, unless that
        # is one summary. The counts and marks are taken over all the same, so that no guard forgets.
        if end > 3:
            lookups.append((b"tail" + b"".join(tail[-3:]), end == 4 or distinctive))
        if end > 2:
            lookups.append((b"tail" + b"".join(tail[-2:]), end == 3 or distinctive))
        if end <= 2 or distinctive:
            lookups.append((b"tail" + tail[-1], distinctive))
        lookups.append((self._asked(end - 1), False))  # The client rewrote the reply.
        if end > 1 and self._view.turns[end - 1] is self._view.turns[-1]:
            lookups += self._before_prefill(end - 1)
        by_words = [(mark, Evidence.WORDS if is_enough else Evidence.WEAK) for mark, is_enough in lookups]
        return [*((mark, Evidence.RANDOM_ID) for mark in ids), *by_words]

    def user_hashes_before(self, indexes: Iterable[int]) -> dict[int, str]:
        """For each index, a hash of all that the user has said before it."""
        running, done, digests = hashlib.sha256(), 0, {}
        for index in sorted(indexes):
            for at in range(done, index):
                running.update(self._hash_at(at) if self._view.turns[at].role == "user" else b"")
            digests[index], done = running.hexdigest()[:16], index
        return digests

    def hash_before(self, index: int) -> str:
        """A hash of the few messages before `index`."""
        return hashlib.sha256(b"".join(self._window(index, _WINDOW - 1))).hexdigest()[:16]

    def anchor(self, reply: Message, index: int) -> str:
        """A hash that identifies the reply at `index`, and still does once the history is trimmed."""
        if random_ids := _random_ids(reply):
            return "id" + hashlib.sha256(b"".join(random_ids)).hexdigest()[:32]
        return hashlib.sha256(b"".join(self._window(index, 1)) + _fingerprint(reply)).hexdigest()[:32]

    def continuation(self) -> Mark:
        end = len(self._view.turns)
        since_the_reply = self._window(end, end - self._view.answered + 1)
        return b"next" + b"".join(since_the_reply) + jsonio.utf8(self._view.user)

    def run_opening(self) -> Mark:
        """A mark for the user's message that began the run, for a run whose earlier calls we never saw."""
        turns = self._view.turns
        asked = next((index for index in reversed(range(len(turns))) if turns[index].role == "user"), None)
        return b"run" if asked is None else b"run%d" % asked + self._hash_at(asked)

    def _before_prefill(self, end: int) -> list[tuple[Mark, bool]]:
        """The lookup for the reply before this one. A last assistant message may be the client's own prefill."""
        while end and self._view.turns[end - 1].role != "assistant":
            end -= 1
        return [(self._whole(end, self._window(end, _WINDOW)), False)] if end else []

    def _whole(self, length: int, tail: list[bytes]) -> Mark:
        return b"whole%d" % length + self._opening() + b"".join(tail)

    def _asked(self, end: int) -> Mark:
        return b"asked%d" % end + self._opening() + b"".join(self._window(end, _WINDOW - 1))

    def _with_task(self, tail: list[bytes]) -> Mark:
        return b"task" + self._opening() + b"".join(tail)

    def _opening(self) -> bytes:
        return self._hash_at(0) if self._view.turns else b""

    def _window(self, end: int, size: int) -> list[bytes]:
        return [self._hash_at(index) for index in range(max(0, end - size), end)]

    def _message(self, index: int) -> Message:
        return self._view.message(self._view.turns[index])

    def _hash_at(self, index: int) -> bytes:
        if index not in self._hashes:
            self._hashes[index] = _fingerprint(self._message(index))
        return self._hashes[index]


def _fingerprint(message: Message) -> bytes:
    """A hash of a message that ignores what clients change when they resend it: spacing, and arguments' spelling."""
    calls = [[call.id, call.name, jsonio.parse_leniently(call.arguments)] for call in message.tool_calls]
    head = jsonio.dumps([message.role, calls, list(message.answers)])
    return hashlib.sha256(head + jsonio.utf8(message.text.strip())).digest()


def _random_ids(reply: Message) -> list[Mark]:
    return [b"id" + jsonio.utf8(call.id) for call in reply.tool_calls[:_MAX_CALLS] if is_random_id(call.id)]


def is_random_id(id: str) -> bool:
    """Whether a tool call's id looks random. Some servers only number their calls: `call_0`, `functions.search:1`."""
    unique = _ID_PREFIX.sub("", id[:256], count=1)
    return len(unique) >= 16 and len(set(unique)) >= 8 and re.search(r"\d\D|[a-z][A-Z]", unique) is not None
