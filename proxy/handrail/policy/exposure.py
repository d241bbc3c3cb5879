"""Names of hosts and origins, as the policy and the command line give them."""

import re
from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def origin_of(url: str) -> str:
    """The origin of a URL, as a browser writes it."""
    parts = urlsplit(url.lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix(_DEFAULT_PORTS.get(parts.scheme, ''))}"


def check_origin(origin: str) -> str:
    if origin != "*" and not re.fullmatch(r"[a-z][a-z0-9+.-]*://[a-z0-9_.:\[\]-]+/?", origin, re.IGNORECASE | re.ASCII):
        raise ValueError("must be a scheme and a host, with no path or wildcard, such as https://app.example.com")
    return origin if origin == "*" else origin_of(origin)


def check_host(host: str) -> str:
    if not (parts := re.fullmatch(r"([\w.-]+?)\.?(?::\d+)?", host, re.ASCII)):
        raise ValueError("must be a host's name, with no scheme or wildcard, such as gateway.example.com")
    return parts[1].lower()
