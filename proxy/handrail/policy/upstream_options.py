"""The options of a policy's upstreams, aliases and prices."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from handrail.api.options import Duration, Headers, JsonObject, NonEmptyText, Options, check_header_value, check_url
from handrail.providers import PROVIDERS


def check_upstream_url(url: str) -> str:
    parts = urlsplit(check_url(url))
    if parts.username or parts.password:
        raise ValueError("must not hold a user name or password; use api_key or headers")
    if not parts.path.strip("/") or parts.path.rstrip("/").endswith("/completions"):
        raise ValueError("must be the API's base URL, which ends in /v1")
    return url


OptionalKey = Annotated[str, AfterValidator(lambda key: key and check_header_value(key))]

UpstreamUrl = Annotated[str, AfterValidator(check_upstream_url)]
Positive = Annotated[int, Field(ge=1, le=10**9)]
Rate = Annotated[float, Field(ge=0, le=10**9)]


class BreakerOptions(Options):
    failures: Positive = 5
    """In a row: no connection, a timeout or a server error, before the first content."""
    cooldown: Duration = 10
    """Until one call may try the server again."""


class UpstreamOptions(Options):
    url: UpstreamUrl | None = None
    """The API's base URL, which ends in /v1."""
    urls: Annotated[list[UpstreamUrl], Field(min_length=1)] = []
    """In place of `url`: several servers with the same models."""
    api: Literal[tuple(PROVIDERS)] = "openai"  # type: ignore[valid-type]
    """The kind of server."""
    speaks: Annotated[list[Literal["chat", "responses", "messages"]], Field(min_length=1)] = []
    """The dialects that it serves. A client of another is translated to the first. Default: all that its `api` has."""
    api_key: OptionalKey = Field("", repr=False)
    """Sent as a bearer token, or to Anthropic as x-api-key."""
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
    def _has_servers(self) -> Self:
        if bool(self.url) == bool(self.urls):
            raise ValueError("takes url or urls, and not both" if self.url else "needs a url, or urls")
        if len(set(self.urls)) < len(self.urls):
            raise ValueError("has the same server twice in urls")
        return self

    @property
    def servers(self) -> list[str]:
        return [self.url] if self.url else self.urls


class AliasOptions(Options):
    upstream: str | None = None
    """Default: the default upstream."""
    model: NonEmptyText | None = None
    """The upstream's name for it. Default: the alias."""
    drop: list[str] = []
    """Fields to remove from the body."""
    set: JsonObject = {}
    """Fields to set in the body."""


class PriceOptions(Options):
    """For a million tokens, in one currency of your choice."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    """Default: as `input`."""
    cache_write: Rate | None = None
    """Default: as `input`."""
