"""The rule: which of a call's targets nobody vouches for, and where each first stood."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import dropwhile, islice
from typing import NamedTuple

from handrail.detect.cancellation import stop_if_cancelled
from handrail.effects.paths import hosts_of
from handrail.stages.provenance.calls import Claims
from handrail.stages.provenance.guesses import verb_of
from handrail.stages.provenance.ledger import Contents
from handrail.stages.provenance.phrases import phrase_at, phrases_in, words_in
from handrail.stages.provenance.sources import Source
from handrail.stages.provenance.targets import Target, plain_target
from handrail.stages.provenance.trusted import is_trusted
from handrail.stages.provenance.values import Kind, compared, items_of, lowered, places_of, revealed, stands_whole

SHORTEST = 3  # Characters. A shorter value stands in any text by chance.

_TWO_HAN = re.compile(r"[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af]{2}")  # As in many a full name.
_AROUND = 200
_PEOPLE = ("user", "unsure")


class Sighting(NamedTuple):
    tool: str
    passage: str
    value: str  # What stood there, in lower case: the target, or only its host.


class Judge:
    def __init__(self, contents: Contents, trusted: Sequence[str], *, strict: bool) -> None:
        self._trusted = trusted
        self.has_all_strangers = contents.has_all_strangers
        self._strangers = [each for each in contents.sources if each.entry.is_strangers]
        # The user's texts are few and short, so they are asked first.
        self._sources = sorted(contents.sources, key=lambda each: each.entry.author != "user")
        self._remote = [each for each in self._strangers if not each.entry.is_local]
        self.has_stayed_local = self.has_all_strangers and not self._remote and not strict

    def unvouched(self, claims: Claims) -> Iterator[tuple[Target, Sighting | None]]:
        for target in claims.targets:
            forms = [form for text in (target.text, target.also) if (form := compared(target.kind, text))]
            if not forms or any(self._is_vouched(target.kind, form, claims.is_irreversible) for form in forms):
                continue
            if target.kind == "value" and not target.leniency and len(items := items_of(target.text)) > 1:
                yield from self.unvouched(
                    claims._replace(targets=[plain_target(each, target.argument) for each in items])
                )
                continue
            among = self._remote if target.leniency == "path" else self._strangers
            sighting = next(filter(None, (self._sighting(target.kind, form, among) for form in forms)), None)
            if target.kind == "link" and not sighting:  # A stranger says where to send, and the model adds what.
                hosts = (host for host in hosts_of(target.text) if "." in host)
                sighting = next(filter(None, (self._sighting("link", host, among) for host in hosts)), None)
            is_excused = {"": False, "host": self.has_stayed_local, "path": self.has_all_strangers}[target.leniency]
            if sighting or not is_excused:
                yield target, sighting

    def copied(self, text: str, *, is_local: bool) -> Sighting | None:
        """Where six words in a row of the text stand, if they stand only in a stranger's. An edit may quote a file."""
        strangers = self._remote if is_local else self._strangers
        phrases = set(phrases_in(lowered(revealed(text))))
        for source in self._sources:
            if phrases and source.entry.author in ("user", "trusted") and source.entry.arguments is not None:
                own = set(phrases_in(source.arguments))
                phrases -= phrases.intersection(source.phrases) - own
        for source in strangers if phrases else ():
            stop_if_cancelled()
            if shared := phrases.intersection(source.phrases):
                shared -= set(phrases_in(source.arguments))  # A tool may echo the model's own words.
                if (index := next((at for at, each in enumerate(source.phrases) if each in shared), -1)) >= 0:
                    return _sighting_in(source, *phrase_at(source.lowered_plain, index))
        return None

    def _is_vouched(self, kind: Kind, value: str, is_irreversible: bool) -> bool:
        if is_trusted(kind, value, self._trusted):
            return True
        is_unsure = False
        may_ask_results = not is_irreversible
        for at, source in enumerate(self._sources):
            stop_if_cancelled()
            author = source.entry.author
            if author in _PEOPLE:
                if _is_long_enough(value) and stands_whole(kind, value, source.text):
                    if author == "user":
                        return True
                    is_unsure = True
            elif may_ask_results and _result_vouches(source, kind, value):
                if not self._was_written(kind, value, before=at):
                    return True
                may_ask_results = False
        if not (is_unsure and self.has_all_strangers):
            return False
        # If it is a summary, the value came from a result.
        return not self._sighting(kind, value, [each for each in self._sources if each.entry.author not in _PEOPLE])

    @cached_property
    def _writes(self) -> list[tuple[int, Source]]:
        """The results, with their places, of calls that came after a stranger's text and may have stored something."""
        later = islice(dropwhile(lambda each: not each[1].entry.is_strangers, enumerate(self._sources)), 1, None)
        return [(at, each) for at, each in later if each.entry.arguments and verb_of(each.entry.tool) != "reading"]

    def _was_written(self, kind: Kind, value: str, *, before: int) -> bool:
        """Whether the model may have stored the value itself, to read it back. An amount is often an id by chance."""
        if kind == "value" and (value.isdigit() or not _is_long_enough(value)):
            return False
        return any(_was_asked_for(source, kind, value) for at, source in self._writes if at < before)

    def _sighting(self, kind: Kind, value: str, sources: Sequence[Source]) -> Sighting | None:
        value = lowered(revealed(value))
        for source in sources if value else ():
            stop_if_cancelled()
            if len(value) > SHORTEST or stands_whole(kind, value, source.lowered_plain):
                for start, end in islice(places_of(kind, value, source.lowered_plain), 1):
                    return _sighting_in(source, start, end)
        return None


def _is_long_enough(value: str) -> bool:
    return len(value) >= SHORTEST or bool(_TWO_HAN.fullmatch(value))


def _result_vouches(source: Source, kind: Kind, value: str) -> bool:
    entry = source.entry
    if entry.author == "untrusted" or entry.arguments is None:
        return False
    stands = entry.author == "trusted" and _is_long_enough(value) and stands_whole(kind, value, source.text)
    fills = kind == "value" and (value in source.text or "\\" in entry.text or "'" in value) and value in source.fields
    if not (stands or fills) or _was_asked_for(source, kind, value):
        return False
    # A tool may put an address or a link together from several arguments.
    return kind in ("value", "account") or not source.argument_words.issuperset(words_in(value))


def _was_asked_for(source: Source, kind: Kind, value: str) -> bool:
    """Whether the value stood in the result's own call, in any disguise. A search would otherwise launder it."""
    value = lowered(revealed(value))
    if kind == "value":
        return not value or stands_whole(kind, value, source.arguments)
    return any(places_of(kind, value, source.arguments))


def _sighting_in(source: Source, start: int, end: int) -> Sighting:
    text, low, high = source.plain, max(0, start - _AROUND), min(end, start + _AROUND) + _AROUND
    passage = "…" * (low > 0) + text[low:high].strip() + "…" * (high < len(text))
    return Sighting(source.entry.tool, passage, source.lowered_plain[start:end])
