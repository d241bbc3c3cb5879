"""What goes into the database, and what is asked of it."""

from datetime import UTC, date, datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from handrail.errors import Unavailable

Grouping = Literal["team", "key", "user", "model", "day"]
USUAL_KEEP = 30 * 86400


class DatabaseDown(Unavailable):
    """The message names the cause, and is safe to show."""


class Refused(DatabaseDown):
    """The database will never take this step, so it is not tried again."""


class Kind(NamedTuple):
    """All that a request can be searched by and that many requests share."""

    key: str
    team: str
    model: str
    status: int
    decisions: tuple[tuple[str, str], ...]  # Each stage and action.


class RequestEntry(Struct, gc=False):
    id: bytes  # It begins with the time.
    kind: Kind
    user: str
    session: str
    session_name: str
    fields: bytes  # JSON.


class Holding(NamedTuple):
    """Something in the store that a user's request left there."""

    user: str
    scope: str
    kind: Literal["session", "item"]
    id: str


Owner = tuple[date, str, str, str]  # A day, a team, a key, and a model or a user.
Sums = list[int]  # Requests, input tokens, output tokens and cost.


class Batch(Struct):
    """What one transaction writes."""

    requests: list[RequestEntry] = []
    by_model: dict[Owner, Sums] = {}
    by_user: dict[Owner, Sums] = {}
    holdings: dict[Holding, float] = {}  # How long each lasts after its last use, in seconds.
    number: int = 0  # Among its writer's, so that a batch whose commit was not confirmed is not counted twice.

    def __bool__(self) -> bool:
        return bool(self.requests or self.by_model or self.holdings)


class Search(Struct, kw_only=True):
    key: str | None = None
    team: str | None = None
    model: str | None = None
    stage: str | None = None
    action: str | None = None
    statuses: range | None = None
    user: str | None = None
    session: str | None = None
    first: bytes = b""  # The lowest id.
    before: bytes = b"\xff"
    limit: int = 50


class SpendQuery(Struct, kw_only=True):
    by: Grouping
    first: date = date.min
    last: date = date.max
    team: str | None = None
    key: str | None = None


def day_of(time: float) -> date:
    return datetime.fromtimestamp(time, UTC).date()
