"""Enters each request's new messages in the ledger, with who wrote them.

It reads the history as the client sent it, so nothing that a stage adds, such as a summary or a recalled passage, is
ever entered. A note of the session says where the last request's history ended, and which calls await their results.
If the note is lost, messages are entered twice and such results count as untrusted.
"""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from itertools import dropwhile

from msgspec import Struct, convert, field, to_builtins

from handrail import jsonio
from handrail.api import Call, Part, StageCache, ToolCall, mapping, sequence
from handrail.jsonio import Json
from handrail.recent import RecentCache
from handrail.stages.provenance.ledger import Contents, Count, Ledger, Page
from handrail.stages.provenance.messages import SUMMARY, by_author, texts_of, texts_of_result
from handrail.stages.provenance.results import entry_for
from handrail.stages.provenance.sources import Entry, Source

_MOST_MARKS = 8
_MOST_FORKS = 64
_MOST_WAITING = 128
_LONGEST_WAITING_ARGUMENTS = 4096
_UNKNOWN_CALL = Entry("untrusted", "", "", None)
_UNSEEN_HISTORY = Entry("untrusted", "", SUMMARY, None, is_partial=True)


class _Note(Struct):
    family: str = ""  # Whose ledger it goes with. After a fork, that is no longer the session's.
    earlier: list[tuple[str, int]] = []
    slots: int = 0
    kept_at: float = field(default_factory=time.time)  # When the pages were last kept from expiring.
    marks: list[str] = []  # Hashes of the last message of each recent request,
    newest: str = ""  # and of all that followed the last one's last reply.
    waiting: dict[str, Entry] = {}  # What is known of the result of each call that was released, by its id.


class Memory:
    """One request's access to what its session has read."""

    def __init__(self, call: Call, stage: str, pages: RecentCache[Page]) -> None:
        self._call = call
        self._view = call.request.view
        self._session = call.request.session
        self._name = f"provenance:{stage}:{self._session.subagent}"
        self._ledger = Ledger(call, stage, pages)
        self._items = StageCache(call, stage)
        self._note = _Note()
        self._is_current = False
        self._lock = asyncio.Lock()  # Calls run side by side, and so does a stage in shadow.

    async def catch_up(self) -> None:
        async with self._lock:
            if not self._is_current:
                await self._enter_new_messages()
                await self._save()
                self._is_current = True

    async def has_read_strangers(self) -> bool:
        await self.catch_up()
        return (await self._ledger.counted()).strangers > 0

    async def contents(self) -> Contents:
        """The ledger, and the system prompt as it is now, which may have changed since it was entered."""
        sources, has_all = await self._ledger.read()
        prompt = [each._replace(author="unsure") for each in by_author(self._view.system) if each.author == "user"]
        return Contents([*sources, *map(Source, prompt)], has_all)

    async def tool_used(self, tool: ToolCall, result: str | None) -> None:
        await self.catch_up()
        entry, waiting = entry_for(tool), self._note.waiting
        async with self._lock:
            if result is not None or tool.hosted:
                await self._add([entry._replace(text=result or "", is_partial=tool.hosted)])
            else:
                is_long = len(entry.arguments or "") > _LONGEST_WAITING_ARGUMENTS
                waiting[_hash(tool.id)] = entry._replace(arguments=None) if is_long else entry
                if len(waiting) > _MOST_WAITING:
                    del waiting[next(iter(waiting))]
            await self._save()

    async def _enter_new_messages(self) -> None:
        stored = (await self._session.notes()).get(self._name)
        note = self._note = convert(stored, _Note) if stored else _Note()
        await self._follow_fork()
        pieces = list(dropwhile(lambda piece: piece.role == "system", self._view.pieces))
        reply = next((at for at in reversed(range(len(pieces))) if pieces[at].role == "assistant"), -1)
        marks = [self._mark(piece) for piece in pieces[max(reply, 0) :]]
        newest = _hash(marks)
        if newest == note.newest:  # A retry.
            return
        start = reply
        while start > 0 and self._mark(pieces[start - 1]) not in note.marks:
            start -= 1
        # A user's message is surely new if it follows a reply. A summary takes the place of the replies.
        is_appended = reply >= 0 or self._view.dialect.needs_providers_history(self._view.body)
        calls: dict[str, list[Entry]] = {}
        older = self._entries(pieces[max(start, 0) : reply + 1], calls)
        latest = self._entries(pieces[reply + 1 :], calls)
        if not stored or not is_appended:
            older[:0] = [entry for entry in by_author(self._view.system) if entry.text.strip()]
        if not stored and self._continues_unseen_history():
            older.append(_UNSEEN_HISTORY)
        older, latest = await self._attributed(older, False), await self._attributed(latest, is_appended)
        # Only the very last message may be a user's after all, from a client that sends no history.
        older = [entry for entry in older if entry.author != "unsure"]
        latest[:-1] = [entry for entry in latest[:-1] if entry.author != "unsure"]
        # A session that took over another's count, and none of its pages, reads the same results again.
        is_adopted = not stored and not self._session.is_subagent
        counted = (await self._ledger.counted()).strangers if is_adopted else 0
        await self._add([*older, *latest], min(counted, sum(entry.is_strangers for entry in older)))
        note.newest, note.marks = newest, [*note.marks, *marks[-1:]][-_MOST_MARKS:]
        if time.time() - note.kept_at > self._session.ttl / 2:
            await self._ledger.read()
            note.kept_at = time.time()

    async def _follow_fork(self) -> None:
        note, family = self._note, self._session.family
        if note.family != family:
            note.slots = (await self._ledger.counted()).slots
            note.earlier = [*note.earlier, (note.family, note.slots)][-_MOST_FORKS:] if note.family else []
            note.family = family
        self._ledger.earlier = note.earlier

    def _continues_unseen_history(self) -> bool:
        """Whether the provider has earlier turns. A `conversation` does not count, as each starts out with its id."""
        dialect, body = self._view.dialect, self._view.body
        is_compacted = any(map(dialect.history.is_compaction, self._view.pieces))
        return is_compacted or (dialect.needs_providers_history(body) and not dialect.conversation(body))

    def _entries(self, pieces: Sequence[Part], calls: dict[str, list[Entry]]) -> list[Entry]:
        """`calls` has those of the latest reply, by id. Some servers give all calls the same."""
        tools, entries = self._view.dialect.tools, []
        assert tools
        for piece in pieces:
            if piece.role == "assistant":
                items = sequence(piece.value) or [piece.value]
                calls.clear()
                for call in reversed(tools.calls_in(items)):
                    calls.setdefault(call.id, []).append(entry_for(ToolCall(self._call, *call[:3])))
                for name, *aliases in (names for item in items for names in tools.hosted_calls(item)):
                    hosted = ToolCall(self._call, "", name, "", list(filter(None, aliases)), hosted=True)
                    entries.append(entry_for(hosted)._replace(is_partial=True))
            elif piece.role == "tool":
                for id, content in tools.results_in(piece.value):
                    waiting = self._note.waiting.pop(_hash(id), _UNKNOWN_CALL)
                    entry = calls[id].pop() if calls.get(id) else waiting
                    entries += (entry._replace(text=text) for text in texts_of_result(content))
            elif piece.role in ("user", "system"):
                entries += self._said(piece)
        return entries

    def _said(self, piece: Part) -> list[Entry]:
        message = mapping(piece.value)
        texts = texts_of(message.get("content") if message else piece.value)
        if message.get("role", "user") not in ("user", "system", "developer"):  # Such as Llama's for a tool.
            return [_UNKNOWN_CALL._replace(text=text) for text in texts]
        entries = [entry for text in texts for entry in by_author(text) if entry.text.strip()]
        is_a_models = self._session.is_subagent and piece.role == "user"
        return [entry for entry in entries if not (is_a_models and entry.author == "user")]

    async def _attributed(self, entries: list[Entry], is_appended: bool) -> list[Entry]:
        """The entries, in which a text is the user's only if no summary of a stranger's text could be in its place."""
        if all(entry.author != "user" and entry.tool != SUMMARY for entry in entries):
            return entries
        count = await self._ledger.counted()
        if count.slots:  # What a summary stands for is in the ledger.
            entries = [entry for entry in entries if entry.tool != SUMMARY]
        keys = {
            each.text: self._items.key(self._session.person, each.text) for each in entries if each.author == "user"
        }
        if is_appended or not self._may_have_read(count):
            await self._items.put(dict.fromkeys(keys.values(), b"said"))
            return entries
        said = await self._items.get(list(keys.values()))
        return [
            entry._replace(author="unsure") if entry.author == "user" and keys[entry.text] not in said else entry
            for entry in entries
        ]

    def _may_have_read(self, count: Count) -> bool:
        # A client may ask a model about a page that it has fetched, before it sends the result.
        return count.strangers > 0 or any(entry.is_strangers for entry in self._note.waiting.values())

    async def _add(self, entries: Sequence[Entry], repeats: int = 0) -> None:
        self._note.slots = (await self._ledger.add(entries, self._note.slots, repeats)).slots

    async def _save(self) -> None:
        (await self._session.notes()).set(self._name, to_builtins(self._note))

    def _mark(self, piece: Part) -> str:
        """A hash that ignores what clients change when they resend a message, such as the marks for caching."""
        message = self._view.message(piece)
        calls = [call.id + call.name for call in message.tool_calls]
        return _hash([message.role, message.text or piece.value, calls, message.answers])


def _hash(value: Json) -> str:
    return hashlib.sha256(jsonio.dumps(value)).hexdigest()[:24]
