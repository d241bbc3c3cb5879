"""The load and health of each upstream's servers, as this worker has seen them. They outlive reloads."""

import random
from collections.abc import Container
from dataclasses import dataclass
from time import monotonic
from typing import Literal

from handrail.errors import FailureKind, UpstreamBusy, UpstreamSkipped
from handrail.telemetry.record import Record
from handrail.upstream.routing import Upstream

Outcome = FailureKind | Literal["ok"]

_SERVER_FAULTS = ("connection", "timeout", "server_error")


@dataclass(slots=True)
class _Server:
    url: str
    in_flight: int = 0
    failures: int = 0  # In a row.
    retry_at: float = 0
    probes: int = 0


class ServerLease:
    """One call's use of a server, which counts towards that server's load until it is released."""

    def __init__(self, server: _Server, upstream: Upstream) -> None:
        self.url = server.url
        self._server = server
        self._upstream = upstream
        self._is_probe = server.failures >= upstream.breaker_failures
        self.is_held = True
        server.in_flight += 1
        server.probes += self._is_probe

    def report(self, record: Record, outcome: Outcome, *, is_retry: bool = False) -> None:
        """Records the call's outcome and releases the lease. A call and its retries count as one failure."""
        if not self.is_held:
            return
        server, upstream = self._server, self._upstream
        record.attempted(upstream.name, outcome)
        if outcome not in _SERVER_FAULTS:
            server.failures = 0
        elif not is_retry:
            server.failures += 1
            server.retry_at = monotonic() + upstream.breaker_cooldown
            if server.failures == upstream.breaker_failures or self._is_probe:
                record.breaker_opened(upstream.name, (upstream.urls or (self.url,)).index(self.url) + 1)
        self.release()

    def release(self) -> None:
        self._server.in_flight -= self.is_held
        self.is_held = False
        self._server.probes -= self._is_probe
        self._is_probe = False


class Servers:
    def __init__(self) -> None:
        self._servers: dict[tuple[str, tuple[str, ...]], list[_Server]] = {}

    def lease(
        self, upstream: Upstream, preferred: str = "", tried: Container[str] = (), may_skip: bool = False
    ) -> ServerLease:
        """Leases the `preferred` server, or else the least busy. One whose breaker is open is the last resort."""
        key = upstream.name, upstream.urls or (upstream.url,)
        servers = self._servers.get(key) or self._servers.setdefault(key, [_Server(url) for url in key[1]])
        now, limit = monotonic(), upstream.breaker_failures
        # After its cooldown, a server gets one call at a time until one works.
        healthy = [each for each in servers if each.failures < limit or (now >= each.retry_at and not each.probes)]
        if not healthy and may_skip:
            raise UpstreamSkipped(upstream.name)
        free = [each for each in healthy or servers if each.in_flight < upstream.max_in_flight]
        if not free:
            raise UpstreamBusy(upstream.name)
        best = min(free, key=lambda each: (each.url in tried, each.url != preferred, each.in_flight, random.random()))
        return ServerLease(best, upstream)
