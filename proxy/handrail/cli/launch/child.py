"""Runs the command as if the shell had: in our process group, with our terminal, signals and exit status."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from handrail.cli import CommandError

_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
_RELAYED = (*_FROM_KEYS, signal.SIGTERM, signal.SIGHUP, signal.SIGCONT, signal.SIGUSR1, signal.SIGUSR2)


def check_exists(program: str) -> None:
    if not (shutil.which(program) or (os.sep in program and os.path.exists(program))):
        raise CommandError(f"{program}: command not found. Install it, or give its path.", 127)


def run(words: Sequence[str], env: Mapping[str, str]) -> int:
    """Runs the command to its end. Returns its exit status, or minus the signal that killed it."""
    early: list[int] = []
    relayed = [each for each in _RELAYED if signal.getsignal(each) != signal.SIG_IGN]  # As under `nohup`.
    for each in relayed:
        signal.signal(each, lambda number, _: early.append(number))
    try:
        child = subprocess.Popen(words, env=env, close_fds=False)  # Ours are not inheritable; the shell's go on.
    except OSError as error:
        status = 127 if error.errno == errno.ENOENT else 126
        raise CommandError(f"{words[0]} cannot be run: {error.strerror}.", status) from None

    def relay(number: int, _: object = None) -> None:
        # The terminal has sent a key's signal to the command too, and many take a second Ctrl-C for "quit".
        if child.returncode is None and not (number in _FROM_KEYS and _has_the_terminal()):
            with suppress(ProcessLookupError):
                os.kill(child.pid, number)

    for each in relayed:
        signal.signal(each, relay)
    for number in early:
        os.kill(child.pid, number)
    while os.WIFSTOPPED(status := os.waitpid(child.pid, os.WUNTRACED)[1]):
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTSTP)  # The shell watches us, and not the command.
        signal.signal(signal.SIGTSTP, handler)
    child.returncode = os.waitstatus_to_exitcode(status)
    return child.returncode


def exit_like(status: int) -> NoReturn:
    """Ends as the command did. A shell stops a loop only if the signal itself has ended its child."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(128 - status if status < 0 else status)


def _has_the_terminal() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
