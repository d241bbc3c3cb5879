"""Keeps several workers running.

Each worker has a pipe to the supervisor. It sends a heartbeat down it every second, and stops when the pipe closes,
which is how it learns that the supervisor was killed. The supervisor waits on all pipes and processes at once and
never on one alone, so no worker can keep it from the others or from a signal.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from time import monotonic, sleep

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError, Problem
from handrail.server.admission import STOP_SIGNALS
from handrail.telemetry import log

HUNG_SECONDS = 60
CLEAN_UP_SECONDS = 15  # A worker that has drained sends no heartbeat while it closes its sinks.

_HEARTBEAT_SECONDS = 1
_POLL_SECONDS = 0.2
_MAX_BACKOFF = 30
_MAX_FIRST_STARTS = 3
_SPAWN = multiprocessing.get_context("spawn")


class Heartbeat:
    """A worker's end of its pipe. It sends whether the worker is serving, or why it cannot start."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()
        self._last_beat: float | None = None
        threading.Thread(target=self._watch_supervisor, name="heartbeat", daemon=True).start()

    async def beat(self) -> None:
        """Sends a heartbeat. The event loop calls this, so a loop that hangs sends none."""
        self._last_beat = monotonic()
        self.send(True)

    def send(self, message: bool | str) -> None:
        with self._lock, suppress(OSError):
            self._pipe.send(message)

    def _watch_supervisor(self) -> None:
        while not self._pipe.poll(_HEARTBEAT_SECONDS):
            if self._last_beat is None:  # Loading models can take minutes, and there is no loop yet.
                self.send(False)
        os.kill(os.getpid(), signal.SIGTERM)
        orphaned = monotonic()
        while monotonic() - (self._last_beat or orphaned) < CLEAN_UP_SECONDS:
            sleep(_HEARTBEAT_SECONDS)
        os._exit(1)  # It hangs, and nobody is left to kill it.


class _Worker:
    def __init__(self, work: Callable[[Connection], None], failed_starts: int) -> None:
        self.failed_starts = failed_starts  # Failed starts in a row, by the workers that it replaces.
        self.has_served = False
        self.problems = ""
        self.silent_for = 0.0
        self.pipe, worker_end = _SPAWN.Pipe()
        self.process = _SPAWN.Process(target=work, args=(worker_end,))
        with worker_end:
            self.process.start()

    def read_pipe(self) -> None:
        try:
            while not self.pipe.closed and self.pipe.poll():
                message, self.silent_for = self.pipe.recv(), 0
                self.has_served |= message is True
                self.problems = message if isinstance(message, str) else self.problems
        except (EOFError, OSError):
            self.pipe.close()

    def send_signal(self, number: int) -> None:
        if self.process.pid and self.process.is_alive():
            os.kill(self.process.pid, number)


class Supervisor:
    def __init__(self, source: Source, work: Callable[[Connection], None]) -> None:
        self._source = source
        self._work = work
        self._workers: list[_Worker] = []
        self._pending_starts = [(0.0, 0)] * source.workers  # When to start a worker, and how many starts have failed.
        self._policy_problems = ""
        self._has_served = False
        self._is_stopping = False

    def run(self, announce: Callable[[], None]) -> None:
        """Runs the workers until a signal has stopped them all. Raises PolicyError if none could ever start."""
        for each in STOP_SIGNALS:
            signal.signal(each, self._on_signal)
        try:
            while not self._is_stopping:
                self._start_due_workers()
                ended = self._watch(HUNG_SECONDS)
                if not self._has_served and any(each.has_served for each in (*self._workers, *ended)):
                    self._has_served = True
                    announce()
                for worker in () if self._is_stopping else ended:
                    self._replace(worker)
        finally:
            for worker in self._workers:
                worker.send_signal(signal.SIGTERM)
            while self._workers:
                self._watch(CLEAN_UP_SECONDS)

    def _on_signal(self, number: int, _: object) -> None:
        if self._is_stopping and number == signal.SIGINT:  # A second Ctrl-C ends the wait for open requests.
            for worker in self._workers:
                worker.send_signal(number)
        self._is_stopping = True

    def _watch(self, longest_silence: float) -> list[_Worker]:
        """Waits briefly for heartbeats, kills workers that hang, and removes and returns those that have ended."""
        pipes = [each.pipe for each in self._workers if not each.pipe.closed]
        started = monotonic()
        wait([*pipes, *(each.process.sentinel for each in self._workers)], _POLL_SECONDS)
        waited = min(monotonic() - started, _HEARTBEAT_SECONDS)  # Any longer, and we were all suspended together.
        ended = [each for each in self._workers if not each.process.is_alive()]
        for worker in self._workers:
            worker.silent_for += waited
            worker.read_pipe()
            if worker.silent_for > longest_silence:
                log.warning("worker_hung", pid=worker.process.pid)
                worker.silent_for = 0
                worker.process.kill()
        self._workers = [each for each in self._workers if each not in ended]
        return ended

    def _replace(self, worker: _Worker) -> None:
        status, failed_starts = worker.process.exitcode, 0 if worker.has_served else worker.failed_starts + 1
        if not self._has_served and (worker.problems or failed_starts >= _MAX_FIRST_STARTS):
            cause = worker.problems or f"Workers keep ending as they start, the last with status {status}."
            raise PolicyError("", [Problem((), cause)])  # A worker's problems name the file already.
        # One death at start-up may be bad luck. More of them would keep a core busy.
        delay = 0 if failed_starts < 2 else min(2 ** (failed_starts - 2), _MAX_BACKOFF)
        problems = worker.problems.splitlines()
        log.warning("worker_died", pid=worker.process.pid, status=status, problems=problems, restart_in=delay)
        self._pending_starts.append((monotonic() + delay, failed_starts))

    def _start_due_workers(self) -> None:
        now = monotonic()
        due = [failed_starts for at, failed_starts in self._pending_starts if at <= now]
        self._pending_starts = [each for each in self._pending_starts if each[0] > now]
        can_start = not (due and self._has_served) or self._policy_loads()
        for failed_starts in due:
            if not (can_start and self._start(failed_starts)):
                self._pending_starts.append((now + 1, failed_starts))

    def _start(self, failed_starts: int) -> bool:
        try:
            self._workers.append(_Worker(self._work, failed_starts))
        except OSError as error:  # Out of memory or of processes, which the other workers may well outlive.
            if not self._has_served:
                raise
            log.warning("worker_not_started", problems=[error.strerror])
            return False
        return True

    def _policy_loads(self) -> bool:
        """Whether the policy loads. That takes milliseconds to find out here, and seconds in a new worker."""
        try:
            self._source.load()
        except Exception as error:
            problems = str(error) if isinstance(error, PolicyError) else type(error).__name__
            if problems != self._policy_problems:
                log.warning("worker_not_started", problems=problems.splitlines())
            self._policy_problems = problems
            return False
        self._policy_problems = ""
        return True
