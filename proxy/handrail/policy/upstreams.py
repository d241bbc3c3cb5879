"""Builds the upstreams and aliases that a policy names."""

import re
from math import inf

from handrail.policy.schema import PolicyFile
from handrail.policy.upstream_options import PriceOptions
from handrail.providers import PROVIDERS
from handrail.upstream.echo import echo_model
from handrail.upstream.routing import Price, Routing, Target, Upstream

# Headers in which a provider takes its key. Any other, such as a gateway's own, goes along with the client's key.
_KEY_HEADER = re.compile(r"authorization|(?:x-)?(?:goog-)?api[-_]?key|ocp-apim-subscription-key|x-(?:api|auth)-token")


def routing_of(options: PolicyFile) -> Routing:
    default_name = options.default_upstream or next(iter(options.upstreams), "echo")
    upstreams = {"echo": Upstream("echo", "http://echo.invalid/v1", stand_in=echo_model)}
    for name, each in options.upstreams.items():
        headers = {header.lower(): value for header, value in each.headers.items()}
        has_own_key = bool(each.api_key) or any(map(_KEY_HEADER.fullmatch, headers))
        upstreams[name] = Upstream(
            name,
            each.servers[0],
            each.api,
            PROVIDERS[each.api].key_headers(each.api_key) | headers if each.api_key else headers,
            takes_client_credential=name == default_name and not has_own_key and not options.keys,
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


def _price(given: PriceOptions) -> Price:
    cached = (given.input if rate is None else rate for rate in (given.cache_read, given.cache_write))
    return Price(given.input, given.output, *cached)
