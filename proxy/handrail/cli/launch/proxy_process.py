"""The process that serves one command. It is in a session of its own, so that no key on the terminal can stop it."""

import os
import signal
import socket
import threading
import time
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from handrail.cli import CommandError
from handrail.cli.launch.proxy_app import KEY_VARIABLE, RunApp, RunSource
from handrail.cli.launch.terminal import Terminal
from handrail.cli.serve import open_state_folder
from handrail.policy.loading import Policy
from handrail.policy.problems import PolicyError
from handrail.server import process
from handrail.store.local.folder import location

_LOG_SECONDS = 7 * 86400
_CLOSING_SECONDS = 5
_NO_REQUESTS = "Handrail: no request came through. If the command used a model, it did so unguarded."


class Started(NamedTuple):
    admin_key: str
    upstreams: str
    log: Path
    uses_key: bool
    about_key: str


class ProxyProcess:
    """The parent's end. The proxy stops when its pipe closes, however the parent has ended."""

    def __init__(self, source: RunSource, listener: socket.socket) -> None:
        context = get_context("fork")  # There is no thread yet, and the imports so far need not be repeated.
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(source, listener, theirs, self._pipe))
        self._process.start()
        theirs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pipe.close()
        self._process.join(_CLOSING_SECONDS)
        self._process.kill()
        self._process.join()

    def wait_until_started(self) -> Started:
        try:
            outcome = self._pipe.recv()
        except EOFError:
            outcome = f"Handrail's proxy ended as it started. Its log is in {location() / 'runs'}."
        if not isinstance(outcome, Started):
            raise CommandError(outcome)
        return outcome

    def closing_lines(self) -> list[str] | None:
        """What the person should know once the command has ended, or None if the proxy is gone."""
        with suppress(EOFError, OSError):
            self._pipe.send(None)
            if self._pipe.poll(_CLOSING_SECONDS):
                return list(self._pipe.recv())
        return None


def _serve(source: RunSource, listener: socket.socket, pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()
    os.setsid()
    apps: list[RunApp] = []
    threading.Thread(target=_answer_parent, args=(pipe, apps), daemon=True).start()
    try:
        policy = source.load()
        terminal = Terminal(policy.options.admin_key)
        started = Started(
            policy.options.admin_key, _upstreams(source, policy), _redirect_to_log(), *_key_use(source, policy)
        )

        def make_app(_: object) -> RunApp:
            apps.append(RunApp(source, terminal))
            return apps[0]

        process.run(source, listener, lambda: pipe.send(started), make_app)
    except (PolicyError, CommandError) as error:
        pipe.send(str(error))


def _answer_parent(pipe: Connection, apps: list[RunApp]) -> None:
    with suppress(EOFError, OSError):
        while True:
            pipe.recv()
            pipe.send(list(apps[0].terminal.recap) if apps[0].requests else [_NO_REQUESTS])
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_CLOSING_SECONDS)
    os._exit(1)


def _redirect_to_log() -> Path:
    """Points the standard streams at a new file in the state folder, and removes old ones."""
    open_state_folder()
    folder = location() / "runs"
    folder.mkdir(0o700, exist_ok=True)
    for old in folder.glob("*.log"):
        with suppress(FileNotFoundError):  # Another run has just removed it.
            if old.stat().st_mtime < time.time() - _LOG_SECONDS:
                old.unlink()
    path = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    log = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    for stream, target in enumerate((os.open(os.devnull, os.O_RDONLY), log, log)):
        os.dup2(target, stream)
    return path


def _key_use(source: RunSource, policy: Policy) -> tuple[bool, str]:
    """Whether the proxy uses the person's Handrail key, and what they should know of that."""
    if source.sends_key(policy.options):
        return True, f"{KEY_VARIABLE} goes to {urlsplit(source.upstream or '').netloc}"
    if source.is_own_key(policy.options):
        return True, ""
    return False, f"The policy has keys. Unless the command sends one, set {KEY_VARIABLE}" * policy.options.requires_key


def _upstreams(source: RunSource, policy: Policy) -> str:
    """The hosts that requests can go to. The rest of a URL may hold a secret."""
    urls = [each.url for each in source.followed.values()]
    urls = urls or [url for each in policy.options.upstreams.values() for url in each.servers]
    return ", ".join(dict.fromkeys(urlsplit(url).netloc.rpartition("@")[2] for url in urls))
