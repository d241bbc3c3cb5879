"""From the model that a client names to the upstream that serves it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from handrail.errors import BadRequest
from handrail.frozen import Frozen
from handrail.providers import PROVIDERS
from handrail.providers.base import CONVERSATIONS, Provider
from handrail.upstream.stand_in import StandIn


@dataclass(frozen=True, slots=True)
class Upstream:
    name: str
    url: str
    api: str = "openai"  # Empty if it is no model server.
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    takes_client_credential: bool = False
    trusted: bool = False
    connect_timeout: float = 10
    first_token_timeout: float = 300
    idle_timeout: float = 300
    timeout: float = 1800
    urls: tuple[str, ...] = ()  # If it has several servers. `url` is the first.
    max_in_flight: float = inf
    breaker_failures: float = inf
    breaker_cooldown: float = 0
    speaks: tuple[str, ...] = ()  # Default: its provider's.
    stand_in: StandIn | None = None

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.api]

    def dialect_for(self, route: str) -> str | None:
        """The dialect in which it takes a route's requests: that route's own if it can. None if it has none."""
        if route not in CONVERSATIONS:
            return route if self.provider.has_other_routes else None
        spoken = self.speaks or self.provider.speaks
        return route if route in spoken else spoken[0]


class Price(NamedTuple):
    """A model's prices for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def of(self, input: int, output: int, cache_read: int, cache_written: int) -> float:
        counts = max(0, input - cache_read - cache_written), output, cache_read, cache_written
        return sum(price * count for price, count in zip(self, counts, strict=True)) / 1e6


class Target(Frozen):
    upstream: Upstream
    model: str  # As the upstream knows it.
    drop: Sequence[str] = ()
    set: Mapping[str, Any] = {}
    price: Price | None = None


@dataclass(frozen=True)
class Routing:
    default: Upstream
    aliases: Mapping[str, Target]
    pass_unknown: bool
    prices: Mapping[str, Price]

    def resolve(self, model: str) -> Target:
        if model in self.aliases:
            return self.aliases[model]
        if self.pass_unknown:
            return Target(self.default, model, price=self.prices.get(model))
        message = f"The policy does not allow this model. Use one of: {', '.join(self.aliases)}."
        raise BadRequest(message, "model_not_found", 404)
