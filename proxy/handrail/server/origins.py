"""Keeps web pages from using a Handrail that their visitor can reach, unless the policy names them."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from handrail.errors import BadRequest
from handrail.hosts import is_loopback
from handrail.policy.exposure import origin_of
from handrail.policy.schema import PolicyFile

_EXPOSED = ("x-handrail-request-id", "x-handrail-upstream", "x-handrail-action", "x-request-id", "request-id")
_USUAL_NAMES = ("127.0.0.1", "localhost", "host.docker.internal")
_RETRY_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry")


def is_cross_origin(headers: Mapping[str, str], options: PolicyFile, on_loopback: bool) -> bool:
    """Whether the request is from one of `allowed_origins`. Raises for any other foreign Origin or Host."""
    host, origin, public = headers.get("host", ""), headers.get("origin"), options.public_url
    # A page can point its own name at 127.0.0.1, and is then of the same origin as far as its browser knows.
    if on_loopback and host and not _is_ours(_name_in(host), options):
        message = "This Host is not one of Handrail's. Behind a proxy, list it in the policy's allowed_hosts."
        raise BadRequest(message, "host_not_allowed", 403)
    if origin is None or origin.lower().partition("://")[2] == host.lower() != "":
        return False
    if origin.lower() in options.allowed_origins or "*" in options.allowed_origins:
        return True
    if public and origin.lower() == origin_of(public):
        return False
    raise BadRequest("This Origin is not in the policy's allowed_origins.", "origin_not_allowed", 403)


def with_cors(app: ASGIApp) -> ASGIApp:
    """`app` with CORS headers for any origin. Use it only once the request's origin has been checked."""
    return CORSMiddleware(
        app,
        allow_origin_regex=".*",
        allow_methods=["*"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=(*_EXPOSED, *_RETRY_HEADERS),
    )


def _name_in(host: str) -> str:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return name.lower().removesuffix(".")


def _is_ours(name: str, options: PolicyFile) -> bool:
    if name in _USUAL_NAMES or name in options.allowed_hosts or name.endswith(".localhost") or is_loopback(name):
        return True
    return options.public_url is not None and name == urlsplit(options.public_url).hostname
