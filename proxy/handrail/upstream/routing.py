"""From the model that a client names to the upstream that serves it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

from handrail.errors import BadRequest
from handrail.frozen import Frozen
from handrail.providers import PROVIDERS
from handrail.providers.base import CONVERSATIONS, Provider
from handrail.upstream.clouds import CloudAccess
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
    cloud: CloudAccess | None = field(default=None, compare=False)
    takes_client_account: bool = False  # Its account headers and query, besides its credential.
    client_query: tuple[str, str] | None = field(default=None, repr=False)  # One request's path, and its query.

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

    @cached_property
    def account_takers(self) -> frozenset[str]:
        """The names of the upstreams that have `forward_credentials`."""
        upstreams = (self.default, *(target.upstream for target in self.aliases.values()))
        return frozenset(each.name for each in upstreams if each.takes_client_account)

    def for_client(self, asked: Upstream, path: str, query: str) -> "Routing":
        """The routing of one request, in which one upstream at most gets the client's account.

        Of several that could, it is the one that the client `asked` for: its credential is no other provider's.
        """
        is_only_one = len(self.account_takers) == 1
        if is_only_one and not query:
            return self
        changed: dict[int, Upstream] = {}  # An upstream that several aliases share stays one object.

        def narrowed(upstream: Upstream) -> Upstream:
            if upstream.takes_client_account and id(upstream) not in changed:
                if is_only_one or upstream.name == asked.name:
                    changed[id(upstream)] = replace(upstream, client_query=(path, query) if query else None)
                else:
                    changed[id(upstream)] = replace(upstream, takes_client_account=False, takes_client_credential=False)
            return changed.get(id(upstream), upstream)

        aliases = {name: each._replace(upstream=narrowed(each.upstream)) for name, each in self.aliases.items()}
        return replace(self, default=narrowed(self.default), aliases=aliases)
