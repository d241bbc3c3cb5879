"""One tool call on its way through the stages, and what can become of it."""

import fnmatch
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from propcache import cached_property

from handrail import jsonio
from handrail.jsonio import Json
from handrail.pipeline.call import Call
from handrail.pipeline.request import Offer
from handrail.pipeline.verdicts import Deny, End, Skip
from handrail.store.base import StoreDown

NOT_RUN = "The call was not run."


class Unreadable(Exception):
    """A stage needed arguments that cannot be read. The message completes "its arguments …"."""


@dataclass(frozen=True)
class ToolCall:
    call: Call
    id: str
    name: str
    arguments: str  # As the client would get them, with real values.
    aliases: Sequence[str] = ()
    hosted: bool = False  # Not a call, but a tool in the request that the provider would run.
    cut_off: bool = False
    said: str = ""  # What the model wrote beside the call.
    place: str = ""  # Tells it from the request's other calls, and from itself before an edit.
    offer: Offer | None = None  # If it is one of ours. `name` is then its own, and an alias the model's.
    edited: bool = False  # By a person.
    approved_by: frozenset[str] = frozenset()
    refunds: list[Callable[[], Awaitable[object]]] = field(default_factory=list)

    @cached_property
    def args(self) -> Mapping[str, Json]:
        """Raises Unreadable, which skips the call."""
        if self.hosted or self.cut_off:
            raise Unreadable("are at the provider" if self.hosted else "were cut off")
        return read_arguments(self.arguments)

    def matches(self, globs: Sequence[str]) -> bool:
        return named_by(globs, (self.name, *self.aliases))

    def with_args(self, args: Mapping[str, Json]) -> "ToolCall":
        return replace(self, arguments=jsonio.dumps(args).decode())

    def unless_used(self, refund: Callable[[], Awaitable[object]]) -> None:
        """`refund` is called if the call is neither released nor run after all."""
        self.refunds.append(refund)

    async def refund(self) -> None:
        while self.refunds:
            with suppress(StoreDown):
                await self.refunds.pop()()


class Release(NamedTuple):
    """The call goes on, and in the end to the client."""

    tool: ToolCall


class Result(NamedTuple):
    """The client never sees the call. The model gets this as its result, and is asked again."""

    text: str
    failed: bool = False
    ran: bool = False  # The tool really ran, here,
    edited_arguments: str = ""  # and with these, if a person changed them.


class Stop(NamedTuple):
    """The reply ends with this message, and none of its calls is released."""

    message: str


class Edited(NamedTuple):
    """A person changed the call, so it must be judged again."""

    tool: ToolCall


Judged = Release | Result | Stop | Edited
ToolOutcome = Judged | Skip | End | Deny
ToolHandler = Callable[[ToolCall], Awaitable[Judged]]


def skipped(reason: str) -> Result:
    return Result(f"{NOT_RUN} {reason}", failed=True)


def read_arguments(text: str) -> dict[str, Json]:
    try:
        args = jsonio.loads(jsonio.utf8(text.strip() or "{}", "backslashreplace"), strict=True)
    except ValueError as error:
        raise Unreadable("repeat a key" if "duplicate" in str(error) else "are not complete, valid JSON") from None
    if not isinstance(args, dict):
        raise Unreadable("are not a JSON object")
    if len(set(map(str.casefold, args))) < len(args):  # Clients written in Go ignore letter case.
        raise Unreadable("repeat a key")
    return args


def named_by(globs: Sequence[str], names: Sequence[str]) -> bool:
    """Some clients find a tool whatever its letter case, or the space around its name."""
    pattern = _pattern(*globs)
    return any(pattern.match(name.strip()) for name in names)


@lru_cache(maxsize=1024)
def _pattern(*globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)", re.IGNORECASE)
