"""Cuts a policy off from the world: its store is memory, and every request that it makes goes to a script."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from handrail.api.stage import Stage
from handrail.engine.user_stages import as_user_stage
from handrail.policy.company_options import KeyOptions
from handrail.policy.loading import Policy, Source
from handrail.policy.runtime import SharedResources
from handrail.policy.schema import PolicyFile
from handrail.policy.upstream_options import UpstreamOptions
from handrail.server.app import App
from handrail.telemetry.record import Record
from handrail.testing.replies import Raw, moderation
from handrail.testing.scripted import UPSTREAM_HEADER, Script, ScriptedServer, Seen
from handrail.testing.stand_ins import StandIns, Tools
from handrail.upstream.client import Client, Exchange
from handrail.upstream.routing import Upstream

ADMIN_KEY = "for tests"

_TIMEOUT = 60
_ORIGIN = re.compile(r"[^/]*//[^/?]*")


class ScriptedServices(ScriptedServer):
    """The scripted models, with separate scripts for the other services, so that none takes another's reply."""

    def __init__(self) -> None:
        self.embeddings = Script()
        self.moderation = Script(moderation)
        self.webhook = Script({"action": "allow"})
        self.lookup = Script({})
        super().__init__()

    def reply_to(self, seen: Seen) -> Raw:
        if not seen.upstream:
            return (self.lookup if seen.method == "GET" else self.webhook).reply_to(seen)
        script = {"/v1/embeddings": self.embeddings, "/v1/moderations": self.moderation}.get(seen.path)
        return script.reply_to(seen) if script else super().reply_to(seen)


class _RedirectingClient(Client):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url

    def exchange(self, upstream: Upstream, record: Record | None = None, *, stream: bool = False) -> Exchange:
        if upstream.api:
            headers = {**upstream.headers, UPSTREAM_HEADER: upstream.name}
            upstream = replace(upstream, url=self._url, headers=headers, cloud=None)  # A script needs no signature.
        else:
            upstream = replace(upstream, url=_ORIGIN.sub(self._url.removesuffix("/v1"), upstream.url, count=1))
        return super().exchange(upstream, record, stream=stream)


@dataclass(frozen=True)
class OfflineSource(Source):
    checks_machine: bool = False  # No sandbox is started.
    content: bytes | None = None  # In place of the file's.
    classes: Mapping[str, type[Stage]] = field(default_factory=dict)

    def read(self) -> bytes:
        return super().read() if self.content is None else self.content

    def parse(self, content: bytes) -> Policy:
        policy = super().parse(content)
        # The echo model is no stand-in for a script: its replies are never restored.
        upstreams = policy.options.upstreams or {"default": UpstreamOptions(url="http://scripted.invalid/v1")}
        changes = {"store": "memory", "database": "memory", "history": False, "upstreams": upstreams}
        return replace(policy, options=policy.options.model_copy(update=changes | {"audit": None, "tracing": None}))

    def completed(self, options: PolicyFile) -> PolicyFile:
        # A test can name a team in place of a key, and must not start to fail on the day that a key expires.
        keys = [key.model_copy(update={"expires": None}) for key in options.keys]
        teams = [team for team in options.teams if all(key.name != team for key in keys)]
        keys += (KeyOptions(name=team, key=f"for tests of {team}", team=team) for team in teams)
        changes = {"admin_key": options.admin_key or ADMIN_KEY} | ({"keys": keys} if keys else {})
        return super().completed(options.model_copy(update=changes))

    def stages_given(self) -> Mapping[str, type[Stage]]:
        return {use: as_user_stage(kind, use) for use, kind in self.classes.items()}


class OfflineApp(App):
    def __init__(self, source: OfflineSource, services: ScriptedServices, tools: Tools) -> None:
        super().__init__(source, SharedResources(_RedirectingClient(services.url), StandIns(tools)))
        self._by_id: dict[str, Record] = {}

    @property
    def policy(self) -> Policy:
        return self._policy.current.policy

    def served(self, record: Record) -> None:
        self._by_id[record.id] = record

    def record(self, id: str) -> Record:
        """Waits for a request's record. A stage in shadow may still be at work when the reply has gone out."""
        deadline = time.monotonic() + _TIMEOUT
        while id not in self._by_id and time.monotonic() < deadline:
            time.sleep(0.002)
        return self._by_id.pop(id)
