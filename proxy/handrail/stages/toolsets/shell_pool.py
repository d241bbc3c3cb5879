"""The shells of one `shell` stage: one a session, few in all, and none for long once it is idle."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from handrail.api import Closer
from handrail.stages.toolsets.output import Output, Ran
from handrail.stages.toolsets.sandbox import Sandbox
from handrail.stages.toolsets.shell_process import Shell, ShellLost

Owner = tuple[str, str]  # A caller's scope, and one of its sessions.


@dataclass(frozen=True)
class ShellPlan:
    stage: str
    sandbox: Sandbox
    startup: tuple[str, ...]
    idle_timeout: float
    max_shells: int

    def open(self) -> "Shells":
        return Shells(self)


@dataclass
class _Seat:
    shell: Shell | None = None
    users: int = 0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    reaper: asyncio.TimerHandle | None = None


class Shells:
    def __init__(self, plan: ShellPlan) -> None:
        self._plan = plan
        self._seats: dict[Owner, _Seat] = {}  # The one used longest ago comes first.
        self._closer = Closer()

    async def run(
        self, session: Owner, command: str, timeout: float, most: int, request: AsyncExitStack
    ) -> tuple[Ran, str]:
        """Also gives the id of the shell, which is in use until `request` ends. Commands run in the order they came."""
        if session not in self._seats and not self._make_room(session[0]):
            return Ran(Output(most), "Every shell is in use. Try again shortly.", failed=True), ""
        seat = self._seats[session] = self._seats.pop(session, _Seat())
        seat.users += 1
        request.callback(self._leave, session, seat)
        if seat.reaper:
            seat.reaper.cancel()
        async with seat.turn:
            return await self._run(seat, command, timeout, most)

    def _leave(self, session: Owner, seat: _Seat) -> None:
        seat.users -= 1
        if not seat.users:
            seat.reaper = asyncio.get_running_loop().call_later(self._plan.idle_timeout, self._reap, session)

    async def close(self) -> None:
        for session in list(self._seats):
            self._reap(session)
        await self._closer.finish()

    async def _run(self, seat: _Seat, command: str, timeout: float, most: int) -> tuple[Ran, str]:
        try:
            seat.shell = seat.shell or await self._started(timeout)
            return await seat.shell.run(command, timeout, most), seat.shell.id
        except ShellLost as error:
            self._close(seat.shell)
            seat.shell = None
            return Ran(Output(most), f"{error} The next command gets a new shell, with no files.", failed=True), ""

    async def _started(self, timeout: float) -> Shell:
        shell = Shell(self._plan.sandbox)
        try:
            await shell.start()
            for number, command in enumerate(self._plan.startup, 1):
                if note := (await shell.run(command, timeout, 0)).note:  # Its output may show the operator's secrets.
                    raise ShellLost(
                        f"The shell's start-up command {number} failed. {note.partition(', and')[0].rstrip('.')}."
                    )
        except BaseException:
            self._close(shell)
            raise
        return shell

    def _make_room(self, scope: str) -> bool:
        """A caller gives up a shell of its own, unless another would still have as many after giving up one."""
        if len(self._seats) < self._plan.max_shells:
            return True
        counts = Counter(caller for caller, _ in self._seats)
        idle = [owner for owner, seat in self._seats.items() if not seat.users]
        spare = [owner for owner in idle if owner[0] == scope or counts[owner[0]] > counts[scope] + 1]
        if spare:
            self._reap(max(spare, key=lambda owner: counts[owner[0]]))
        return bool(spare)

    def _reap(self, session: Owner) -> None:
        if seat := self._seats.pop(session, None):
            if seat.reaper:
                seat.reaper.cancel()
            self._close(seat.shell)

    def _close(self, shell: Shell | None) -> None:
        if shell:
            self._closer.close(shell)
