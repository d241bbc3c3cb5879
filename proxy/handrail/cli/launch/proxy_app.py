"""How the proxy of one command differs from a served one: in its policy, its store and its default upstream."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

from starlette.types import Scope

from handrail.api.options import check_url
from handrail.api.resources import ResourcePool
from handrail.cli import CommandError
from handrail.cli.launch.codex import ACCOUNT_HEADER
from handrail.cli.launch.plan import PROVIDER_HEADER, Provider
from handrail.cli.launch.terminal import Terminal
from handrail.dialects.registry import MESSAGES
from handrail.policy.loading import COMMAND_LINE_UPSTREAM, Policy, Source
from handrail.policy.runtime import Runtime, SharedResources
from handrail.policy.schema import PolicyFile
from handrail.policy.upstream_options import UpstreamOptions
from handrail.policy.upstreams import unsaid_credential_taker
from handrail.server.app import App
from handrail.sessions.callers import KEY_HEADER
from handrail.sessions.keys import MADE_PREFIX
from handrail.store.base import Store
from handrail.upstream.client import Client

KEY_VARIABLE = "HANDRAIL_KEY"

_KEYED_METHODS = ("fields", "swap", "drop", "push", "latest")
_PRIVATE_KEYS = ("approvals", "decision", "paused:")


@dataclass(frozen=True)
class RunSource(Source):
    """A policy that is read once, since the agent that it guards can edit the file."""

    providers: Mapping[str, Provider] = field(default_factory=dict)
    key: str = field(default="", repr=False)  # The person's Handrail key: for this policy, or for `upstream`.
    # Those in use: none, if the policy or the command line names an upstream.
    followed: dict[str, Provider] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def _content(self) -> bytes:
        return super().read()

    def read(self) -> bytes:
        return self._content

    def prepare(self, policy: Policy) -> None:
        super().prepare(policy)
        self.files.clear()  # So that they are not watched.

    def completed(self, options: PolicyFile) -> PolicyFile:
        options = super().completed(
            options.model_copy(update={"notices": True, "public_url": None, "drain_timeout": 0})
        )
        if self.key and options.requires_key and not (self.upstream or self.is_own_key(options)):
            raise CommandError(f"{KEY_VARIABLE} is not one of the policy's keys.")
        if options.upstreams:
            return self._with_own_seat(options)
        self.followed.update(self.providers)
        for name, provider in self.providers.items():
            try:
                check_url(provider.url)
            except ValueError as error:
                raise CommandError(f"The base URL of the provider '{name}' {error}.") from None
        # Unchecked, since a client's base URL need not end in /v1.
        first = next(iter(self.providers.values()))
        upstream = UpstreamOptions.model_construct(url=first.url, forward_credentials=True)
        return options.model_copy(update={"upstreams": {COMMAND_LINE_UPSTREAM: upstream}})

    def is_own_key(self, options: PolicyFile) -> bool:
        may_be_made = options.requires_key and not self.upstream and self.key.startswith(MADE_PREFIX)
        return may_be_made or any(each.key == self.key for each in options.keys)

    def sends_key(self, options: PolicyFile) -> bool:
        """Whether the key is for another Handrail, which `--upstream` names."""
        return bool(self.key and self.upstream) and not self.is_own_key(options)

    def _with_own_seat(self, options: PolicyFile) -> PolicyFile:
        """The options, in which an upstream that gets the person's credential gets the rest of their account too."""
        is_given_one = self.upstream and (self.key or not options.requires_key)
        if not (name := COMMAND_LINE_UPSTREAM if is_given_one else unsaid_credential_taker(options)):
            return options
        changes: dict[str, Any] = {"forward_credentials": True}
        if self.sends_key(options):
            changes["headers"] = {KEY_HEADER: self.key}
        upstream = options.upstreams[name].model_copy(update=changes)
        return options.model_copy(update={"upstreams": {**options.upstreams, name: upstream}})


class RunApp(App):
    def __init__(self, source: RunSource, terminal: Terminal) -> None:
        super().__init__(source, _RunResources(Client(), ResourcePool(), terminal))
        self.terminal = terminal
        self._providers = source.followed
        self._key = source.key if source.is_own_key(self.options) else ""
        self.requests = 0

    def runtime_for(self, scope: Scope) -> Runtime:
        """The runtime, with the provider that the client meant as its default upstream."""
        runtime, headers = super().runtime_for(scope), scope["state"]["headers"]
        self.requests += scope["method"] == "POST"  # Not a client's check that the address answers.
        if self._key:  # It is added here, as not every client can be given a header.
            headers.setdefault(KEY_HEADER, self._key)
        if not self._providers:
            return runtime
        name, routing = self._provider_for(scope["path"], headers), runtime.services.routing
        provider = self._providers[name]
        sent = (each for each in map(str.lower, provider.headers) if each in headers)
        needed = {each: headers[each] for each in sent if not runtime.callers.is_key(headers[each])}
        api = "anthropic" if name == "anthropic" else "openai"
        default = replace(routing.default, url=provider.url, api=api, headers=needed)
        return replace(runtime, services=runtime.services._replace(routing=replace(routing, default=default)))

    def _provider_for(self, path: str, headers: Mapping[str, str]) -> str:
        if headers.get(PROVIDER_HEADER) in self._providers:
            return headers[PROVIDER_HEADER]
        if ACCOUNT_HEADER in headers and "chatgpt" in self._providers:
            return "chatgpt"
        return "anthropic" if "anthropic-version" in headers or path.startswith(MESSAGES.path) else "openai"


class _RunResources(SharedResources):
    def _open_store(self, url: str) -> tuple[Store, str]:
        store, secret = super()._open_store(url)
        return cast(Store, _WithOwnApprovals(store)), secret


class _WithOwnApprovals:
    """A store in which approvals and decisions are this run's alone. Sessions and budgets outlast it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._suffix = f":{secrets.token_hex(8)}"

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._store, name)
        if name not in _KEYED_METHODS:
            return method
        return lambda key, *rest: method(key + self._suffix if key.startswith(_PRIVATE_KEYS) else key, *rest)
