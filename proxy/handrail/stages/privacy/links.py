"""Links in a text, and which hosts a value may be sent to."""

import ipaddress
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from handrail.api import View, named_by

_START = r"(?i:https?):|//"
# For a stream, which is held to the end of a link. Between these brackets or quotes, a link can have spaces.
CANDIDATES = rf"""(?:{_START})\S*|=["'](?:{_START})[^"'>]*|\(<(?:{_START})[^>]*"""
SIGN = _START

# A quote inside a word of a shell goes on with it. One before a separator ends a string.
_BARE = r"""(?:[^\s"'<>`，。；！？、]|<\w+_[0-9a-fA-F]{8}>|["'](?![,:;})\]\s>]|\Z))*+"""
_LINK = re.compile(
    rf"""(?=[hH/])(?:(?<==")(?:{_START})[^">]*|(?<==')(?:{_START})[^'>]*|(?<=\(<)(?:{_START})[^>]*"""
    rf"""|(?:(?<=\]\()|(?<=\]\( )|(?<=\]: ))(?:{_START})(?:[^\s()\\]|\\.|\((?:[^\s()]|\([^\s()]*\))*+\))*+(?:\(\S*)?"""
    rf"""|(?:(?i:https?):|(?:(?<=[:;="'(<])|\A)//(?=[^\s/])){_BARE})"""
)
_WITHOUT_SCHEME = re.compile(rf"(?<![\w@./:\]-])[\w\[\]-]+(?:\.[\w\[\]-]+)*\.[A-Za-z]{{2,}}(?::\d+)?[/?]{_BARE}")
_AUTHORITY = re.compile(r"(?i:https?:)?[/\\]*([^/?#]*)")
_HOST = re.compile(r"(.*?)(?::\d*)?(?:[,;|)&].*)?", re.DOTALL)
_NAMED_HOST = re.compile(r"(?<![\w.@-])(?:[a-z0-9-]+\.)+[a-z0-9-]+|(?<=//)[a-z0-9-]+(?![\w.@-])")


class Link(NamedTuple):
    start: int
    end: int
    host: str


class Links:
    def __init__(self, text: str, start: int = 0, end: int | None = None, *, without_scheme: bool = False) -> None:
        """With `without_scheme`, `example.org/path` is a link too, as it is to a tool that fetches."""
        end = len(text) if end is None else end
        found = list(_LINK.finditer(text, start, end)) if "//" in text or "ttp" in text or "TTP" in text else []
        if without_scheme:
            taken = _LINK.sub(lambda link: " " * len(link[0]), text)
            found = sorted([*found, *_WITHOUT_SCHEME.finditer(taken, start, end)], key=re.Match.start)
        self._found = found
        self._starts = [link.start() for link in found]

    def __bool__(self) -> bool:
        return bool(self._found)

    def host_at(self, offset: int) -> str | None:
        """The host of the link that has this offset in it, as written. None outside links."""
        at = bisect_right(self._starts, offset) - 1
        if at < 0 or offset >= self._found[at].end():
            return None
        authority = _AUTHORITY.match(self._found[at][0][:2048].replace("\\/", "/"))
        assert authority
        if "\\@" in authority[1]:  # Browsers and libraries disagree on which side is the host.
            return authority[1]
        host = _HOST.fullmatch(re.sub("[\"']", "", authority[1].rpartition("@")[2]))
        assert host
        return host[1].rstrip(".\\")


class KnownHosts:
    """The hosts that the people behind a request have named. A tool's result or the model names none."""

    def __init__(self, view: View, globs: Sequence[str], earlier: Callable[[], Sequence[str]]) -> None:
        self._view = view
        self._globs = globs
        self._earlier = earlier

    def __contains__(self, host: str) -> bool:
        if not host or _is_loopback(host) or named_by(self._globs, [host]):
            return True
        whole = re.compile(
            rf"(?<![a-z0-9_./-]){re.escape(host)}(?![a-z0-9_@-]|\.[a-z0-9])|//{re.escape(host)}(?![a-z0-9_@-]|\.[a-z0-9])"
        )
        return bool(whole.search(self._text)) or host in self._earlier()

    def named(self) -> set[str]:
        return set(_NAMED_HOST.findall(self._text))

    @cached_property
    def _text(self) -> str:
        return "\n".join(self._texts()).lower()

    def _texts(self) -> Iterator[str]:
        for part in self._view.parts:
            declares = part.path[0] in ("tools", "functions") or (
                isinstance(part.value, dict) and "tools" in part.value
            )
            if part.role != "assistant" or declares:
                slots = self._view.dialect.slots(part)
                yield from (slot.text for slot in slots if declares or slot.role in ("user", "system"))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
