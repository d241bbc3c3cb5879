"""Keeps the credentials that we send to an upstream out of its errors, which often quote them."""

import base64
import html
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from urllib.parse import parse_qsl, unquote, urlsplit

from handrail.dialects.error_text import Edit
from handrail.proxies import Proxies
from handrail.upstream.routing import Upstream

_SECRET_NAME = re.compile(r"auth(?!or(?!iz))|key|token(?!s)|secret|passw|cookie|credential|signature", re.IGNORECASE)
_LOOKS_RANDOM = re.compile(r"(?=[A-Za-z]{0,15}\d)[A-Za-z\d]{16}")
_ACCOUNT_NAMES = ("openai-organization", "openai-project")
# A shorter key, or one of these, is a placeholder for a server that needs none. Its errors use such words themselves.
_MIN_LENGTH = 4
_PLACEHOLDERS = ("ollama", "vllm", "none", "null", "empty", "dummy", "local", "lm-studio", "not-needed", "unused")
_MIN_LENGTH_INSIDE_WORDS = 8


def credential_remover(upstream: Upstream) -> Edit | None:
    """A function that redacts the upstream's credentials in a text, or None if it is sent none of ours."""
    granted = upstream.cloud.secrets if upstream.cloud else ()
    urls, headers = upstream.urls or (upstream.url,), tuple(upstream.headers.items())
    # Without a tunnel, a forward proxy's own error page stands as the upstream's reply, and may quote the request.
    for url in urls:
        if url.lower().startswith("http:") and (login := Proxies().login_for(url)):
            token = base64.b64encode(login if b":" in login else login + b":").decode()
            headers += (("proxy-authorization", f"Basic {token}"),)
    return _remover(urls, headers, granted)


@lru_cache(maxsize=256)
def _remover(urls: tuple[str, ...], headers: tuple[tuple[str, str], ...], granted: tuple[str, ...]) -> Edit | None:
    found = {*granted, *(secret for name, value in headers for secret in _secrets_in(name, value))}
    for url in map(urlsplit, urls):
        found.add(unquote(url.password or ""))
        found.update(secret for name, value in parse_qsl(url.query) for secret in _secrets_in(name, value))
    secrets = [each for each in found if len(each) >= _MIN_LENGTH and each.lower() not in _PLACEHOLDERS]
    secrets.sort(key=len, reverse=True)
    if not secrets:
        return None
    # Compiled at the first error, and then cached by `re`.
    return partial(re.sub, "|".join(map(_pattern, secrets)), "[REDACTED]")


def _secrets_in(name: str, value: str) -> Iterator[str]:
    if name in _ACCOUNT_NAMES or not (_SECRET_NAME.search(name) or _LOOKS_RANDOM.search(value)):
        return
    scheme, _, rest = value.strip().partition(" ")
    yield rest.strip() if rest and scheme.isalpha() else value.strip()
    if name == "cookie":
        yield from (pair.partition("=")[2].strip() for pair in value.split(";"))
    if scheme.lower() == "basic":
        with suppress(ValueError):
            yield base64.b64decode(rest).decode().partition(":")[2]


def _pattern(secret: str) -> str:
    spelled = "".join(map(_any_spelling, secret))
    return spelled if len(secret) >= _MIN_LENGTH_INSIDE_WORDS else rf"(?<![A-Za-z\d]){spelled}(?![A-Za-z\d])"


def _any_spelling(character: str) -> str:
    """A pattern for the character, plain or escaped: an error may quote the key inside JSON, a URL or HTML."""
    code, plain = ord(character), re.escape(character)
    if character.isalnum():
        return rf"(?:{plain}|\\{{1,4}}u(?i:{code:04x}))"
    escapes = rf"(?i:\\{{1,4}}u{code:04x}|%{code:02x}|&#x{code:x};|&#{code};)"
    return rf"(?:{escapes}|{re.escape(html.escape(character))}|\\{{0,4}}{plain})"
