"""The waiting that a cloud's provider leaves to us: for its library's credentials, and for a reply to decode."""

import asyncio
from collections import deque
from collections.abc import Callable
from math import inf
from time import monotonic

import aiohttp

from handrail.dialects.events import BrokenReply
from handrail.providers.cloud import Cloud, CloudSettings, Credentials, Decoder, Grant, Request

_SECONDS_BETWEEN_LOOKS = 10


class NoCredentials(Exception):
    """The library gave none. The message is the type of its error, whose own words may quote a secret."""


class CloudAccess:
    """One upstream's way into its cloud."""

    def __init__(self, provider: Cloud, settings: CloudSettings, *, signs: bool) -> None:
        """Unless it `signs`, requests have a key already, and the cloud's library is never imported."""
        self.provider = provider
        self.settings = settings
        self._signs = signs
        self._credentials: Credentials | None = None
        self._grants: deque[Grant] = deque(maxlen=2)  # A request may still be open under the one before.
        self._fetching: asyncio.Task[str] | None = None
        self._looked_again = -inf

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(secret for grant in self._grants for secret in grant.secrets)

    async def signed(self, request: Request) -> Request:
        if not self._signs:
            return request
        if not (self._grants and self._grants[-1].is_fresh()):
            # All who wait share one fetch, which goes on if any of them leaves.
            self._fetching = self._fetching or asyncio.create_task(self._renew())
            if failure := await asyncio.shield(self._fetching):
                raise NoCredentials(failure)
        return request._replace(headers={**request.headers, **self._grants[-1].headers_for(request)})

    def refused(self) -> None:
        """Looks for credentials afresh, in the background. Those from a file do not say when they end."""
        if self._signs and not self._fetching and monotonic() - self._looked_again > _SECONDS_BETWEEN_LOOKS:
            self._credentials, self._looked_again = None, monotonic()
            self._fetching = asyncio.create_task(self._renew())

    async def _renew(self) -> str:
        """Gives the type of the library's error, or "". An exception might have nobody left to take it."""
        try:
            self._grants.append(await asyncio.to_thread(self._fetch))
        except Exception as error:
            self._credentials = None  # They are looked for afresh, as the operator may have signed in by then.
            return type(error).__name__
        finally:
            self._fetching = None
        return ""

    def _fetch(self) -> Grant:
        self._credentials = self._credentials or self.provider.credentials(self.settings)
        return self._credentials.fetch()


class DecodedBody:
    """A reply's body as its decoder gives it. It has the methods by which aiohttp's body is read."""

    def __init__(self, body: aiohttp.StreamReader, decoder: Decoder, edit: Callable[[bytes], bytes]) -> None:
        self._body = body
        self._decoder = decoder
        self._edit = edit
        self._has_ended = False
        self._failure: BrokenReply | None = None  # It is raised once what came before it has been read.

    def at_eof(self) -> bool:
        return self._has_ended and not self._failure

    async def readany(self) -> bytes:
        while not (self._has_ended or self._failure):
            chunk = await self._body.readany()
            self._has_ended = not chunk
            if plain := self._decoded(chunk):
                return plain
        if self._failure:
            raise self._failure
        return b""

    def read_nowait(self) -> bytes:
        chunk = b"" if self._failure else self._body.read_nowait()
        return chunk and self._decoded(chunk)

    def _decoded(self, chunk: bytes) -> bytes:
        plain = bytearray()
        try:
            for piece in self._decoder.feed(chunk):
                plain += piece
        except BrokenReply as error:
            self._failure = error
        return self._edit(bytes(plain))
