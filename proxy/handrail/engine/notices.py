"""Tells the person at a client that a call was withheld, or waits for approval.

A notice is text in the reply, which every client shows. It is no part of the turn that the model took, so the turn
loop takes it out again when the client sends the reply back.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from handrail import jsonio
from handrail.api.call import Call
from handrail.api.tool_call import NOT_RUN, Result
from handrail.engine.tool_chain import Settled
from handrail.sessions.approvals import ON_WAIT

T = TypeVar("T")

_LONGEST_NAME = 60
_LONGEST_REASON = 500
_TICKET = re.compile(r"(?<=/console)#key=[0-9a-f]+\.[0-9a-f]+")


class Audience:
    """Whoever reads a policy's notices. By default, that is a person who has the admin key."""

    def link(self, console: str, approval: str) -> str:
        return f"{console}#{approval}"

    def tell(self, notice: str, *, is_urgent: bool) -> bool:
        """Shows the notice in some other way, if there is one. Returns whether the reply must carry it."""
        return True


class Notices:
    """The notices of one request."""

    def __init__(self, audience: Audience, call: Call) -> None:
        self._audience = audience
        self._console = f"{call.request.own_url}/console"
        self._unsent: asyncio.Queue[str | None] = asyncio.Queue()

    def withheld(self, names: Sequence[str], outcomes: Sequence[Settled]) -> None:
        refusals = (
            (name, outcome.text.removeprefix(NOT_RUN).strip())
            for name, outcome in zip(names, outcomes, strict=True)
            if isinstance(outcome, Result) and outcome.text.startswith(NOT_RUN) and not outcome.ran
        )
        for name, reason in dict.fromkeys(refusals):
            self._add(f"Handrail withheld a call to {_named(name)}. {_one_line(reason, _LONGEST_REASON)}", False)

    @asynccontextmanager
    async def during(self, work: Coroutine[None, None, T]) -> AsyncIterator[tuple[asyncio.Task[T], AsyncIterator[str]]]:
        """Runs `work` as a task, and gives the notices for the reply as they come, until the task is done."""
        context = copy_context()
        context.run(ON_WAIT.set, self._waiting)
        task = asyncio.create_task(work, context=context)
        task.add_done_callback(lambda _: self._unsent.put_nowait(None))
        try:
            yield task, self._as_they_come()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _as_they_come(self) -> AsyncIterator[str]:
        while (notice := await self._unsent.get()) is not None:
            yield notice

    def _waiting(self, id: str, tool: str) -> None:
        link = self._audience.link(self._console, id)  # On a line of its own, or a client's wrapping would break it.
        self._add(f"Handrail: a call to {_named(tool)} is waiting for your approval. Decide at:\n{link}", True)

    def _add(self, notice: str, is_urgent: bool) -> None:
        if self._audience.tell(notice, is_urgent=is_urgent):
            self._unsent.put_nowait(notice)


def has_ticket(call: Call) -> bool:
    """Whether the request, as it came, may hold a link that can decide an approval."""
    return b"console#key=" in (call.raw or b"")


def without_tickets(call: Call) -> Call:
    """The call with no such link. A reply that was interrupted keeps its notice in the history."""
    field = call.view.dialect.input_field
    return call.edited({(field,): jsonio.mapped(call.view.body.get(field), str, partial(_TICKET.sub, ""))})


def _named(tool: str) -> str:
    return f"`{_one_line(tool.replace('`', ''), _LONGEST_NAME)}`"


def _one_line(text: str, longest: int) -> str:
    """The text with nothing that could steer a terminal. A model may have written it."""
    shown = "".join(each if each.isprintable() else " " for each in text[:longest])
    return shown + "..." * (len(text) > longest)
