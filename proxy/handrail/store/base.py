"""The store's interface: one step as a request comes in, and one as its reply goes out.

Each step is atomic and takes one round trip. Keys and fields arrive hashed and values encrypted, so a
store never sees a user's text. A `scope` keeps one caller's state apart from every other's.

What belongs to no session, such as approvals, is kept in plain hashes and lists. What can be worked out
again, such as a summary, is kept in items.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from handrail.errors import Unavailable

MAX_SESSION_VALUES = 5000
MAX_FIELDS = 1000
MAX_LIST_ITEMS = 200
SLICES = 60
# A reservation that is still unsettled after this long is taken to be spent: its replica has probably died.
RESERVATION_SECONDS = 1800


class StoreDown(Unavailable):
    pass


class SessionPosition(NamedTuple):
    """A request's session and run. The `tallies` are the counts known there; a fork starts from them."""

    session: str
    run: str
    session_tallies: Mapping[str, int]
    run_tallies: Mapping[str, int]
    memo: str = ""  # Handed from each reply of a run to the request that follows it.


class LinkQuery(NamedTuple):
    link: str
    sure: bool  # An unsure lookup passes on the counts, but never the session itself.
    sender: str = ""  # How the link's `sender` must begin. Otherwise the link is another's, and counts as unsure.
    person: str = ""  # If it begins with this all the same, the new session shares the old one's `account`.


class FamilyQuery(NamedTuple):
    """How to find the main agent whose counts a subagent shares.

    A named main agent leaves its position in a record. A subagent's session gets a copy of its parent's record on its
    first request, and keeps it. So every record leads straight to a main agent, at any depth, and there are no cycles.
    """

    parent: str = ""  # The session that the request names as its parent.
    is_inside: bool = False  # It is a subagent, but has the main agent's session.
    person: str = ""  # A hash. A subagent does not join a main agent that is for someone else.
    has_tools: bool = False  # A request without tools, as for a title, does not replace the run of one that had them.
    tasks: Sequence[str] = ()  # Links to a reply that gave this new, unnamed session its task.


class SessionQuery(NamedTuple):
    """How to find a request's position from the links that earlier replies left.

    The first lookup that finds a link decides. If several conversations left it, or the lookup is unsure, the
    request gets the `fresh` id. Otherwise the first `continuation` to follow the link inherits its session,
    and each different one forks, with a copy of the notes. An empty one always inherits.

    The counts come from the first link that has not been followed as often as it was left. A loop whose
    trimmed history looks like its own start would otherwise go back to the counts that it had then.
    """

    lookups: Sequence[LinkQuery]
    continuation: str
    fresh: str
    named: bool  # The client named its session, so links only tell which run this is.
    continues_run: bool
    family: FamilyQuery = FamilyQuery()


class Charge(NamedTuple):
    """Add `amount` to a session's and a run's count, unless that would take either past its limit."""

    name: str
    amount: int = 1
    per_session: int | None = None
    per_run: int | None = None


class LoadedSession(NamedTuple):
    position: SessionPosition
    exceeded: str  # "session", "run", or empty if the charge was taken.
    values: Mapping[str, bytes]  # The session's sealed values, after a query,
    notes: Mapping[str, bytes]  # and its sealed notes.
    followed: str = ""  # The id of the turn that the query led to.
    account: str = ""  # The earlier session whose rate limits and budgets this one goes on spending.
    main: tuple[str, str] | None = None  # For a subagent, after a query: the session and run that take its charges.


class SessionUpdate(NamedTuple):
    """What a reply saves to its session."""

    owner: str  # Links of two owners are ambiguous.
    links: Sequence[str]
    values: Mapping[str, bytes] = {}  # A full session takes no new one, but those that it has can be replaced.
    notes: Mapping[str, bytes] = {}  # An empty one is deleted.
    turn: str = ""  # Replies that give one id are one turn, which only one continuation inherits. Default: a new id.
    sender: str = ""  # A hash of the person, then one of the system prompt. If it is empty, any lookup fits.
    account: str = ""


class Quota(NamedTuple):
    """A sliding window. Its charges are summed in SLICES, each of which lapses a window after its last charge."""

    key: str
    window: float


class Draw(NamedTuple):
    """Takes `most` from one of a quota's meters, or else all that is left, if that is at least `least`."""

    limit: int | None
    least: int
    most: int
    ample: int = 0  # With less than this left, it takes all that is left.
    settled: int = 0  # In a correction: how much of an earlier draw is no longer a reservation.


class Spent(NamedTuple):
    slice: int
    amounts: Sequence[int]
    short: int = -1  # The first meter that had too little. Nothing was then taken from any.
    left: int = 0  # On that meter. It is below zero if the meter is overdrawn.
    wait: float = 0  # Until all have enough.
    reserved: Sequence[int] = ()  # On each meter, what earlier draws have taken and not yet settled.
    is_last: Sequence[int] = ()  # For each meter, whether the draw took all that was left.


class Store(Protocol):
    async def load_session(
        self, scope: str, position: SessionPosition, query: SessionQuery | None, charge: Charge | None, ttl: float
    ) -> LoadedSession:
        """Move from `position` to wherever `query` leads, then take `charge` there, or at its main agent."""

    async def save_session(self, scope: str, position: SessionPosition, update: SessionUpdate, ttl: float) -> None:
        """Point the links at `position`, and add to its session's values and notes."""

    async def spend(self, scope: str, quota: Quota, draws: Sequence[Draw], correcting: int | None = None) -> Spent:
        """Take `draws` from a quota. With `correcting`, add each `most`, of either sign, to that slice unchecked."""

    async def fetch(self, scope: str, keys: Sequence[str], keep_for: float) -> Sequence[bytes]:
        """Each item, or empty bytes if it is absent. Those found last at least `keep_for` from now."""

    async def put(self, scope: str, items: Mapping[str, bytes], ttl: float) -> None: ...

    async def erase(self, scope: str, sessions: Sequence[str], items: Sequence[str]) -> None:
        """Delete these sessions' values and notes, and these items. Counts stay, as they hold no text."""

    async def fields(self, key: str) -> Mapping[str, bytes]: ...

    async def swap(self, key: str, field: str, old: bytes, new: bytes, ttl: float) -> bool:
        """Set a field if it holds `old` and the hash has room. Empty means absent. The hash lasts at least `ttl`."""

    async def drop(self, key: str, field: str) -> None: ...

    async def push(self, key: str, items: Sequence[bytes], ttl: float) -> None: ...

    async def latest(self, key: str) -> Sequence[bytes]:
        """The last items that were pushed, newest first."""

    async def ping(self) -> None: ...

    async def close(self) -> None: ...
