"""Links in a text, and which hosts a value may be sent to."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from handrail.api import View, named_by
from handrail.hosts import is_loopback

SIGN = r"(?i:https?):|//"
# For a stream, which is held to the end of a link. Between these brackets or quotes, a link can have spaces.
CANDIDATES = "|".join(
    [
        rf"(?:\b{SIGN})\S*",
        *(rf"=\s?\s?{quote}\s?\s?(?:{SIGN})[^{quote}]*" for quote in "\"'"),
        rf"<(?:{SIGN})[^>]*",
    ]
)

# A quote inside a word of a shell goes on with it. One before a separator ends a string.
_BARE = r"""(?:[^\s"'<>`，。；！？、]|<\w+_[0-9a-fA-F]{8}>|["'](?![,:;})\]\s>]|\Z))*+"""
_STARTS = re.compile(r"(?=[hH/])(?:(?i:https?):(?:\\?/)*|(?<=:)//(?=[^\s/])|(?<![\w/])//(?=[^\s/]*[^\s/.][./?]\S))")
_HTTP = re.compile(r":(?i:(?<=http:)|(?<=https:))")  # A search that starts with a fixed character is far quicker.
_UP_TO = {end: re.compile(f"[^{end}]*") for end in "\"'>"}
_OPENING = re.compile(r"""(?:=\s*(["'])\s*|(?:\(|\]:)\s*(<)|(\]\(|\]:)\s*)\Z""")
_IN_MARKDOWN = re.compile(r"(?:[^\s()\\]|\\.|\((?:[^\s()]|\([^\s()]*\))*+\))*+(?:\(\S*)?")
_IN_PROSE = re.compile(_BARE)
_WITHOUT_SCHEME = re.compile(
    r"(?<![\w@./:\[\]-])(?=[\w\[\].-]++(?<!\.)(?:(?<=[A-Za-z]{2})|(?<=\d))(?::\d+)?[/?]|[\w\[.-]*+\][\w-]*+\.[\w-]++\.\w)"
    r"(?=[\w\[\]-]++\.)"
)
_AUTHORITY = re.compile(r"(?i:https?:)?(?:\\?/|\\)*+(?:[^/?#@]*+(?<!\\)@)*+((?:[^/?#\\]|\\(?!/))*+)")
# What follows a separator is another field or command, unless it goes on like a name.
_HOST = re.compile(r"[^,;|)&]*+(?![^.]*+\.[\w\[])|.*", re.DOTALL)
_PORT = re.compile(r":\d*\Z")
_MOST_INSIDE = 8
_LONGEST_HOST = 512
_NAMED_HOST = re.compile(r"(?<![\w.@-])(?:[a-z0-9-]+\.)+[a-z0-9-]+|(?<=//)[a-z0-9-]+(?![\w.@-])")


class Link(NamedTuple):
    start: int
    end: int
    inner: list[int]  # Where other links start in it. A client may take any of them for the link.


class Links:
    def __init__(
        self, text: str, start: int = 0, end: int | None = None, *, is_command: bool = False, fetches: bool = False
    ) -> None:
        """In a command, a link goes on to its closing quote. To one that `fetches`, `example.org/path` is a link."""
        self._text, self._is_command = text, is_command
        self._found: list[Link] = []
        self._hosts: dict[int, tuple[int, int]] = {}
        end = len(text) if end is None else end
        has_sign = text.find("//", start, end) >= 0 or _HTTP.search(text, start, end)
        starts = [each.start() for each in _STARTS.finditer(text, start, end)] if has_sign else []
        bare = {each.start() for each in _WITHOUT_SCHEME.finditer(text, start, end)} if fetches else set()
        for at in sorted({*starts, *bare}):
            if not self._found or at >= self._found[-1].end:
                self._found.append(Link(at, self._end_of(at, end), []))
            elif at not in bare:
                self._found[-1].inner.append(at)

    def __bool__(self) -> bool:
        return bool(self._found)

    def as_one(self) -> None:
        """Has the link that starts the text go on to its end, as in an argument that is a URL."""
        if self._found and not self._text[: self._found[0].start].strip():
            starts = [at for link in self._found for at in (link.start, *link.inner)]
            self._found = [Link(starts[0], len(self._text), starts[1:])]

    def hosts_at(self, offset: int, text: str | None = None) -> list[str]:
        """The hosts of the links that have this offset in them, as written here or in a `text` of the same layout."""
        at = bisect_right(self._found, offset, key=attrgetter("start")) - 1
        if at < 0 or offset >= (link := self._found[at]).end:
            return []
        text, count = text or self._text, bisect_right(link.inner, offset)
        spans = [self._host_of(start, link.end) for start in (link.start, *link.inner[: min(count, _MOST_INSIDE)])]
        hosts = [_PORT.sub("", re.sub("[\"']", "", text[start:end])).rstrip(".\\") for start, end in spans]
        return hosts if count <= _MOST_INSIDE else [*hosts, "several hosts"]

    def _end_of(self, start: int, end: int) -> int:
        before = self._text[max(0, start - 16) : start]
        quote, angle, markdown = found.groups() if (found := _OPENING.search(before)) else ("", "", "")
        if self._is_command and before.endswith(("'", '"')):
            return max(_reach(each, self._text, start, end) for each in (_UP_TO[before[-1]], _IN_PROSE))
        pattern = _UP_TO[quote or ">"] if quote or angle else _IN_MARKDOWN if markdown else _IN_PROSE
        return _reach(pattern, self._text, start, end)

    def _host_of(self, start: int, end: int) -> tuple[int, int]:
        if start not in self._hosts:
            authority = _AUTHORITY.match(self._text, start, end)
            assert authority
            low, high = authority.span(1)
            self._hosts[start] = low, min(_reach(_HOST, self._text, low, high), low + _LONGEST_HOST)
        return self._hosts[start]


def _reach(pattern: re.Pattern[str], text: str, start: int, end: int) -> int:
    match = pattern.match(text, start, end)
    return match.end() if match else start


class KnownHosts:
    """The hosts that the people behind a request have named. A tool's result or the model names none."""

    def __init__(self, view: View, globs: Sequence[str], earlier: Callable[[], Sequence[str]]) -> None:
        self._view = view
        self._globs = globs
        self._earlier = earlier
        self._is_known: dict[str, bool] = {}

    def __contains__(self, host: str) -> bool:
        if host not in self._is_known:
            self._is_known[host] = self._look_up(host)
        return self._is_known[host]

    def _look_up(self, host: str) -> bool:
        if not host or is_loopback(host.strip("[]")) or named_by(self._globs, [host]):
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
