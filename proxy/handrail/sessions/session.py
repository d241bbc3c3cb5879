"""A request's session and run. They are loaded from the store once, and saved once when the reply is made."""

import asyncio
import hashlib
import os
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass

from propcache import cached_property

from handrail import jsonio
from handrail.dialects.parts import Message
from handrail.dialects.view import View
from handrail.jsonio import Json, utf8
from handrail.sessions.keyring import Keyring
from handrail.sessions.links import ConversationHashes, Evidence
from handrail.sessions.notes import Notes
from handrail.sessions.sender import person_of, system_prompt_of
from handrail.sessions.state import State
from handrail.sessions.subagents import subagent_in, task_received, tasks_given
from handrail.store.base import (
    Charge,
    FamilyQuery,
    LinkQuery,
    SessionPosition,
    SessionQuery,
    SessionUpdate,
    Store,
    StoreDown,
)
from handrail.telemetry.record import Record


@dataclass(frozen=True)
class SessionConfig:
    store: Store
    keyring: Keyring
    ttl: float
    templates: str  # The policy's prompt templates, in lower case. What they read of a request tells senders apart.


class Session:
    """One request's view of its session. Every method that asks the store raises StoreDown if it cannot answer."""

    def __init__(
        self,
        sessions: SessionConfig,
        scope: str,
        name: str | None,
        view: View,
        headers: Mapping[str, str],
        record: Record,
    ) -> None:
        self.keyring = sessions.keyring
        self.store = sessions.store
        self.ttl = sessions.ttl
        self.scope = scope
        self.given_name = name
        self._view = view
        self._headers = headers
        self._templates = sessions.templates
        self._record = record
        self._account = ""
        self._hashes = ConversationHashes(view)
        self._new_id = os.urandom(16).hex()
        named = self._id_of(name or "")
        subagent, self._parent = map(self._id_of, subagent_in(headers, name))
        self.subagent = subagent  # Tells apart the agents of one session. It is empty for the main one.
        self._main: tuple[str, str] | None = None  # The session and run that a subagent's counts go to.
        self._namespace = f"{scope}:{named}:{subagent}".encode()
        self._position = SessionPosition(named or self._new_id, self._new_id, {}, {})
        self._found = False
        self._came_from = ""
        self.failure: StoreDown | None = None
        self._stored: Mapping[str, bytes] = {}
        self._sealed_notes: Mapping[str, bytes] = {}
        self._notes: Notes | None = None
        self._memo: dict[str, Json] | None = None
        self._lock = asyncio.Lock()
        self._unsaved: dict[str, bytes] = {}
        self._states: dict[str, State] = {}

    async def name(self) -> str:
        if not self.given_name:
            await self._load(None)
        return self.given_name or self._position.session

    def charge(self, charge: Charge) -> Awaitable[str]:
        """Adds to a count. Returns the limit that was in the way, `session` or `run`, or "" if there was none."""
        return self._load(charge)

    async def values(self) -> Mapping[str, bytes]:
        await self._load(None)
        return self._stored

    async def notes(self) -> Notes:
        await self._load(None)
        if self._notes is None:
            self._notes = Notes(self.keyring, self.scope, self._sealed_notes)
        return self._notes

    async def state(self, mode: str) -> State:
        notes = await self.notes()
        return self._states.get(mode) or self._states.setdefault(mode, State(notes, f"state:{mode}:"))

    async def memo(self) -> dict[str, Json]:
        """A few hashes that go with this reply to the run's next request. Edit it in place; it is not encrypted.

        Unlike a note, it is the same for a request and its retry, and apart for each branch.
        """
        await self._load(None)
        if self._memo is None:
            self._memo = jsonio.loads(utf8(self._position.memo)) if self._position.memo else {}
        return self._memo

    def tally(self, name: str) -> int:
        """The session's count, as of this request's last charge."""
        return self._position.session_tallies.get(name, 0)

    @property
    def account(self) -> str:
        """Whose rate limits and budgets the session spends. A new system prompt or a subagent refills none."""
        return self._account or self._position.session

    @property
    def family(self) -> str:
        """The session that takes this one's charges: its main agent's, or else its own."""
        return self._main[0] if self._main else self._position.session

    @property
    def is_subagent(self) -> bool:
        """Whether a model wrote its task. If the client names no session, that is known once it is loaded."""
        return bool(self.subagent or self._parent or self._main)

    @property
    def agent(self) -> str:
        """The owner of what agents that work side by side must not share, such as a shell."""
        return self._position.session + self.subagent

    @property
    def person(self) -> bytes:
        return person_of(self._view, self._headers, self._templates)

    @property
    def position(self) -> SessionPosition:
        return self._position._replace(memo=jsonio.dumps(self._memo).decode()) if self._memo else self._position

    def resume(self, position: SessionPosition) -> None:
        """Restores the position that an earlier try of this same request had."""
        self._position, self._memo = position, None
        self._record.session = position.session

    @property
    def can_be_continued(self) -> bool:
        """Whether a later request could be found to belong to this session."""
        return bool(self.given_name) or self._view.dialect.has_history

    def remember(self, values: Mapping[str, bytes]) -> None:
        self._unsaved.update(values)

    async def save(self, replies: Sequence[tuple[Message | None, Sequence[str]]] = ()) -> None:
        """Save new values and notes, and links to these replies and their names.

        A failure is logged: the reply is already made.
        """
        marks: list[bytes] = []
        for reply, _ in replies:
            own = self._hashes.marks_for(reply, self._sender_mark, named=bool(self.given_name)) if reply else ()
            marks += [self._namespace + mark for mark in own]
            marks += map(self._task_mark, tasks_given(reply) if reply and not self.given_name else ())
        marks += [self._mark_of(name) for _, names in replies for name in names]
        notes = self._notes.take_changes() if self._notes else {}
        if self.failure or not (marks or notes or self._unsaved):
            return
        links = [self.keyring.digest(mark) for mark in dict.fromkeys(marks)]
        values, self._unsaved = self._unsaved, {}
        try:
            await self._load(None)
            owner = self._position.run if self.given_name else self._position.session
            sender = "".join(self._senders[0]) if links else ""
            update = SessionUpdate(owner, links, values, notes, self._turn_id(), sender, self._account)
            await self.store.save_session(self.scope, self.position, update, self.ttl)
        except StoreDown as error:
            self._fail(error)

    async def _load(self, charge: Charge | None) -> str:
        if self._found and not (charge or self.failure):
            return ""
        async with self._lock:  # A stage in shadow runs beside the others.
            if self.failure:
                raise self.failure
            if self._found and not charge:
                return ""
            query = None if self._found else self._query()
            own = self._position
            charged = own._replace(session=self._main[0], run=self._main[1]) if self._main else own
            try:
                entry = await self.store.load_session(self.scope, charged, query, charge, self.ttl)
            except StoreDown as error:
                self._fail(error)
                raise
            self._position = entry.position._replace(session=own.session, run=own.run) if self._main else entry.position
            if query:
                self._main = entry.main
                self._found, self._stored, self._sealed_notes = True, entry.values, entry.notes
                self._record.session, self._account = entry.position.session, entry.account
                self._came_from = entry.followed and query.continuation and entry.followed + query.continuation
            return entry.exceeded

    def _query(self) -> SessionQuery:
        continues_run = self._view.continues_run
        if self.given_name and continues_run:
            run = self.keyring.digest(self._namespace + self._hashes.run_opening())
            self._position = self._position._replace(run=run)
        lookups, continuation = [], ""
        if followed := self._view.dialect.previous_reply_id(self._view.body):
            # The provider's history is this session's whatever comes next, so nothing forks.
            lookups = [LinkQuery(link, True) for link in self.keyring.digests(self._mark_of(followed))]
        elif continues_run or not self.given_name:
            for mark, evidence in self._hashes.lookups(self._sender_mark):
                links = self.keyring.digests(self._namespace + mark)
                for link, (person, prompt) in zip(links, self._senders, strict=True):
                    sender = person if evidence is Evidence.RANDOM_ID else person + prompt
                    lookups.append(LinkQuery(link, evidence is not Evidence.WEAK, sender, person))
            continuation = self.keyring.digest(self._hashes.continuation())[:16] if lookups else ""
        return SessionQuery(lookups, continuation, self._new_id, bool(self.given_name), continues_run, self._family())

    def _family(self) -> FamilyQuery:
        if self.given_name:
            has_tools = bool(self._view.body.get("tools"))
            return FamilyQuery(self._parent, bool(self.subagent), self._id_of(self.person.hex()), has_tools)
        task = task_received(self._view)
        return FamilyQuery(tasks=self.keyring.digests(self._task_mark(task)) if task else ())

    def _task_mark(self, task: str) -> bytes:
        """The mark by which a subagent that names no session finds its parent. Its system prompt is another."""
        person, _ = self._sender
        return self._namespace + b"subagent%d:%b%b" % (len(person), person, utf8(task))

    def _id_of(self, name: str) -> str:
        """The store's id for a name. It is not keyed, so that rotating the secret loses no session."""
        return name and hashlib.sha256(utf8(f"{self.scope}:{name}")).hexdigest()[:32]

    @cached_property
    def _sender(self) -> tuple[bytes, bytes]:
        """The person and the system prompt. Both are empty for a named session, which needs neither."""
        return (b"", b"") if self.given_name else (self.person, system_prompt_of(self._view))

    @cached_property
    def _sender_mark(self) -> bytes:
        person, prompt = self._sender
        return b"from%d:%b%b" % (len(person), person, prompt) if person or prompt else b""

    @cached_property
    def _senders(self) -> list[tuple[str, str]]:
        """The keyed hashes of the person and the system prompt, under each secret."""
        people, prompts = (self.keyring.digests(self._namespace + b"sender" + each) for each in self._sender)
        return [(person[:16], prompt[:16]) for person, prompt in zip(people, prompts, strict=True)]

    def _turn_id(self) -> str:
        """An id shared by a request and its retry. If both replies are continued, it was no retry, and they fork."""
        return self._came_from and self.keyring.digest(utf8(self._position.session + self._came_from))[:24]

    def _mark_of(self, reply_name: str) -> bytes:
        """The mark for a reply's name. It is the same in all the caller's sessions, as a fetch names none."""
        return utf8(f"{self.scope}:reply:{reply_name}")

    def _fail(self, error: StoreDown) -> None:
        if not self.failure:  # One wait for a dead store is enough for a request.
            self.failure = error
            self._record.store_failed(str(error))
