"""One persistent shell.

The sandbox's first process is a supervisor, which runs the lines that we send it. It passes each command to a
worker shell, and can stop and replace that one with the files still in place. After each command the worker saves
its directory and variables, for its successor. Either writes a line with a random mark when it has finished.
"""

import asyncio
import re
import secrets
import socket
from shlex import quote

from handrail.stages.toolsets.output import Output, ToolRun
from handrail.stages.toolsets.sandbox import NoSandbox, Sandbox, SandboxProcess

MAX_FLOOD = 16 << 20

_START_TIMEOUT = 30
_RESTART_TIMEOUT = 5  # For the supervisor to replace the worker.
_RESTARTED = "The shell was restarted: files remain, and its directory and variables are as before this command."

_SET_UP = """\
{limits} && own=$(mktemp -d /dev/shm/.shell.XXXXXX) || exit
exec 2>/dev/null; set -m; trap : PIPE
"""
# Through `cat`, since a command cannot open /dev/stdout if that is our socket. Both outlive a `pkill` or a `kill 0`.
_NEW_WORKER = """\
exec 5>&-; mkdir -p "$own"; rm -f "$own/in"; mkfifo "$own/in"
( set +m; trap : HUP INT TERM
  __state="$own/state" ${{BASH:-sh}} <"$own/in"; printf '\\n{mark} exited %d\\n' $? ) 2>&1 |
  ( trap '' HUP INT TERM; exec cat ) &
exec 5>"$own/in"; printf '%s\\n' {prologue} >&5
"""
# Saving needs no new process, and two files take turns, so that a full disk or process table loses nothing.
_PROLOGUE = """\
exec 9>&1; __own=$__state; unset __state
__save() {{
  __slot=$((1 - ${{__slot:-0}}))
  {{ if [ -n "${{BASH-}}" ]; then declare -f; declare -p; else set; export -p; fi && command echo 'command cd "$PWD"'
  }} >|"$__own.$__slot" && command echo "$__own.$__slot" >|"$__own" || __slot=$((1 - __slot))
}}
{{ read -r __last <"$__own" && command . "$__last"; }} >/dev/null 2>&1
printf '\\n{mark} ready 0\\n'"""
# `set -e` holds only for the command that says it.
_RUN = """\
command eval {command} </dev/null >&9 2>&9 9>&-; {{ __status=$?; set +e; __save
command printf '\\n{mark} done %d\\n' "$__status" >&9; }} 2>/dev/null"""
# Only as a namespace's first process is it safe to signal every other.
_STOP = "if [ $$ = 1 ]; then kill -9 -1; else kill -9 %%; fi; wait\n"


class ShellLost(Exception):
    """The shell can no longer be used. The message is for the model."""


class Shell:
    """A sandboxed shell that runs one command at a time. After ShellLost it must be closed."""

    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter | None = None
    _started: SandboxProcess | None = None

    def __init__(self, sandbox: Sandbox) -> None:
        self.id = secrets.token_hex(8)
        self._sandbox = sandbox
        self._mark = ""
        self._unread = b""
        self._is_ready = False

    async def start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._reader, self._writer = await asyncio.open_connection(sock=ours)
            try:
                # In this thread, which lasts: the sandbox dies with the thread that started it.
                self._started = self._sandbox.start(theirs)
            except NoSandbox as error:
                raise ShellLost(f"The sandbox could not start: {error}.") from None
        self._send(_SET_UP.format(limits=self._sandbox.limits))
        self._new_worker()
        await self._until_ready(_START_TIMEOUT)

    async def run(self, command: str, timeout: float, max_output: int) -> ToolRun:
        await self._until_ready(_RESTART_TIMEOUT)
        output = Output(max_output)
        self._send(f"printf '%s\\n' {quote(_RUN.format(command=quote(command), mark=self._mark))} >&5\n")
        try:
            async with asyncio.timeout(timeout):
                event, status = await self._read(output)
        except TimeoutError:
            event, status = "timeout", 0
            output.add(self._unread)
        except asyncio.CancelledError:
            self._new_worker(stopping=True)
            raise
        if event == "done":
            return ToolRun(output, f"Exit code {status}." if status else "")
        self._new_worker(stopping=True)
        what = {
            "timeout": f"The command timed out after {timeout:g} s, and all processes were stopped.",
            "flood": f"The command wrote over {MAX_FLOOD >> 20} MB, and all processes were stopped.",
        }.get(event, f"The shell exited with code {status}, and all processes were stopped.")
        return ToolRun(output, f"{what} {_RESTARTED}", failed=event == "timeout")

    async def restart(self) -> None:
        """Stops all processes, and starts a worker that has nothing of the last one but its files."""
        self._send(f'{_STOP}rm -f "$own/state"\n')
        self._new_worker()
        await self._until_ready(_RESTART_TIMEOUT)

    async def close(self) -> None:
        if self._writer:
            self._send(f"{_STOP}exit\n")
            self._writer.transport.abort()
        started, self._started = self._started, None
        if started:
            await asyncio.to_thread(started.stop)

    def _new_worker(self, *, stopping: bool = False) -> None:
        """Starts a worker with a new mark, so that nothing the old one wrote can be taken for the new one's."""
        self._mark, self._is_ready = secrets.token_hex(12), False
        prologue = quote(_PROLOGUE.format(mark=self._mark))
        self._send(_STOP * stopping + _NEW_WORKER.format(mark=self._mark, prologue=prologue))

    async def _until_ready(self, timeout: float) -> None:
        if self._is_ready:
            return
        try:
            async with asyncio.timeout(timeout):
                event, _ = await self._read(Output(0))
        except TimeoutError:
            event = "timeout"
        if event != "ready":
            raise ShellLost("The shell did not start.")
        self._is_ready = True

    async def _read(self, output: Output) -> tuple[str, int]:
        line = re.compile(rb"\n%b (\w+) (\d+)\n" % self._mark.encode())
        longest = len(self._mark) + 32
        while not (found := line.search(self._unread)):
            output.add(self._unread[:-longest])
            self._unread = self._unread[-longest:]
            if output.size > MAX_FLOOD:
                return "flood", 0
            try:
                data = await self._reader.read(1 << 16)
            except OSError:
                data = b""
            if not data:
                raise ShellLost("The sandbox has ended.")
            self._unread += data
        output.add(self._unread[: found.start()])
        self._unread = self._unread[found.end() :]
        return found[1].decode(), int(found[2])

    def _send(self, script: str) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(script.encode(errors="replace"))
