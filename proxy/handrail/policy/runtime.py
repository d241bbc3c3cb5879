"""A checked policy, built into what a request needs. A request keeps the one that it started with."""

import asyncio
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from handrail.api.call import ApprovalTerms, Masker, Services
from handrail.api.resources import ResourcePool
from handrail.api.stage import ModelHandler, spec_of
from handrail.dialects.base import Dialect
from handrail.dialects.registry import DIALECTS
from handrail.effects.tools import ToolTable, ToolUse
from handrail.engine.chain import Settings, build_chain, build_meters
from handrail.engine.notices import Audience
from handrail.engine.runner import LoadedStage
from handrail.policy.loading import Policy
from handrail.policy.problems import PolicyError, Problem
from handrail.policy.schema import PolicyFile, TracingOptions
from handrail.policy.upstreams import routing_of
from handrail.sessions.callers import Callers
from handrail.sessions.keyring import Keyring
from handrail.sessions.session import SessionConfig
from handrail.stages.requests.prompt import Prompt
from handrail.store.base import Store
from handrail.store.local.folder import UnusableFolder, location, open_folder
from handrail.store.local.store import LocalStore
from handrail.store.memory import MemoryStore
from handrail.telemetry.audit import AuditLog
from handrail.telemetry.metrics import Metrics
from handrail.upstream.client import Client
from handrail.upstream.servers import Servers
from handrail.upstream.webhooks import Webhooks

if TYPE_CHECKING:
    from handrail.telemetry.otel import Exporter


@dataclass(frozen=True)
class Runtime:
    policy: Policy
    services: Services
    callers: Callers
    sessions: SessionConfig
    chains: Mapping[Dialect, ModelHandler]
    passthrough: re.Pattern[str]  # Matches "METHOD /path".
    audit: AuditLog | None
    exporter: "Exporter | None"

    @cached_property
    def options(self) -> PolicyFile:
        return self.policy.options


class SharedResources:
    """What outlives a reload: connections, shells, logs, stores, and the secret of a policy that has none."""

    def __init__(self, client: Client, pool: ResourcePool, audience: Audience | None = None) -> None:
        """Without an `audience`, as in a policy's tests, replies carry no notices."""
        self._audience = audience
        self.metrics = Metrics()
        self._client = client
        self._servers = Servers()
        self._audit_logs: dict[str, AuditLog] = {}
        self._exporters: dict[str, Exporter] = {}
        self._pool = pool
        self._stores: dict[str, tuple[Store, str]] = {}  # Each with the secret to use if the policy has none.
        self._secret = secrets.token_hex(32)

    def build(self, policy: Policy) -> Runtime:
        options = policy.options
        if options.store not in self._stores:
            self._stores[options.store] = self._open_store(options.store)
        store, secret = self._stores[options.store]
        stages = [LoadedStage(stage, spec_of(stage), policy.conditions.get(stage.name)) for stage in policy.stages]
        enforced = [each for each in policy.stages if each.mode == "enforce"]
        prompts = (each for each in enforced if isinstance(each, Prompt))
        templates = "\n".join(f"{each.system} {each.lookup or ''}".lower() for each in prompts)
        is_balanced = any(len(each.urls) > 1 for each in options.upstreams.values())
        audience = self._audience if options.notices else None
        settings = Settings(
            options.max_hidden_turns, options.max_parallel_tools, is_balanced, bool(options.tracing), audience
        )
        services = Services(
            routing=routing_of(options),
            client=self._client,
            servers=self._servers,
            webhooks=Webhooks(self._client, options.webhook_secret or options.admin_key or self._secret),
            pool=self._pool,
            maskers=[each for each in enforced if isinstance(each, Masker) and each.masks_requests],
            send_helper_call=build_meters(stages, settings),
            tools=ToolTable({glob: ToolUse(**dict(each)) for glob, each in options.tools.items()}),
            approval_terms=ApprovalTerms(options.approvals.timeout, options.approvals.notify),
        )
        return Runtime(
            policy,
            services,
            Callers([(key.key, key.name, key.metadata) for key in options.keys]),
            SessionConfig(store, Keyring(options.secret or [secret]), options.sessions.ttl, templates),
            {dialect: build_chain(stages, dialect, settings) for dialect in DIALECTS},
            re.compile("|".join(map(_route_pattern, options.passthrough)) or "(?!)", re.ASCII),
            self._audit_log(options.audit.path) if options.audit else None,
            self._exporter(options.tracing) if options.tracing else None,
        )

    def _open_store(self, url: str) -> tuple[Store, str]:
        if url == "local":
            try:
                folder = open_folder(location())
            except UnusableFolder as error:
                raise PolicyError("store", [Problem((), str(error))]) from None
            return LocalStore(folder.database), folder.secret
        if url == "memory":
            return MemoryStore(), self._secret
        from handrail.store.redis import RedisStore  # Its library is slow to import, and large.

        return RedisStore(url), self._secret

    def _audit_log(self, path: str) -> AuditLog:
        return self._audit_logs.get(path) or self._audit_logs.setdefault(path, AuditLog(path, self.metrics))

    def _exporter(self, options: TracingOptions) -> "Exporter":
        from handrail.telemetry.otel import Exporter

        key = options.model_dump_json()
        return self._exporters.get(key) or self._exporters.setdefault(key, Exporter(**dict(options)))

    def keep_resources_of(self, policy: Policy) -> None:
        """Tells the pool which resources the policy needs. Call it on the event loop, once `policy` is in force."""
        enforced = (stage for stage in policy.stages if stage.mode == "enforce")
        self._pool.keep(resource for stage in enforced for resource in spec_of(stage).resources)

    async def close(self) -> None:
        await self._pool.close()
        await self._client.close()
        for store, _ in self._stores.values():
            await store.close()
        sinks: list[AuditLog | Exporter] = [*self._audit_logs.values(), *self._exporters.values()]
        await asyncio.gather(*(asyncio.to_thread(each.close) for each in sinks))


def _route_pattern(route: str) -> str:
    """The regex for a passthrough route. `*` is one segment: never `..`, nor anything that could decode to a slash."""
    method, _, path = route.rpartition(" ")
    return f"{method or '[A-Z]+'} " + re.escape(path).replace(r"\*", r"[\w~-][\w.:~-]*")
