"""A checked policy, built into what a request needs. A request keeps the one that it started with."""

import asyncio
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from handrail.api.call import ApprovalTerms, Masker, Services
from handrail.api.resources import ResourcePool
from handrail.api.stage import ModelHandler, spec_of
from handrail.dialects.base import Dialect
from handrail.dialects.registry import DIALECTS
from handrail.effects.tools import ToolTable, ToolUse
from handrail.engine.chain import Settings, build_chain, build_meters
from handrail.engine.makers import Makers
from handrail.engine.notices import Audience
from handrail.engine.runner import LoadedStage
from handrail.policy.loading import Policy
from handrail.policy.problems import PolicyError, Problem
from handrail.policy.schema import PolicyFile, TracingOptions
from handrail.policy.stage_set import StageSet
from handrail.policy.upstreams import routing_of
from handrail.records.key_list import KeyList
from handrail.records.records import Records
from handrail.sessions.callers import Callers
from handrail.sessions.keyring import Keyring
from handrail.sessions.keys import Key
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


class Guards(NamedTuple):
    """What is built from the stages that apply to one caller."""

    chains: Mapping[Dialect, ModelHandler]
    maskers: Sequence[Masker]
    send_helper_call: ModelHandler
    templates: str


@dataclass(frozen=True)
class Runtime:
    policy: Policy
    services: Services
    callers: Callers
    sessions: SessionConfig
    chains: Mapping[Dialect, ModelHandler]
    team_guards: Mapping[str, Guards]  # For the teams that have stages of their own.
    passthrough: re.Pattern[str]  # Matches "METHOD /path".
    records: Records
    stored_keys: KeyList
    audit: AuditLog | None
    exporter: "Exporter | None"

    @cached_property
    def options(self) -> PolicyFile:
        return self.policy.options

    def for_team(self, team: str) -> "Runtime":
        if (own := self.team_guards.get(team)) is None:
            return self
        services = self.services._replace(maskers=own.maskers, send_helper_call=own.send_helper_call)
        sessions = replace(self.sessions, templates=own.templates)
        return replace(self, services=services, sessions=sessions, chains=own.chains)

    @cached_property
    def named_models(self) -> frozenset[str]:
        """The names that the policy itself gives, which records can keep as they are."""
        listed = (model for team in self.options.teams.values() for model in team.models or ())
        return frozenset((*self.options.models, *self.options.prices, *listed))

    def all_keys(self) -> Iterator[Key]:
        """Those that admins made, oldest first, and then the file's."""
        stored, in_file = self.stored_keys.by_hash, self.callers.keys
        yield from (key for hash, key in stored.items() if key.created is not None and hash not in in_file)
        for hash, key in in_file.items():
            known = stored.get(hash, key)
            yield structs.replace(key, revoked=known.revoked, revoked_by=known.revoked_by)

    def keys_by_name(self) -> dict[str, Key]:
        """For each name, the key that works, or else the latest."""
        keys = sorted(self.all_keys(), key=lambda key: key.status == "active")
        return dict(sorted({key.name: key for key in keys}.items()))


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
        self._databases: dict[str, tuple[Records, KeyList]] = {}
        self._secret = secrets.token_hex(32)

    def build(self, policy: Policy) -> Runtime:
        options = policy.options
        if options.store not in self._stores:
            self._stores[options.store] = self._open_store(options.store)
        store, secret = self._stores[options.store]
        keyring = Keyring(options.secret or [secret])
        records, stored_keys = self._open_database(options.database_url, keyring)
        is_balanced = any(len(each.urls) > 1 for each in options.upstreams.values())
        limits = options.max_hidden_turns, options.max_parallel_tools
        audience = self._audience if options.notices else None
        settings = Settings(*limits, is_balanced, bool(options.tracing), Makers(), audience)
        guards = {team: _guards(policy.stages_for(team), settings) for team in policy.stage_sets}
        shared = guards.pop("")
        services = Services(
            routing=routing_of(options),
            client=self._client,
            servers=self._servers,
            webhooks=Webhooks(self._client, options.webhook_secret or options.admin_key or self._secret),
            pool=self._pool,
            maskers=shared.maskers,
            send_helper_call=shared.send_helper_call,
            tools=ToolTable({glob: ToolUse(**dict(each)) for glob, each in options.tools.items()}),
            approval_terms=ApprovalTerms(options.approvals.timeout, options.approvals.notify),
        )
        callers = Callers(
            [key.as_key(key.key) for key in options.keys],
            required=options.requires_key,
            teams={name: team.models for name, team in options.teams.items()},
            stored=stored_keys.get,
        )
        return Runtime(
            policy,
            services,
            callers,
            SessionConfig(store, keyring, options.sessions.ttl, shared.templates),
            shared.chains,
            {team: each for team, each in guards.items() if policy.stage_sets[team].stages},
            re.compile("|".join(map(_route_pattern, options.passthrough)) or "(?!)", re.ASCII),
            records,
            stored_keys,
            self._audit_log(options.audit.path) if options.audit else None,
            self._exporter(options.tracing) if options.tracing else None,
        )

    def _open_database(self, url: str, keyring: Keyring) -> tuple[Records, KeyList]:
        if url not in self._databases:
            self._databases[url] = (records := Records(url, keyring, self.metrics)), KeyList(records)
        return self._databases[url]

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

    def put_in_force(self, runtime: Runtime) -> None:
        """Tells what outlives a reload of the policy that now counts. Call it on the event loop."""
        history = runtime.options.history
        runtime.records.keyring, runtime.records.keep = runtime.sessions.keyring, history.keep if history else None
        runtime.stored_keys.use(runtime.sessions.store, runtime.callers.keys)
        enforced = (stage for stage in runtime.policy.all_stages if stage.mode == "enforce")
        self._pool.keep(resource for stage in enforced for resource in spec_of(stage).resources)

    async def close(self) -> None:
        await self._pool.close()
        await self._client.close()
        for records, _ in self._databases.values():
            await records.close()
        for store, _ in self._stores.values():
            await store.close()
        sinks: list[AuditLog | Exporter] = [*self._audit_logs.values(), *self._exporters.values()]
        await asyncio.gather(*(asyncio.to_thread(each.close) for each in sinks))


def _guards(listed: StageSet, settings: Settings) -> Guards:
    stages = [LoadedStage(stage, spec_of(stage), listed.conditions.get(stage.name)) for stage in listed.stages]
    enforced = [each for each in listed.stages if each.mode == "enforce"]
    return Guards(
        {dialect: build_chain(stages, dialect, settings) for dialect in DIALECTS},
        [each for each in enforced if isinstance(each, Masker) and each.masks_requests],
        build_meters(stages, settings),
        "\n".join(f"{each.system} {each.lookup or ''}".lower() for each in enforced if isinstance(each, Prompt)),
    )


def _route_pattern(route: str) -> str:
    """The regex for a passthrough route. `*` is one segment: never `..`, nor anything that could decode to a slash."""
    method, _, path = route.rpartition(" ")
    return f"{method or '[A-Z]+'} " + re.escape(path).replace(r"\*", r"[\w~-][\w.:~-]*")
