"""The options of a policy's upstreams, aliases and prices."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from handrail.api.options import Duration, Headers, JsonObject, NonEmptyText, Options, check_header_value, check_url
from handrail.providers import PROVIDERS
from handrail.providers.cloud import Cloud, CloudSettings
from handrail.sessions.callers import CREDENTIAL_HEADERS

# Headers in which a provider takes its key. Any other, such as a gateway's own, goes along with the client's key.
_KEY_HEADER = re.compile(r"authorization|(?:x-)?(?:goog-)?api[-_]?key|ocp-apim-subscription-key|x-(?:api|auth)-token")


def check_upstream_url(url: str, *, needs_path: bool = True) -> str:
    parts = urlsplit(check_url(url))
    if parts.username or parts.password:
        raise ValueError("must not hold a user name or password; use api_key or headers")
    if (needs_path and not parts.path.strip("/")) or parts.path.rstrip("/").endswith("/completions"):
        raise ValueError("must be the API's base URL" + ", which ends in /v1" * needs_path)
    return url


def _check_server(url: str, info: ValidationInfo) -> str:
    """A cloud's URL may be only a host. So may that of an unknown `api`, which is an error of its own."""
    api = info.data.get("api")
    return check_upstream_url(url, needs_path=api is not None and not isinstance(PROVIDERS[api], Cloud))


def _shaped(pattern: str, example: str) -> AfterValidator:
    """For a setting that becomes a part of a URL."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"must be a plain name, such as {example}")
        return value

    return AfterValidator(check)


OptionalKey = Annotated[str, AfterValidator(lambda key: key and check_header_value(key))]

UpstreamUrl = Annotated[str, AfterValidator(_check_server)]
Positive = Annotated[int, Field(ge=1, le=10**9)]
Rate = Annotated[float, Field(ge=0, le=10**9)]


class BreakerOptions(Options):
    failures: Positive = 5
    """So many failures in a row take a server out: no connection, a timeout, a 5xx or a stream that breaks."""
    cooldown: Duration = 10
    """Until one call may try the server again."""


class UpstreamOptions(Options):
    api: Literal[tuple(PROVIDERS)] = "openai"  # type: ignore[valid-type]
    """The kind of server."""
    url: UpstreamUrl | None = None
    """The API's base URL, usually ending in /v1. For Azure, its endpoint. Bedrock's and Vertex's follow `region`."""
    urls: Annotated[list[UpstreamUrl], Field(min_length=1)] = []
    """In place of `url`: several servers with the same models."""
    speaks: Annotated[list[Literal["chat", "responses", "messages"]], Field(min_length=1)] = []
    """The APIs it serves. Others are translated to the first. Default: all it has; `anthropic`: `[messages]`."""
    api_key: OptionalKey = Field("", repr=False)
    """Sent as the provider takes it. Without one, a cloud's own library finds the credentials."""
    forward_credentials: bool | None = None
    """It gets the client's own credential, account headers and query, even in a policy with `keys`."""
    region: Annotated[str, _shaped(r"[a-z][a-z0-9-]*", "us-east-1 or europe-west1")] | None = None
    """For Bedrock and Vertex."""
    project: Annotated[str, _shaped(r"\w[\w.:-]*", "my-project")] | None = None
    """For Vertex: the Google Cloud project's id."""
    api_version: Annotated[str, _shaped(r"[\w.-]+", "2024-10-21")] | None = None
    """For Azure: the version of its dated API. Default: its v1 API."""
    headers: Headers = Field({}, repr=False)
    """More headers to send."""
    trusted: bool = False
    """It gets unmasked text."""
    connect_timeout: Duration = 10
    """To open a connection."""
    first_token_timeout: Duration = 300
    """For streams: from the request to the first content."""
    idle_timeout: Duration = 300
    """For streams: the longest silence once content has begun."""
    timeout: Duration = 1800
    """For the whole call."""
    max_in_flight: Positive | None = None
    """The most calls that one worker has open at each server."""
    breaker: BreakerOptions = BreakerOptions()
    """When a server is taken out."""

    @model_validator(mode="after")
    def _suits_its_api(self) -> Self:
        provider = PROVIDERS[self.api]
        takes, needs = (provider.takes, provider.needs) if isinstance(provider, Cloud) else ((), ())
        for name in CloudSettings._fields:
            if getattr(self, name) and name not in takes:
                raise ValueError(f"has '{name}', which means nothing to api: {self.api}")
            if not getattr(self, name) and name in needs:
                raise ValueError(f"needs '{name}', for api: {self.api}")
        if unspoken := next((each for each in self.speaks if each not in provider.can_speak), None):
            raise ValueError(f"speaks '{unspoken}', but api: {self.api} has only {' and '.join(provider.can_speak)}")
        if self.forward_credentials and (self.api_key or any(n.lower() in CREDENTIAL_HEADERS for n in self.headers)):
            raise ValueError("takes forward_credentials or a key of its own, and not both")
        return self

    @model_validator(mode="after")
    def _has_servers(self) -> Self:
        if (self.url and self.urls) or not self.servers:
            raise ValueError("takes url or urls, and not both" if self.url else "needs a url, or urls")
        if len(set(self.urls)) < len(self.urls):
            raise ValueError("has the same server twice in urls")
        provider = PROVIDERS[self.api]
        for url in self.servers:
            if isinstance(provider, Cloud) and (problem := provider.problem_with(url, self.cloud_settings)):
                raise ValueError(problem)
        return self

    @property
    def servers(self) -> list[str]:
        provider = PROVIDERS[self.api]
        default = provider.default_url(self.cloud_settings) if isinstance(provider, Cloud) else None
        return [self.url] if self.url else self.urls or ([default] if default else [])

    @property
    def cloud_settings(self) -> CloudSettings:
        return CloudSettings(self.region or "", self.project or "", self.api_version or "")

    @property
    def has_own_key(self) -> bool:
        return bool(self.api_key) or any(_KEY_HEADER.fullmatch(name.lower()) for name in self.headers)

    @property
    def signing_cloud(self) -> Cloud | None:
        """Its provider, if that is a cloud whose library must find the credentials."""
        provider = PROVIDERS[self.api]
        return provider if isinstance(provider, Cloud) and not (self.has_own_key or self.forward_credentials) else None


class AliasOptions(Options):
    upstream: str | None = None
    """Where it goes. Default: the default upstream."""
    model: NonEmptyText | None = None
    """The upstream's name for it. Default: the alias."""
    drop: list[str] = []
    """Fields to remove from the body."""
    set: JsonObject = {}
    """Fields to set in the body."""


class PriceOptions(Options):
    """For a million tokens, in one currency of your choice."""

    input: Rate
    """For tokens that the model reads."""
    output: Rate
    """For tokens that it writes."""
    cache_read: Rate | None = None
    """For input that the provider read from its cache. Default: as `input`."""
    cache_write: Rate | None = None
    """For input that the provider wrote to its cache. Default: as `input`."""
