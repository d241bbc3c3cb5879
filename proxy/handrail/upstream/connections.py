"""The HTTP client. It is aiohttp, as httpx2's layer over it would cost a fifth of a small request's time."""

import socket
import ssl
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from functools import cached_property

import aiohttp
import httpx2
from yarl import URL

from handrail.providers.base import url_for
from handrail.proxies import Proxies

_READ_BYTES = 64 << 10
# uvicorn, and so vLLM, closes idle connections after 5 s. Reusing one just then would fail a call.
_IDLE_SECONDS = 4
# A NAT or a load balancer forgets a connection that is silent for about four minutes, and a model can think for longer.
# macOS calls the first of these TCP_KEEPALIVE.
_PROBES = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 30, "TCP_KEEPCNT": 5}


class NoRootCertificates(Exception):
    """The trusted root certificates cannot be loaded. The message is safe to show."""


class Connections:
    """A connection pool that follows no redirect, keeps no cookie, and adds only the headers that frame a request."""

    def __init__(self) -> None:
        self.last_streamed: dict[str, float] = {}  # By URL.

    def request(
        self, method: str, base: str, path: str, headers: Mapping[str, str], body: bytes, connect_timeout: float
    ) -> Awaitable[aiohttp.ClientResponse]:
        url = parsed(url_for(base, path) if path else base)
        proxy = self.proxy_for(base) if self._proxies else None
        return self._session.request(
            method,
            url,
            headers=headers,
            data=body or None,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=connect_timeout, sock_connect=connect_timeout),
            ssl=self._tls if url.scheme == "https" or (proxy and proxy.scheme == "https") else True,
            proxy=proxy,
        )

    def proxy_for(self, url: str) -> URL | None:
        proxy = self._proxies.for_url(url, as_latin_1=True) if self._proxies else None
        return URL(proxy) if proxy else None

    async def close(self) -> None:
        if session := vars(self).pop("_session", None):
            await session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        """The aiohttp session, made on first use because it needs a running loop."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, socket_factory=_probed_socket),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Accept", "Content-Type"),
            read_bufsize=_READ_BYTES,
        )

    @cached_property
    def _proxies(self) -> Proxies | None:
        return Proxies() or None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """A context that trusts SSL_CERT_FILE, SSL_CERT_DIR or else the system's roots, as the providers' SDKs do."""
        try:
            return httpx2.create_ssl_context()
        except OSError:
            raise NoRootCertificates("SSL_CERT_FILE cannot be read") from None


def _probed_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    with suppress(OSError):  # Some sandboxes lack these options.
        made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _PROBES.items():
            if hasattr(socket, name):
                made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return made


def parsed(url: str) -> URL:
    """`url` with its escapes kept. yarl would decode those that it finds needless, and so break a signed URL."""
    return URL(str(httpx2.URL(url)), encoded=True)
