"""The HTTP client. It is aiohttp, as httpx2's layer over it would cost a fifth of a small request's time."""

import ssl
from collections.abc import Awaitable, Mapping
from functools import cached_property

import aiohttp
import httpx2
from yarl import URL

_READ_BYTES = 64 << 10
# uvicorn, and so vLLM, closes idle connections after 5 s. Reusing one just then would fail a call.
_IDLE_SECONDS = 4


class NoRootCertificates(Exception):
    """The trusted root certificates cannot be loaded. The message is safe to show."""


class Connections:
    """A connection pool that follows no redirect, keeps no cookie, and adds only the headers that frame a request."""

    def __init__(self) -> None:
        self.last_streamed: dict[str, float] = {}  # By URL.

    def request(
        self, method: str, base: str, path: str, headers: Mapping[str, str], body: bytes, connect_timeout: float
    ) -> Awaitable[aiohttp.ClientResponse]:
        url = _url_for(base, path) if path else _parsed(base)
        return self._session.request(
            method,
            url,
            headers=headers,
            data=body or None,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=connect_timeout, sock_connect=connect_timeout),
            ssl=self._tls if url.scheme == "https" else True,
        )

    async def close(self) -> None:
        if session := vars(self).pop("_session", None):
            await session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        """The aiohttp session, made on first use because it needs a running loop."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Accept", "Content-Type"),
            read_bufsize=_READ_BYTES,
        )

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """A context that trusts SSL_CERT_FILE, SSL_CERT_DIR or else the system's roots, as the providers' SDKs do."""
        try:
            return httpx2.create_ssl_context()
        except OSError:
            raise NoRootCertificates("SSL_CERT_FILE cannot be read") from None


def _url_for(base: str, path: str) -> URL:
    base, _, own_query = base.partition("?")
    path, _, query = path.partition("?")
    base = base.rstrip("/")
    url = base + path.removeprefix("/v1") if path.startswith("/v1/") else base.removesuffix("/v1") + path
    query = "&".join(filter(None, (own_query, query)))
    return _parsed(f"{url}?{query}" if query else url)


def _parsed(url: str) -> URL:
    """`url` with its escapes kept. yarl would decode those that it finds needless, and so break a signed URL."""
    return URL(str(httpx2.URL(url)), encoded=True)
