"""One tool call on its way through the stages, and what can become of it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from propcache import cached_property

from handrail import jsonio
from handrail.api.arguments import Unreadable, exact_arguments, read_arguments, with_original_digits
from handrail.api.call import Call, OfferedTool
from handrail.api.globs import named_by
from handrail.api.verdicts import Ask, Deny, End, Skip
from handrail.dialects.parts import strings
from handrail.effects.model import Effects
from handrail.effects.reading import effects_of, project_in
from handrail.jsonio import Json
from handrail.store.base import StoreDown

NOT_RUN = "The call was not run."


class Doubt(NamedTuple):
    """A stage's reason for having a person decide."""

    stage: str
    reason: str
    passage: str = ""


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
    offer: OfferedTool | None = None  # If it is one of ours. `name` is then its own, and an alias the model's.
    is_function: bool = True  # An ordinary call, which a person may turn into a call to another function.
    edited: bool = False  # By a person.
    approved_by: frozenset[str] = frozenset()
    doubts: Sequence[Doubt] = ()
    refunds: list[Callable[[], Awaitable[object]]] = field(default_factory=list)

    @cached_property
    def args(self) -> Mapping[str, Json]:
        """The parsed arguments. It raises Unreadable, which skips the call."""
        if self.hosted or self.cut_off:
            raise Unreadable("are at the provider" if self.hosted else "were cut off")
        return read_arguments(self.arguments)

    @cached_property
    def effects(self) -> Effects:
        """What the call would run, read, write, delete and reach. Like `args`, it can raise Unreadable."""
        request = self.call.request
        if self.hosted or not request.services.tools.knows(self.name):
            return Effects(())
        _ = self.args
        return effects_of(self.name, self.arguments, request.services.tools, _project(self.call))

    @property
    def name_for_model(self) -> str:
        return self.aliases[0] if self.offer and self.aliases else self.name

    @property
    def first_place(self) -> str:
        """Its `place` before any edit."""
        return self.place.rstrip("+")

    def matches(self, globs: Sequence[str]) -> bool:
        return named_by(globs, (self.name, *self.aliases))

    def with_args(self, args: Mapping[str, Json]) -> "ToolCall":
        """The call with these arguments. The numbers that stay the same keep every digit."""
        with suppress(Unreadable):
            args = with_original_digits(args, self.args, exact_arguments(self.arguments))
        return replace(self, arguments=jsonio.dumps_exactly(args).decode())

    def unless_used(self, refund: Callable[[], Awaitable[object]]) -> None:
        """Has `refund` called if the call is neither released nor run after all."""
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
    other_tool: str = ""  # The tool that it is to call instead, by the model's name for it.


ToolDecision = Release | Result | Stop | Edited
ToolOutcome = ToolDecision | Skip | Ask | End | Deny
ToolHandler = Callable[[ToolCall], Awaitable[ToolDecision]]


def _project(call: Call) -> str:
    """The working directory that the client names before the model's first turn. No tool's result can move it."""
    view = call.request.view
    opening = takewhile(lambda part: part.role not in ("assistant", "tool"), view.parts)
    texts = (text for part in opening if part.role != "other" for _, text in strings(part.value, ()))
    return next(filter(None, map(project_in, texts)), "")


def skipped(reason: str) -> Result:
    return Result(f"{NOT_RUN} {reason}", failed=True)
