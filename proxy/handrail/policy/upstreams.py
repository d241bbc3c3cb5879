"""Builds the upstreams and aliases that a policy names."""

from math import inf

from handrail.policy.schema import PolicyFile
from handrail.policy.upstream_options import PriceOptions
from handrail.providers import PROVIDERS
from handrail.providers.cloud import Cloud
from handrail.upstream.clouds import CloudAccess
from handrail.upstream.echo import echo_model
from handrail.upstream.routing import Price, Routing, Target, Upstream


def routing_of(options: PolicyFile) -> Routing:
    default_name = options.default_upstream or next(iter(options.upstreams), "echo")
    upstreams = {"echo": Upstream("echo", "http://echo.invalid/v1", stand_in=echo_model)}
    unsaid_taker = unsaid_credential_taker(options)
    for name, each in options.upstreams.items():
        headers = {header.lower(): value for header, value in each.headers.items()}
        provider, signs = PROVIDERS[each.api], each.signing_cloud is not None
        upstreams[name] = Upstream(
            name,
            each.servers[0],
            each.api,
            provider.key_headers(each.api_key) | headers if each.api_key else headers,
            takes_client_credential=each.forward_credentials or name == unsaid_taker,
            takes_client_account=bool(each.forward_credentials),
            cloud=CloudAccess(provider, each.cloud_settings, signs=signs) if isinstance(provider, Cloud) else None,
            speaks=tuple(each.speaks),
            urls=tuple(each.urls) if len(each.urls) > 1 else (),
            max_in_flight=each.max_in_flight or inf,
            breaker_failures=each.breaker.failures,
            breaker_cooldown=each.breaker.cooldown,
            **each.model_dump(include={"trusted", "connect_timeout", "first_token_timeout", "idle_timeout", "timeout"}),
        )
    prices = {model: _price(each) for model, each in options.prices.items()}
    aliases = {}
    for alias, own in options.models.items():
        model, upstream = own.model or alias, upstreams[own.upstream or default_name]
        aliases[alias] = Target(upstream, model, own.drop, own.set, prices.get(alias, prices.get(model)))
    return Routing(upstreams[default_name], aliases, options.unknown_models == "pass", prices)


def unsaid_credential_taker(options: PolicyFile) -> str | None:
    """The name of the upstream that gets a client's credential although it has no `forward_credentials`."""
    name = options.default_upstream or next(iter(options.upstreams), "")
    default = options.upstreams.get(name)
    if not default or options.requires_key or any(each.forward_credentials for each in options.upstreams.values()):
        return None
    return None if default.has_own_key or default.signing_cloud or default.forward_credentials is False else name


def _price(given: PriceOptions) -> Price:
    cached = (given.input if rate is None else rate for rate in (given.cache_read, given.cache_write))
    return Price(given.input, given.output, *cached)
