"""A checked policy, built into what a request needs. A request keeps the one that it started with."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from handrail.dialects.base import Dialect
from handrail.dialects.registry import DIALECTS
from handrail.executors.keeper import Keeper
from handrail.pipeline.callers import Callers
from handrail.pipeline.chain import LoopLimits, build_chain
from handrail.pipeline.echo import EchoModel
from handrail.pipeline.keyring import Keyring
from handrail.pipeline.session import Sessions
from handrail.pipeline.stage import ModelHandler
from handrail.pipeline.veil import Concealer
from handrail.policy.loading import Policy
from handrail.policy.schema import PolicyFile
from handrail.stages.pii import Pii
from handrail.store.base import Store
from handrail.store.memory import MemoryStore
from handrail.upstream.client import Client, Upstream
from handrail.upstream.routing import Routing, Target
from handrail.upstream.webhooks import Webhooks


@dataclass(frozen=True)
class Runtime:
    policy: Policy
    routing: Routing
    callers: Callers
    sessions: Sessions
    chains: Mapping[Dialect, ModelHandler]
    passthrough: re.Pattern[str]  # Matches "METHOD /path".
    client: Client
    keeper: Keeper
    webhooks: Webhooks
    concealers: Sequence[Concealer]

    @property
    def options(self) -> PolicyFile:
        return self.policy.options


class Pools:
    """What outlives a reload: connections, shells, the memory store, and the secret of a policy that has none."""

    def __init__(self, client: Client, keeper: Keeper) -> None:
        self._client = client
        self._keeper = keeper
        self._stores: dict[str, Store] = {}
        self._secret = secrets.token_hex(32)

    def build(self, policy: Policy) -> Runtime:
        options = policy.options
        if options.store not in self._stores:
            self._stores[options.store] = _open_store(options.store)
        stages = [(stage, policy.conditions.get(stage.name)) for stage in policy.stages]
        limits = LoopLimits(options.max_hidden_turns, options.max_parallel_tools)
        return Runtime(
            policy,
            _routing(options),
            Callers([(key.key, key.name, key.metadata) for key in options.keys]),
            Sessions(self._stores[options.store], Keyring(options.secret or [self._secret]), options.sessions.ttl),
            {dialect: build_chain(stages, dialect, limits) for dialect in DIALECTS},
            re.compile("|".join(map(_route_pattern, options.passthrough)) or "(?!)", re.ASCII),
            self._client,
            self._keeper,
            Webhooks(self._client, options.webhook_secret or options.admin_key or self._secret),
            [
                each
                for each in policy.stages
                if isinstance(each, Pii) and each.masks_requests and each.mode == "enforce"
            ],
        )

    def keep_for(self, policy: Policy) -> None:
        """Call it on the event loop, once `policy` is in force."""
        self._keeper.keep(plan for stage in policy.stages if stage.mode == "enforce" for plan in stage.plans())

    async def close(self) -> None:
        await self._keeper.close()
        await self._client.close()
        for store in self._stores.values():
            await store.close()


def _open_store(url: str) -> Store:
    if url == "memory":
        return MemoryStore()
    from handrail.store.redis import RedisStore  # Its library takes as much memory as the other store's data.

    return RedisStore(url)


def _routing(options: PolicyFile) -> Routing:
    default_name = options.default_upstream or next(iter(options.upstreams), "echo")
    upstreams = {"echo": Upstream("echo", "http://echo.invalid/v1", stand_in=EchoModel())}
    for name, each in options.upstreams.items():
        headers = {header.lower(): value for header, value in each.headers.items()}
        is_anthropic = each.api == "anthropic"
        credential = {"x-api-key": each.api_key} if is_anthropic else {"authorization": f"Bearer {each.api_key}"}
        upstreams[name] = Upstream(
            name,
            each.url,
            each.api,
            credential | headers if each.api_key else headers,
            takes_client_credential=name == default_name and not each.api_key and not options.keys,
            **each.model_dump(include={"trusted", "connect_timeout", "first_token_timeout", "idle_timeout", "timeout"}),
        )
    aliases = {
        alias: Target(upstreams[each.upstream or default_name], each.model or alias, each.drop, each.set)
        for alias, each in options.models.items()
    }
    return Routing(upstreams[default_name], aliases, options.unknown_models == "pass")


def _route_pattern(route: str) -> str:
    """`*` is one plain segment: never `..`, and nothing that an upstream could decode into a slash."""
    method, _, path = route.rpartition(" ")
    return f"{method or '[A-Z]+'} " + re.escape(path).replace(r"\*", r"[\w~-][\w.:~-]*")
