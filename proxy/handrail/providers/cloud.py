"""A provider that serves a known dialect at paths of its own, and whose library can find credentials.

The engine sends a plain request and reads a plain reply. A cloud rewrites the first and decodes the second.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Protocol
from urllib.parse import quote

from handrail.dialects.events import BrokenReply
from handrail.errors import BadRequest
from handrail.providers.base import Provider

LIBRARY_TIMEOUT = 20  # For each call that a cloud's library makes for credentials.

_MAX_WHOLE_BYTES = 1 << 20


class CloudSettings(NamedTuple):
    """The upstream's options that only clouds have. One that is not set is empty."""

    region: str = ""
    project: str = ""
    api_version: str = ""


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes


class Decoder(Protocol):
    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """The plain bytes that `chunk` completes. An empty chunk is the end. It may raise BrokenReply."""


class Grant(Protocol):
    """Credentials that a library has handed out. No method waits."""

    @property
    def secrets(self) -> tuple[str, ...]: ...

    def is_fresh(self) -> bool: ...

    def headers_for(self, request: Request) -> Mapping[str, str]: ...


class Credentials(Protocol):
    """A cloud library's credentials. Making them and `fetch` both block, so both belong in a thread."""

    def fetch(self) -> Grant: ...


class BearerGrant(NamedTuple):
    token: str
    is_fresh: Callable[[], bool]

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.token,)

    def headers_for(self, request: Request) -> Mapping[str, str]:
        return {"authorization": f"Bearer {self.token}"}


class Cloud(Provider, ABC):
    extra: str  # Of the package `handrail`.
    modules: tuple[str, ...]  # What that extra installs.
    takes: tuple[str, ...]  # Of the settings.
    needs: tuple[str, ...] = ()

    def default_url(self, settings: CloudSettings) -> str | None:
        return None

    def problem_with(self, url: str, settings: CloudSettings) -> str | None:
        """What is wrong with a URL in the policy."""
        return None

    @abstractmethod
    def request(
        self, settings: CloudSettings, base: str, method: str, path: str, headers: dict[str, str], body: bytes
    ) -> Request:
        """The request as the cloud takes it. It may raise BadRequest."""

    def decoder(self, path: str, status: int, received: Mapping[str, str], relayed: dict[str, str]) -> Decoder | None:
        """What makes the reply to `path` plain, if it is not. `relayed`, the headers that go on, is edited to match."""
        return None

    @abstractmethod
    def credentials(self, settings: CloudSettings) -> Credentials: ...


class WholeDecoder:
    """Rewrites a short body once all of it has come."""

    def __init__(self, rewrite: Callable[[bytes], bytes]) -> None:
        self._rewrite = rewrite
        self._body = bytearray()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        self._body += chunk[: _MAX_WHOLE_BYTES + 1 - len(self._body)]
        if len(self._body) > _MAX_WHOLE_BYTES:
            raise BrokenReply(f"sent an error or a count of over {_MAX_WHOLE_BYTES >> 20} MB")
        if not chunk:
            yield self._rewrite(bytes(self._body))


def segment(model: object, safe: str = ":@") -> str:
    """A model's name as one segment of a path."""
    if not isinstance(model, str) or not model:
        raise BadRequest("'model' is required, as this upstream takes it in the path.")
    # Some servers decode a path, or drop what follows a semicolon, before they resolve its dots.
    if any(piece.partition(";")[0] in (".", "..") for piece in re.split(r"[/\\]", model)):
        raise BadRequest("'model' must not be or hold '.' or '..' as a part of a path.")
    return quote(model, safe=safe, errors="replace")
