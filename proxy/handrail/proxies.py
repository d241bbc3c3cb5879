"""Which forward proxy a URL is reached through, by HTTPS_PROXY, HTTP_PROXY and NO_PROXY.

Each HTTP library reads these in its own way, so all of ours are given this one reading.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote_to_bytes, urlsplit

if TYPE_CHECKING:
    import requests

_PORTS = {"http": 80, "https": 443}
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):(\d+)")
_HOST = re.compile(r"[\w.:%-]+")
_GOOGLE_METADATA = "metadata.google.internal"


class UnusableProxy(OSError):
    """The variable names no proxy that we can use. The message is safe to show: it does not quote the value."""


class Proxies:
    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        def read(name: str) -> str:
            return environ.get(name, environ.get(name.upper(), "")).strip()

        self._by_scheme = {scheme: url for scheme in _PORTS if (url := read(f"{scheme}_proxy"))}
        self._exempt = re.findall(r"[^\s,;]+", read("no_proxy").lower())

    def __bool__(self) -> bool:
        return bool(self._by_scheme)

    def for_url(self, url: str, *, as_latin_1: bool = False) -> str | None:
        """The proxy's URL, with any password, or None to connect directly.

        A library that sends a login `as_latin_1` is given the spelling by which it sends the variable's own bytes.
        """
        parts = urlsplit(url)
        if not (proxy := self._by_scheme.get(parts.scheme)):
            return None
        host, port = (parts.hostname or "").removesuffix("."), parts.port or _PORTS[parts.scheme]
        if _is_local(host) or any(_covers(entry, host, port) for entry in self._exempt):
            return None
        found = urlsplit(_checked(proxy if "://" in proxy else f"http://{proxy}", f"{parts.scheme.upper()}_PROXY"))
        written, at, address = found.netloc.rpartition("@")
        login = unquote_to_bytes(os.fsencode(written))
        return f"{found.scheme}://{quote(login.decode('latin-1') if as_latin_1 else login, safe=':')}{at}{address}"

    def login_for(self, url: str) -> bytes:
        """The `user:password` that a request for the URL carries to its proxy. It is empty if there is none."""
        with suppress(UnusableProxy):
            return unquote_to_bytes(urlsplit(self.for_url(url) or "").netloc.rpartition("@")[0])
        return b""


def requests_session() -> "requests.Session":
    """A session for a library that calls out through `requests`."""
    import requests

    proxies = Proxies()

    class Session(requests.Session):
        def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
            proxy = proxies.for_url(request.url or "", as_latin_1=True)
            if options.get("verify", True) is True:
                options["verify"] = ca_bundle() or True
            return super().send(request, **{**options, "proxies": {"all": proxy} if proxy else {}})

    session = Session()
    session.trust_env = False
    return session


def ca_bundle() -> str | None:
    """The roots that the environment names. A proxy that opens TLS needs its own among them."""
    return next(filter(None, map(os.environ.get, ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"))), None)


def _checked(proxy: str, variable: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(proxy)
        # An unescaped / or # in a password would make the user's name the host.
        has_rest = parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme in _PORTS and _HOST.fullmatch(parts.hostname or "") and parts.port != 0 and not has_rest:
            return proxy
    raise UnusableProxy(f"{variable} must be an http or https URL, with any password percent-encoded")


def _address_of(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_local(host: str) -> bool:
    """Whether the host means another machine to a proxy: loopback, or the link where a cloud keeps credentials."""
    if address := _address_of(host):
        return address.is_loopback or address.is_unspecified or address.is_link_local
    return host in ("localhost", _GOOGLE_METADATA) or host.endswith(".localhost")


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether one entry of NO_PROXY names the host. No name is resolved for this."""
    entry = entry.rpartition("://")[2].removesuffix("/")
    if with_port := _WITH_PORT.fullmatch(entry):
        if int(with_port[2]) != port:
            return False
        entry = with_port[1]
    if entry == "*":
        return True
    if address := _address_of(host):
        try:
            return address in ip_network(re.sub(r"[\[\]]", "", entry), strict=False)
        except ValueError:
            return entry.endswith(".*") and host.startswith(entry.partition("*")[0])
    domain = entry.lstrip("*").strip(".")
    return host == domain or host.endswith(f".{domain}")
