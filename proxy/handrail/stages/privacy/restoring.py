"""Puts values back into a reply, each in the spelling that its place needs, and never into a stranger's link."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from propcache import cached_property

from handrail import jsonio
from handrail.detect.entities import INERT
from handrail.detect.patterns import searcher
from handrail.detect.reading import Edit, Hit, apply_edits, starts_like_json
from handrail.detect.rules import Span
from handrail.effects.tools import Form
from handrail.jsonio import Json, Path
from handrail.stages.privacy import json_strings
from handrail.stages.privacy.garbled import Spellings, entity_of
from handrail.stages.privacy.links import KnownHosts, Links
from handrail.stages.privacy.placeholders import PlaceholderTable, Value
from handrail.stages.privacy.sources import out_of_literal
from handrail.stages.privacy.traces import Origin, Restored

IN_STRANGERS_LINK = "?"  # The entity of a placeholder that must stay one.

_IS_PLAIN = re.compile(r"[\w@+=:,./-]*")  # No shell and no string gives these a meaning.
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]*)")
_FETCHES = re.compile(r"\b(?:curl|wget|https?|xh|aria2c)\s")
_HOLDS_URL = re.compile(r"(?i:url|uri|link|href|endpoint|src)s?$")
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.DOTALL)
_URL_WITH_QUERY = re.compile(r"\s*(?i:https?):[^\s?]*\?.*")
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_ASSIGNED = re.compile(r"""\b(\w+)=\\?["']?\Z""")
_ONLY_CODE = re.compile(r'(?<=")[0-9a-f]{8}(?=\\?")')
_HAS_ONLY_CODE = searcher(r'"[0-9a-f]{8}\\?"')
_VARIABLE = re.compile(r"\$\{?(\w+)")

_TO_STRANGER = (
    "It would put a masked value into a link to {}, a host that the user has not named. "
    "Leave the value out of the link, or ask the user to name the host."
)
_NO_SPELLING = (
    "A masked value in it has characters that would be read as code there. "
    "Pass the placeholder as a quoted argument or an environment variable, or write it with a file tool."
)


class Command(NamedTuple):
    """Says that a text will be run."""

    form: Form
    earlier: Sequence[str] = ()  # For an item of an argv list, the items before it.


class Restorer:
    def __init__(
        self,
        table: PlaceholderTable,
        spellings: Spellings,
        hosts: KnownHosts,
        origins: Callable[[], Iterable[Origin]],
        on_restored: Callable[[Value, Restored | None], None],
        reasons: dict[str, str],
    ) -> None:
        """It adds to `reasons` why it has left a placeholder as it is, by its code."""
        self._reasons = reasons
        self._table = table
        self._spellings = spellings
        self._hosts = hosts
        self._all_origins = origins
        self._on_restored = on_restored

    @cached_property
    def _origins(self) -> Mapping[tuple[str, str], set[str]]:
        details: dict[tuple[str, str], set[str]] = defaultdict(set)
        for digest, kind, detail in self._all_origins():
            details[digest, kind].add(detail)
        return details

    def _placeholders(self, text: str, start: int = 0, end: int | None = None) -> list[tuple[re.Match[str], Value]]:
        found = ((match, self._value_of(match)) for match in self._spellings.find(text, start, end))
        return [(match, value) for match, value in found if value]

    def may_have_placeholders(self, text: str) -> bool:
        return self._spellings.may_be_in(text)

    def with_whole_placeholders(self, text: str) -> str:
        """The text with a placeholder for each string that has nothing but its code."""

        def whole(code: re.Match[str]) -> str:
            return value.short if (value := self._table.with_code(code[0])) else code[0]

        return (
            _ONLY_CODE.sub(whole, text) if _HAS_ONLY_CODE(data := jsonio.utf8(text), 0, len(data))[0][0] >= 0 else text
        )

    def _value_of(self, match: re.Match[str]) -> Value | None:
        return self._table.meant_by(entity_of(match), match["code"].lower())

    def _stranger_at(self, links: Links, offset: int, value: Value) -> str | None:
        """The host of the link at this offset, unless the value may go there."""
        for host in links.hosts_at(offset):
            real = apply_edits(host, [(*match.span(), own.text) for match, own in self._placeholders(host)]).lower()
            if real not in self._origins[value.digest, "host"] and real not in self._hosts:
                return host
        return None

    # A flowing text is restored through a scanner, which these two refine for.

    def garbled_in(self, text: str, start: int, end: int) -> Iterator[Span]:
        found = self._placeholders(text, start, end + 1)
        return (Span(*match.span(), INERT) for match, _ in found if match.end() <= end)

    def refused_in_link(self, text: str, start: int, end: int) -> Iterator[Span]:
        found = self._placeholders(text, start, end)
        links = Links(text, start, end) if found else None
        for match, value in found:
            if links and self._stranger_at(links, match.start(), value):
                yield Span(*match.span(), IN_STRANGERS_LINK)

    def in_flowing_text(self, hit: Hit) -> str | None:
        value = self._table.find(hit) or next((value for _, value in self._placeholders(hit.value)), None)
        if value is None:
            return None
        spelling = self._in_json(value, hit.before, len(hit.before), in_string=False)
        return self._written(value, spelling, hit.before)

    def in_json(self, document: str, schema: Json, commands: Mapping[Path, Command] | None) -> str:
        """Restores a call's arguments or, with no `commands`, a reply that is JSON."""
        if not self._placeholders(document):
            return document
        edits: list[Edit] = []
        for path, start, end, is_key in json_strings.strings_in(document):
            token = document[start:end]
            if not (found := self._placeholders(token)):
                continue
            match, value = found[0]
            is_whole = not is_key and match[0] == token.strip('"')
            if is_whole and self._is_number(value, json_strings.types_at(schema, path), str(path[-1]) if path else ""):
                new = self._written(value, value.text, "")
            elif token[0] != '"':
                new = f'"{jsonio.escape(self._written(value, value.text, ""))}"'
            elif commands is None:
                new = self.in_text(token, is_document=True)
            elif isinstance(text := jsonio.parse_leniently(token), str) and text != token:
                holds_url = any(isinstance(step, str) and _HOLDS_URL.search(step) for step in path[-2:])
                restored = self.in_text(text, None if is_key else commands.get(path), holds_url=holds_url)
                new = token if restored == text else f'"{jsonio.escape(restored)}"'
            else:  # It has a raw line break or a stray backslash, which a lenient client would take.
                new = self.in_text(token, commands.get(path), is_document=True)
            edits.append((start, end, new))
        return apply_edits(document, edits)

    def in_text(
        self, text: str, command: Command | None = None, *, holds_url: bool = False, is_document: bool = False
    ) -> str:
        """Restores one whole text: a file's content, a command, or any other argument."""
        found = self._placeholders(text)
        if not found:
            return text
        links = _links_in(text, command, holds_url)
        uses = _variables_in_links(text, links) if command and links else {}
        is_document = is_document or (not command and bool(starts_like_json(text)))
        markers = [f"handrail{number}x{value.digest[:8]}" for number, (_, value) in enumerate(found)]
        marked = apply_edits(text, [(*match.span(), marker) for (match, _), marker in zip(found, markers, strict=True)])
        edits: list[Edit] = []
        in_string, reached = False, 0
        for (match, value), marker in zip(found, markers, strict=True):
            start, end = match.span()
            if is_document:
                in_string ^= _ESCAPE_OR_QUOTE.findall(text, reached, start).count('"') % 2 == 1
            line, reached = text[max(reached, start - 64) : start].rpartition("\n")[2], end
            variable = _ASSIGNED.search(line) if uses else None
            places = [start, *(uses.get(variable[1], {}).values() if variable else ())]
            if stranger := next(filter(None, (self._stranger_at(links, at, value) for at in places)), None):
                self._reasons[match["code"]] = _TO_STRANGER.format(self._spellings.hidden(stranger)[:100])
            elif quote := self._quote_to_drop(value, text, start, end):
                edits.append((start - len(quote), end + len(quote), self._written(value, value.text, "")))
            elif command is None or _IS_PLAIN.fullmatch(value.text + value.written):
                edits.append((start, end, self._written(value, self._in_json(value, text, start, in_string), line)))
            elif (spelling := self._in_command(value, marked, marker, command)) and _can_follow(line, spelling, value):
                edits.append((start, end, self._written(value, spelling, line)))
            else:
                self._reasons[match["code"]] = _NO_SPELLING
        return apply_edits(text, edits)

    def _in_command(self, value: Value, script: str, marker: str, command: Command) -> str | None:
        from handrail.effects import quoting  # Most policies never need the parsers.

        try:
            match command.form:
                case "patch":
                    place = quoting.Place(script, str)
                case "argv":
                    place = quoting.in_argument(command.earlier, script, marker)
                case "javascript":
                    place = quoting.in_javascript(script, marker)
                case "keys":
                    place = quoting.in_typed(script, marker)
                case "shell":
                    place = quoting.in_shell(script, marker)
            spelling = place.escape(self._in_json(value, place.text, place.text.find(marker), in_string=False))
        except quoting.NoSpelling:
            return None
        return None if "\n" in spelling else spelling  # A line break could start another command.

    def _in_json(self, value: Value, text: str, offset: int, in_string: bool) -> str:
        """The value with the escapes of the JSON strings that stand around this offset."""
        if (plain := self._out_of_literal(value, text, offset, in_string)) is not None:
            return plain
        escaped = jsonio.escape(value.text)
        if value.written == value.text == escaped:
            return value.text
        came_escaped = value.written != value.text or self._origins[value.digest, "escaped"]
        if depth := json_strings.depth_at(text, offset, in_string=in_string):
            written = value.written if came_escaped else escaped
            return written if depth == 1 else jsonio.escape(written)
        # From JSON into another language's string. That takes the same escapes, but may not know \u.
        return escaped if value.written != value.text and json_strings.is_after_quote(text, offset) else value.text

    def _out_of_literal(self, value: Value, text: str, offset: int, in_string: bool) -> str | None:
        """A value that was masked with the escapes of its literal, unless it goes into such a literal again."""
        if _IS_PLAIN.fullmatch(value.text) or len(styles := self._origins[value.digest, "literal"]) != 1:
            return None
        [quote] = styles
        if not quote or (plain := out_of_literal(value.text, quote)) == value.text:
            return None
        depth = json_strings.depth_at(text, offset, in_string=in_string)
        if not depth and text.endswith(("'", '"') if quote == '\\"' else quote[0], 0, offset):
            return None
        self._on_restored(value, Restored(value.entity, value.text, plain, ""))  # A program may print it.
        for _ in range(depth):
            plain = jsonio.escape(plain)
        return plain

    def _is_number(self, value: Value, types: set[str], key: str) -> bool:
        if not _INTEGER.fullmatch(value.text):
            return False
        if types and ("string" in types) != (not types.isdisjoint(("integer", "number"))):
            return "string" not in types
        keys = self._origins[value.digest, "number"]
        return key in keys or bool(keys and not self._origins[value.digest, "string"])

    def _quote_to_drop(self, value: Value, text: str, start: int, end: int) -> str:
        """The quote that masking put around a number, to keep its JSON valid."""
        quote = '\\"' if text.startswith('\\"', end) else '"'
        if not (value.text.isdigit() and text.endswith(quote, 0, start) and text.startswith(quote, end)):
            return ""
        key = json_strings.key_before(text, start)
        is_item = starts_like_json(text) and not text[end + len(quote) : end + 8].lstrip().startswith(":")
        return quote if (key or is_item) and self._is_number(value, set(), key) else ""

    def _written(self, value: Value, spelling: str, line: str) -> str:
        """Reports a value that goes back to the client, with what masking will need to know it again."""
        trace = None
        if spelling != value.text:
            trace = Restored(value.entity, value.text, spelling, "")
        elif value.text and not value.is_distinctive:
            trace = Restored.plain_word(value.entity, value.text, line)
        self._on_restored(value, trace)
        return spelling


def _can_follow(line: str, spelling: str, value: Value) -> bool:
    """Whether the spelling still means the value there. A backslash would undo a quote or an escape at its start."""
    return spelling[:1] == value.text[:1] or (len(line) - len(line.rstrip("\\"))) % 2 == 0


def _links_in(text: str, command: Command | None, holds_url: bool) -> Links:
    """The links as the program will see them, at their offsets in the text."""
    form = command.form if command else None
    if form == "javascript":
        text = _ESCAPE.sub(lambda escape: " \n" if escape[0] in ("\\n", "\\r", "\\t") else escape[0], text)
    elif form in ("shell", "argv"):
        text = text.replace("\\\n", "''")  # The line goes on.
    is_command = form not in (None, "patch")
    links = Links(text, is_command=is_command, fetches=holds_url or (is_command and bool(_FETCHES.search(text))))
    if holds_url or _URL_WITH_QUERY.fullmatch(text):
        links.as_one()
    return links


def _variables_in_links(command: str, links: Links) -> Mapping[str, Mapping[tuple[str, ...], int]]:
    """For each variable, one place where it is used in a link, by that link's hosts."""
    uses: dict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
    for variable in _VARIABLE.finditer(command):
        if hosts := links.hosts_at(variable.start()):
            uses[variable[1]][tuple(hosts)] = variable.start()
    return uses
