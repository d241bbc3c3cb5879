"""The shells of one `shell` stage: one a session, few in all, and none for long once it is idle."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from handrail.api import Closer, NotInstalled
from handrail.stages.toolsets.output import Output, ToolRun
from handrail.stages.toolsets.sandbox import NoSandbox, Sandbox
from handrail.stages.toolsets.shell_process import Shell, ShellLost

SessionKey = tuple[str, str]  # A caller's scope, and one of its sessions.
_RESTARTED = "The shell was restarted. Its files remain, and its processes, directory and variables are new."


@dataclass(frozen=True)
class ShellSpec:
    stage: str
    sandbox: Sandbox
    startup: tuple[str, ...]
    idle_timeout: float
    max_shells: int

    def open(self) -> "ShellPool":
        return ShellPool(self)

    def check(self) -> None:
        try:
            self.sandbox.probe()
        except NoSandbox as error:
            raise NotInstalled(f"no {self.sandbox.kind} sandbox can start here: {error}") from None


@dataclass
class _PooledShell:
    shell: Shell | None = None
    users: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    idle_timer: asyncio.TimerHandle | None = None


class ShellPool:
    def __init__(self, spec: ShellSpec) -> None:
        self._spec = spec
        self._shells: dict[SessionKey, _PooledShell] = {}  # The one used longest ago comes first.
        self._closer = Closer()

    async def run(
        self, session: SessionKey, command: str | None, timeout: float, max_output: int, request: AsyncExitStack
    ) -> tuple[ToolRun, str]:
        """Runs a command, in order of arrival. Also returns the shell's id; it is in use until `request` ends.

        With no command, the shell is restarted.
        """
        if session not in self._shells and not self._make_room(session[0]):
            return ToolRun(Output(max_output), "Every shell is in use. Try again shortly.", failed=True), ""
        pooled = self._shells[session] = self._shells.pop(session, _PooledShell())
        pooled.users += 1
        request.callback(self._release, session, pooled)
        if pooled.idle_timer:
            pooled.idle_timer.cancel()
        async with pooled.lock:
            return await self._run(pooled, command, timeout, max_output)

    def _release(self, session: SessionKey, pooled: _PooledShell) -> None:
        pooled.users -= 1
        if not pooled.users:
            pooled.idle_timer = asyncio.get_running_loop().call_later(self._spec.idle_timeout, self._remove, session)

    async def close(self) -> None:
        for session in list(self._shells):
            self._remove(session)
        await self._closer.finish()

    async def _run(
        self, pooled: _PooledShell, command: str | None, timeout: float, max_output: int
    ) -> tuple[ToolRun, str]:
        try:
            is_new = pooled.shell is None
            pooled.shell = pooled.shell or await self._started(timeout)
            if command is None:
                failures = [] if is_new else await self._restart(pooled.shell, timeout)
                return ToolRun(Output(max_output), " ".join([_RESTARTED, *failures])), pooled.shell.id
            return await pooled.shell.run(command, timeout, max_output), pooled.shell.id
        except ShellLost as error:
            self._close(pooled.shell)
            pooled.shell = None
            note = f"{error} The next command gets a new shell, with no files."
            return ToolRun(Output(max_output), note, failed=True), ""

    async def _started(self, timeout: float) -> Shell:
        shell = Shell(self._spec.sandbox)
        try:
            await shell.start()
            async for failure in self._start_up(shell, timeout):
                raise ShellLost(failure)
        except BaseException:
            self._close(shell)
            raise
        return shell

    async def _restart(self, shell: Shell, timeout: float) -> list[str]:
        """Says which start-up commands failed. One that cannot run twice, such as `mkdir`, must not cost the files."""
        await shell.restart()
        return [failure async for failure in self._start_up(shell, timeout)]

    async def _start_up(self, shell: Shell, timeout: float) -> AsyncIterator[str]:
        """Runs the start-up commands, and yields a sentence for each that fails."""
        for number, command in enumerate(self._spec.startup, 1):
            if note := (await shell.run(command, timeout, 0)).note:  # Its output may show the operator's secrets.
                cause = note.partition(", and")[0].rstrip(".")
                yield f"The shell's start-up command {number} failed. {cause}."

    def _make_room(self, scope: str) -> bool:
        """Whether a shell fits, after closing an idle one: the caller's, or that of a caller with two more."""
        if len(self._shells) < self._spec.max_shells:
            return True
        counts = Counter(caller for caller, _ in self._shells)
        idle = [owner for owner, pooled in self._shells.items() if not pooled.users]
        spare = [owner for owner in idle if owner[0] == scope or counts[owner[0]] > counts[scope] + 1]
        if spare:
            self._remove(max(spare, key=lambda owner: counts[owner[0]]))
        return bool(spare)

    def _remove(self, session: SessionKey) -> None:
        if pooled := self._shells.pop(session, None):
            if pooled.idle_timer:
                pooled.idle_timer.cancel()
            self._close(pooled.shell)

    def _close(self, shell: Shell | None) -> None:
        if shell:
            self._closer.close(shell)
