"""Runs the application on uvicorn, in one process or several."""

import gc
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import ceil
from multiprocessing.connection import Connection
from typing import Any

import uvicorn

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.server.admission import STOP_SIGNALS
from handrail.server.app import App
from handrail.server.protocol import IDLE_SECONDS, Protocol
from handrail.server.supervisor import Heartbeat, Supervisor
from handrail.telemetry import log
from handrail.telemetry.metrics import Metrics, enable_multiprocess

_ACCEPTS_AT_ONCE = 32
_UNSENT_BYTES = 128 << 10
_MAX_OPEN_FILES = 65_536
_CLOSING_SECONDS = 3  # For last bytes and clean-up, once requests have been drained or interrupted.


def configure(app: Any, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="on",
        http=Protocol,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=_CLOSING_SECONDS,
        **options,
    )


def run(
    source: Source, listener: socket.socket, announce: Callable[[], None], make_app: Callable[[Source], App] = App
) -> None:
    """Serves until a stop signal. `make_app` is for a single worker."""
    log.configure()
    _allow_many_sockets()
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # Or the kernel would take megabytes, and hide a slow client's progress.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
    # uvloop takes one connection from each listener in a turn of its loop, and a busy worker's turns are long.
    listeners = [listener.dup() for _ in range(ceil(_ACCEPTS_AT_ONCE / source.workers))]
    if source.workers == 1:
        _serve(_start_worker(source, make_app), listeners, announce)
        return
    with tempfile.TemporaryDirectory(prefix="handrail-metrics-") as folder:
        enable_multiprocess(folder)
        log.count_dropped_lines(Metrics().dropped_log_lines().inc)
        Supervisor(source, partial(_run_supervised, source, listeners)).run(announce)


def _run_supervised(source: Source, listeners: list[socket.socket], pipe: Connection) -> None:
    log.configure()
    heartbeat = Heartbeat(pipe)
    try:
        app = _start_worker(source, App)
    except PolicyError as error:
        heartbeat.send(str(error))
        sys.exit(1)
    _serve(app, listeners, lambda: None, callback_notify=heartbeat.beat, timeout_notify=0)


def _serve(app: App, listeners: list[socket.socket], announce: Callable[[], None], **options: Any) -> None:
    server = uvicorn.Server(configure(app, **options))
    for each in STOP_SIGNALS:  # uvicorn raises the signal again when it has stopped.
        signal.signal(each, lambda *_: sys.exit())
    log.flush()  # So that the banner comes after the lines of the start.
    announce()
    server.run(listeners)


def _allow_many_sockets() -> None:
    """Raises the limit on open files. A stream takes two sockets, and the usual soft limit is 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        allowed = min(hard, _MAX_OPEN_FILES) if hard > 0 else _MAX_OPEN_FILES
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))


def _start_worker(source: Source, make_app: Callable[[Source], App]) -> App:
    gc.disable()  # Start-up would otherwise look for garbage among the libraries, again and again.
    app = make_app(source)
    log.count_dropped_lines(app.metrics.dropped_log_lines().inc)
    # The libraries' objects live for ever, and a request's die by reference count: collect seldom.
    # But then look at all of them, or the cycles that a long stream leaves would pile up in the oldest generation.
    gc.freeze()
    gc.set_threshold(20_000, 0, 0)
    gc.enable()
    # While a thread scans a large message, the loop waits this long for the interpreter after every system call.
    sys.setswitchinterval(0.0005)
    log.info("worker_started", pid=os.getpid())
    return app
