"""The load and health of each upstream's servers, as this worker has seen them. They outlive reloads."""

import random
from collections.abc import Container
from dataclasses import dataclass
from time import monotonic

from handrail.errors import Busy, Skipped
from handrail.upstream.routing import Upstream


@dataclass(slots=True)
class _Server:
    url: str
    in_flight: int = 0
    failures: int = 0  # In a row.
    out_until: float = 0
    probes: int = 0


class Seat:
    """One call's place at a server."""

    def __init__(self, server: _Server, upstream: Upstream) -> None:
        self.url = server.url
        self._server = server
        self._upstream = upstream
        self._is_probe = server.failures >= upstream.breaker_failures
        self._is_taken = True
        server.in_flight += 1
        server.probes += self._is_probe

    def worked(self) -> None:
        self._server.failures = 0
        self._end_probe()

    def failed(self) -> bool:
        """Whether this takes the server out."""
        server = self._server
        server.failures += 1
        server.out_until = monotonic() + self._upstream.breaker_cooldown
        return server.failures == self._upstream.breaker_failures or self._is_probe

    def leave(self) -> None:
        self._server.in_flight -= self._is_taken
        self._is_taken = False
        self._end_probe()

    def _end_probe(self) -> None:
        self._server.probes -= self._is_probe
        self._is_probe = False


class Servers:
    def __init__(self) -> None:
        self._servers: dict[tuple[str, tuple[str, ...]], list[_Server]] = {}

    def seat(self, upstream: Upstream, usual: str = "", tried: Container[str] = (), may_skip: bool = False) -> Seat:
        """At the `usual` server, or else the least busy. Those that are out are used only if nothing else can be."""
        key = upstream.name, upstream.urls or (upstream.url,)
        servers = self._servers.get(key) or self._servers.setdefault(key, list(map(_Server, key[1])))
        now, most = monotonic(), upstream.breaker_failures
        # After its cooldown, a server gets one call at a time until one works.
        well = [each for each in servers if each.failures < most or (now >= each.out_until and not each.probes)]
        if not well and may_skip:
            raise Skipped(upstream.name)
        free = [each for each in well or servers if each.in_flight < upstream.max_in_flight]
        if not free:
            raise Busy(upstream.name)
        if len(free) == 1:
            return Seat(free[0], upstream)
        return Seat(
            min(free, key=lambda each: (each.url in tried, each.url != usual, each.in_flight, random.random())),
            upstream,
        )
